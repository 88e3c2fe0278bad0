import { isUtf8 } from "node:buffer";
import { parseTaught, TAUGHT } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { withFrontMatter } from "../../primitives/front-matter.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { DEFAULT_WORKDIR, MEMORY, SCRATCH } from "../../sandbox/contract.ts";

const PROVENANCE_FORMAT = 1;
const MAX_DESCRIPTION = 1024;
const MAX_LISTED = 100;
const PROSE = /\.(md|markdown|txt|rst)$/i;

/** What each folder of a sandbox stands for outside it. */
const MEANINGS: Record<string, string> = {
  [MEMORY]: "the folder `notes` beside this file",
  [DEFAULT_WORKDIR]: "the folder that you work in",
  [SCRATCH]: "any temporary folder",
};
const SANDBOX_PATH = new RegExp(`(?<![\\w.~/})\\]])(?:${Object.keys(MEANINGS).join("|")})(?![\\w-]|\\.\\w)`, "g");

export interface SkillSource {
  /** Also the name of its folder. */
  name: string;
  /** When an agent is to use it. */
  description: string;
  notes: readonly TreeFile[];
  /** For each note, what its lines rest on, in words. */
  sources: ReadonlyMap<string, string>;
  /** Its plain texts are also the skill's metadata. */
  provenance: Record<string, unknown>;
}

export interface Skill {
  files: TreeFile[];
  /** The notes in which `/memory` became `$SKILL_DIR/notes`. */
  rewritten: string[];
  /** Paths that exist only in a sandbox, and were left as they are. */
  flagged: { file: string; line: number; path: string }[];
}

/** An Agent Skill: `SKILL.md`, the notes and scripts in their own layout under `notes/`, and `provenance.json`. */
export function toSkill({ name, description, notes, sources, provenance }: SkillSource): Skill {
  if (name.length > 64 || !/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name)) {
    throw new UserError(`A skill is named by its folder, and "${name}" cannot name one.`, {
      fix: "End the path in up to 64 lowercase letters, digits and single hyphens, such as skills/our-tool.",
    });
  }
  const skill: Skill = { files: [], rewritten: [], flagged: [] };
  for (const note of notes) {
    const path = `notes/${note.path}`;
    const original = isUtf8(note.content) ? note.content.toString() : "";
    // Nothing sets that variable for a script, whose language may not even read it.
    const isProse = PROSE.test(note.path) && !note.executable && !original.startsWith("#!");
    const text = isProse
      ? original.replace(SANDBOX_PATH, (found) => (found === MEMORY ? "$SKILL_DIR/notes" : found))
      : original;
    if (text !== original) skill.rewritten.push(path);
    for (const [index, line] of text.split("\n").entries()) {
      for (const found of new Set(line.match(SANDBOX_PATH)))
        skill.flagged.push({ file: path, line: index + 1, path: found });
    }
    skill.files.push({ ...note, path, content: text === original ? note.content : Buffer.from(text) });
  }

  const metadata = Object.entries(provenance).flatMap(([key, value]) =>
    typeof value === "string" ? [[key, plain(value)]] : [],
  );
  const head = { name, description: plain(description), metadata: Object.fromEntries(metadata) };
  const record = { version: PROVENANCE_FORMAT, ...provenance, rewritten: skill.rewritten, flagged: skill.flagged };
  const own = {
    "SKILL.md": withFrontMatter(head, guide(name, skill, sources)),
    "provenance.json": JSON.stringify(record, null, 2),
  };
  for (const [path, text] of Object.entries(own))
    skill.files.push({ path, content: Buffer.from(`${text}\n`), executable: false });
  return skill;
}

/** Readers cut the front matter at any three hyphens, and some refuse a tag in it. */
function plain(text: string): string {
  return oneLine(text.replace(/-{3,}/g, "--").replace(/[<>]/g, " "), MAX_DESCRIPTION);
}

function listed(lines: readonly string[]): string {
  const rest = lines.length > MAX_LISTED ? [`and ${lines.length - MAX_LISTED} more`] : [];
  return [...lines.slice(0, MAX_LISTED), ...rest].map((line) => `- ${line}`).join("\n");
}

function guide(name: string, { files, flagged }: Skill, sources: SkillSource["sources"]): string {
  const taught = parseTaught(`${files.find(({ path }) => path === `notes/${TAUGHT}`)?.content ?? ""}`);
  const code = (path: string): string => `\`${oneLine(path).replaceAll("`", "'")}\``;
  const paths = Object.entries(MEANINGS).flatMap(([path, meaning]) => {
    const where = [...new Set(flagged.filter((one) => one.path === path).map(({ file }) => code(file)))];
    return where.length > 0
      ? `\`${path}\` is ${meaning}. It stands in ${where.slice(0, 10).join(", ")}${where.length > 10 ? " and more" : ""}.`
      : [];
  });
  return [
    `# ${name}`,
    ...(taught.length > 0
      ? [
          "## What people have taught",
          "These are people's own words. They beat the notes wherever they apply.",
          ...taught.map(({ context, text }) => (context ? `${context.replace(/^/gm, "> ")}\n\n${text}` : text)),
          "## Notes",
        ]
      : []),
    "An agent wrote these notes while it practised, and they record where this environment surprised it. Before you start, read those whose names fit your task. Where a note and what you observe disagree, trust what you observe. In them, `$SKILL_DIR` stands for the folder that holds this file.",
    listed(
      files.map(
        ({ path, content, executable }) =>
          `${code(path)} (${executable ? "a script, " : ""}${[count(content.length, "byte"), sources.get(path.slice("notes/".length)) || []].flat().join("; ")})`,
      ),
    ),
    ...(paths.length > 0
      ? [
          "## Paths to adjust",
          "These existed only in the sandbox. Adjust them before you run a command or a script.",
          listed(paths),
        ]
      : []),
    "`provenance.json` says which episodes made each file, and gives the source of each line.",
  ].join("\n\n");
}
