import type { AgentDescription } from "../../adapters/agents/description.ts";
import { pointerTo } from "../../adapters/exports/pointer.ts";
import { toSkill } from "../../adapters/exports/skill.ts";
import type { SkillSource } from "../../adapters/exports/skill-layout.ts";
import { RECORD_FILE, SKILL_FILE } from "../../adapters/exports/skill-record.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { AGENT_HOME } from "../../sandbox/contract.ts";

/** Notes of these names were a team's instruction file, and an agent gets those whole. */
const INSTRUCTION_NOTES = ["AGENTS.md", "CLAUDE.md"];

/** The files with which an outside agent's home begins. */
export interface AgentHome {
  files: TreeFile[];
  /** The rest is absent for an agent with no memory. This is the folder that its instructions point to. */
  skillFolder?: string;
  description?: string;
  /** The texts that reach the model without a read of a note: the body of `SKILL.md`, and imported instructions. */
  guides: string[];
  /** For each file that holds a note or a lesson, the note's own path, or null for a lesson. */
  contents: Map<string, string | null>;
}

/** The memory as the agent would get it from `rsi memory sync`: a skill, and a pointer in its instruction file. */
export function homeFor(agent: AgentDescription, source: SkillSource | undefined): AgentHome {
  const home: AgentHome = { files: [], guides: [], contents: new Map() };
  if (!source || source.notes.length + source.lessons.length === 0) return home;
  const notePaths = new Set(source.notes.map(({ path }) => path));
  for (const folder of agent.skillFolders.map((skills) => `${skills}/${source.name}`)) {
    const { files, notesPrefix } = toSkill(source, { folder: `${AGENT_HOME}/${folder}`, isInProject: false });
    // The record names the episodes and the tasks behind the notes, which are no part of what an agent is to read.
    for (const file of files.filter(({ path }) => path !== RECORD_FILE)) {
      const [path, note] = [`${folder}/${file.path}`, file.path.slice(notesPrefix.length)];
      home.files.push({ ...file, path });
      if (file.path === SKILL_FILE) home.guides.push(`${file.content}`.replace(/^.*?\n---/s, ""));
      else home.contents.set(path, file.path.startsWith(notesPrefix) && notePaths.has(note) ? note : null);
    }
  }
  const skillFolder = `${AGENT_HOME}/${agent.skillFolders[0]}/${source.name}`;
  const imported = source.notes
    .filter(({ path }) => INSTRUCTION_NOTES.includes(path))
    .map(({ content }) => `${content}`);
  const content = Buffer.from(`${[...new Set(imported), pointerTo(source.name, skillFolder)].join("\n\n")}\n`);
  return {
    ...home,
    files: [...home.files, ...agent.instructionFiles.map((path) => ({ path, content, executable: false }))],
    guides: [...home.guides, ...imported],
    skillFolder,
    description: source.description,
  };
}
