import { isSkillName, ownSkillIn } from "../../adapters/exports/skill.ts";
import type { SkillSource } from "../../adapters/exports/skill-layout.ts";
import { isWithheld } from "../../memory-dir/bank/lesson.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { runsBehind } from "../../memory-dir/log.ts";
import { exposuresAt } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { packageVersion } from "../../primitives/installation.ts";
import { readStart } from "../journal/journal.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { provenanceOf } from "./provenance.ts";
import { describeSource } from "./source-text.ts";

/** Codex shows the model nothing of a skill but its name, so the name says what it is for. */
const DEFAULT_NAME = "project-notes";

/** All that goes into the skill of a commit. `goal` serves if no exploration of this workspace is behind that. */
export async function skillSourceAt(
  workspace: Workspace,
  memory: MemoryStore,
  commit: string,
  { namespace, goal }: { namespace: string; goal?: string },
): Promise<SkillSource> {
  const notes = await memory.notes(commit);
  const provenance = await provenanceOf(memory, commit);
  const origins = provenance.files.map(({ path, lines, commits }) => {
    const sources = [...new Set(lines.map(({ source }) => describeSource(source)))];
    const restsOn = sources.length > 0 ? `rests on ${sources.join(" and ")}` : "";
    return [path, { restsOn, isLearned: commits.some(({ run }) => run) }] as const;
  });
  const { name, description } = ownSkillIn(notes)?.data ?? {};
  const imported = await memory.git.text(["log", "--format=%(trailers:key=Description,valueonly)", commit]);
  const covered = (await goalBehind(workspace, memory, commit)) ?? goal;
  const topics = notes.map(({ path }) => path.replace(/\.\w+$/, "").replace(/[-_/]+/g, " ")).join("; ");
  const made = `Rules, pitfalls and working commands of this project. Use before you start any task in it. ${covered ? `The work it covers: ${covered}` : topics && `Topics: ${topics}`}`;
  return {
    name: isSkillName(name) ? name : DEFAULT_NAME,
    description: (typeof description === "string" && description) || imported.trim().split("\n")[0] || made,
    notes,
    lessons: (await lessonsAt(memory, commit, namespace)).filter((lesson) => !isWithheld(lesson)),
    origins: new Map(origins),
    provenance: {
      generator: `rsi-runtime ${packageVersion()}`,
      ...provenance,
      exposed: await exposuresAt(memory, commit),
    },
  };
}

async function goalBehind(workspace: Workspace, memory: MemoryStore, commit: string): Promise<string | undefined> {
  const known = workspace.runs();
  for (const run of new Set(await runsBehind(memory, commit))) {
    const goal = known.includes(run) && (await readStart(workspace.journalOf(run)))?.settings.goal;
    if (goal) return `${goal}`;
  }
  return undefined;
}
