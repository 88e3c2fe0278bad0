import { isUtf8 } from "node:buffer";
import { attempt } from "es-toolkit/util";
import { adviceText } from "../../memory-dir/bank/lesson.ts";
import { TAUGHT } from "../../memory-dir/taught.ts";
import { decodeText } from "../../primitives/decoding.ts";
import { UserError } from "../../primitives/errors.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { splitFrontMatter, withFrontMatter } from "../../primitives/front-matter.ts";
import { oneLine } from "../../primitives/text.ts";
import { type NotesPlace, OWN_SCRATCH, relocateNote, SANDBOX_PATH } from "./note-paths.ts";
import { lessonPath, type Skill, type SkillSource } from "./skill-layout.ts";
import { fingerprint, RECORD_FILE, RECORD_FORMAT, SKILL_FILE } from "./skill-record.ts";
import { describeAdditions, describeSkill } from "./skill-text.ts";

export const MAX_DESCRIPTION = 1024;

/** A `SKILL.md` among the notes. They are then a person's skill, which keeps its layout and its words. */
export function ownSkillIn(
  notes: readonly TreeFile[],
): { data: { name?: unknown; description?: unknown }; body: string } | undefined {
  const file = notes.find(({ path }) => path === SKILL_FILE);
  if (!file || notes.some(({ path }) => path === RECORD_FILE)) return undefined;
  const text = decodeText(file.content);
  // Agents also take a description that is not valid YAML, such as one with a colon in it.
  const quoted = (yaml: string): string =>
    yaml.replace(/^(name|description):\s*(.+)$/gm, (_, key, value) => `${key}: ${JSON.stringify(value)}`);
  return (
    attempt(() => splitFrontMatter(text))[1] ??
    attempt(() => splitFrontMatter(text, quoted))[1] ?? { data: {}, body: text }
  );
}

export function isSkillName(name: unknown): name is string {
  return typeof name === "string" && name.length <= 64 && /^[a-z0-9]+(-[a-z0-9]+)*$/.test(name);
}

/** An Agent Skill for the folder `place`: `SKILL.md`, the notes and scripts, the lessons, and `provenance.json`. */
export function toSkill(source: SkillSource, skillPlace: NotesPlace): Skill {
  const { name, notes, lessons, origins, provenance } = source;
  if (!isSkillName(name)) {
    throw new UserError(`A skill is named by its folder, and "${name}" cannot name one.`, {
      fix: "Use up to 64 lowercase letters, digits and single hyphens, such as skills/our-tool.",
    });
  }
  const notesPrefix = ownSkillIn(notes) ? "" : "notes/";
  const place = { ...skillPlace, folder: `${skillPlace.folder}/${notesPrefix}`.slice(0, -1) };
  const skill: Skill = { files: [], notesPrefix, rewritten: [], flagged: [] };
  for (const note of notes) {
    const path = `${notesPrefix}${note.path}`;
    // People's words stay as they are. Where a person wrote /app, that is no folder of a sandbox.
    const original = isUtf8(note.content) && note.path !== TAUGHT ? note.content.toString() : "";
    const isInProject = place.isInProject && Boolean(origins.get(note.path)?.isLearned);
    const text = relocateNote(note.path, original, { ...place, isInProject });
    if (text !== original) skill.rewritten.push(path);
    for (const [index, line] of text.split("\n").entries()) {
      for (const found of new Set(line.replaceAll(place.folder, "").match(SANDBOX_PATH)))
        skill.flagged.push({ file: path, line: index + 1, path: found });
    }
    skill.files.push({ ...note, path, content: text === original ? note.content : Buffer.from(text) });
  }
  const guide = guideOf(source, skill, skillPlace);
  const usesScratch = skill.files.some(
    ({ path, content }) => skill.rewritten.includes(path) && content.includes(`/${OWN_SCRATCH}`),
  );
  const files = [
    guide,
    ...(usesScratch ? [textFile(`${notesPrefix}${OWN_SCRATCH}/.gitignore`, "*\n!.gitignore")] : []),
    ...skill.files.filter(({ path }) => path !== SKILL_FILE),
    ...lessons.map((lesson) => textFile(lessonPath(lesson), adviceText(lesson))),
  ];
  const { rewritten, flagged } = skill;
  const written = Object.fromEntries(files.map(({ path, content }) => [path, fingerprint(content)]));
  const record = { version: RECORD_FORMAT, ...provenance, notesPrefix, place, rewritten, flagged, written };
  return { ...skill, files: [...files, textFile(RECORD_FILE, JSON.stringify(record, null, 2))] };
}

function guideOf(source: SkillSource, skill: Skill, place: NotesPlace): TreeFile {
  const { name, description, provenance } = source;
  const own = skill.notesPrefix ? undefined : ownSkillIn(skill.files);
  if (!own) {
    const metadata = Object.entries(provenance).flatMap(([key, value]) =>
      typeof value === "string" ? [[key, plain(value)]] : [],
    );
    const head = { name, description: plain(description), metadata: Object.fromEntries(metadata) };
    return textFile(SKILL_FILE, withFrontMatter(head, describeSkill(source, skill, place)));
  }
  const additions = describeAdditions(source, skill, own.body);
  const isSame = own.data.name === name && own.data.description === description && !additions;
  if (isSame) return skill.files.find(({ path }) => path === SKILL_FILE) as TreeFile;
  const body = [own.body.trim(), additions].filter(Boolean).join("\n\n");
  return textFile(SKILL_FILE, withFrontMatter({ ...own.data, name, description }, body));
}

function textFile(path: string, text: string): TreeFile {
  return { path, content: Buffer.from(`${text}\n`), executable: false };
}

/** Readers cut the front matter at any three hyphens, and some refuse a tag in it. Signs that look alike keep the meaning. */
function plain(text: string): string {
  return oneLine(text.replace(/-{3,}/g, "—").replaceAll("<", "＜").replaceAll(">", "＞"), MAX_DESCRIPTION);
}
