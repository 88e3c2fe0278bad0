import { parseTaught, TAUGHT } from "../../memory-dir/taught.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { DEFAULT_WORKDIR, SCRATCH } from "../../sandbox/contract.ts";
import type { NotesPlace } from "./note-paths.ts";
import { lessonPath, type Skill, type SkillSource } from "./skill-layout.ts";
import { SKILL_FILE } from "./skill-record.ts";

const MAX_LISTED = 100;

/** What each folder of a sandbox stands for outside it. */
const MEANINGS = { [DEFAULT_WORKDIR]: "the folder that you work in", [SCRATCH]: "any temporary folder" };

const code = (path: string): string => `\`${oneLine(path).replaceAll("`", "'")}\``;

/** A heading and its parts, or nothing if it has none. */
function section(heading: string, lead: string, parts: readonly string[]): string[] {
  return parts.length > 0 ? [`## ${heading}`, lead, ...parts] : [];
}

function listed(lines: readonly string[], folder = ""): string[] {
  const rest =
    lines.length > MAX_LISTED ? [`and ${lines.length - MAX_LISTED} more${folder && ` in ${code(folder)}`}`] : [];
  return lines.length > 0 ? [[...lines.slice(0, MAX_LISTED), ...rest].map((line) => `- ${line}`).join("\n")] : [];
}

function taughtSection({ notes }: SkillSource): string[] {
  const statements = parseTaught(`${notes.find(({ path }) => path === TAUGHT)?.content ?? ""}`);
  return section(
    "What people have taught",
    "These are people's own words. They beat the notes wherever they apply.",
    statements.map(({ context, text }) => (context ? `${context.replace(/^/gm, "> ")}\n\n${text}` : text)),
  );
}

function notesSection({ origins }: SkillSource, { notesPrefix }: Skill, files: readonly TreeFile[]): string[] {
  const originOf = ({ path }: TreeFile) => origins.get(path.slice(notesPrefix.length));
  const lead = files.some((file) => originOf(file)?.isLearned)
    ? "An agent wrote these notes while it practised, and they record where this environment surprised it. "
    : "";
  const lines = files.map((file) => {
    const facts = [count(file.content.length, "byte"), originOf(file)?.restsOn].filter(Boolean).join("; ");
    return `${code(file.path)} (${file.executable ? "a script, " : ""}${facts})`;
  });
  return section(
    "Notes",
    `${lead}Before you start, read those whose names fit your task. Where a note and what you observe disagree, trust what you observe.`,
    listed(lines, notesPrefix),
  );
}

function lessonsSection({ lessons }: SkillSource): string[] {
  return section(
    "Lessons",
    "These were drawn from earlier tasks. Read one where its conditions hold.",
    listed(
      lessons.map((lesson) => `${code(lessonPath(lesson))}: ${oneLine(`${lesson.title}. ${lesson.description}`, 300)}`),
      "lessons/",
    ),
  );
}

function pathsSection({ flagged }: Skill): string[] {
  const lines = Object.entries(MEANINGS).flatMap(([path, meaning]) => {
    const where = [...new Set(flagged.filter((one) => one.path === path).map(({ file }) => code(file)))];
    const more = where.length > 10 ? " and more" : "";
    return where.length > 0 ? `\`${path}\` is ${meaning}. It stands in ${where.slice(0, 10).join(", ")}${more}.` : [];
  });
  const lead = "These are folders of the sandbox. Where they do not exist, adjust them before you run a command.";
  return section("Paths to adjust", lead, listed(lines));
}

/** The body of `SKILL.md`. */
export function describeSkill(source: SkillSource, skill: Skill, { folder, isInProject }: NotesPlace): string {
  return [
    `# ${source.name}`,
    `The files named below are in ${code(folder)}.${isInProject ? " Run the notes' commands from the top of the project." : ""}`,
    ...taughtSection(source),
    ...notesSection(source, skill, skill.files),
    ...lessonsSection(source),
    ...pathsSection(skill),
    "`provenance.json` says which episodes made each file, and gives the source of each line.",
  ].join("\n\n");
}

/** What a person's `SKILL.md` lacks: all that was taught or learned since, and that it does not name. */
export function describeAdditions(source: SkillSource, skill: Skill, body: string): string {
  const unnamed = skill.files.filter(
    ({ path }) => path !== SKILL_FILE && source.origins.get(path)?.isLearned && !body.includes(path),
  );
  return [...taughtSection(source), ...notesSection(source, skill, unnamed), ...lessonsSection(source)].join("\n\n");
}
