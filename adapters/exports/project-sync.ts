import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { uniqBy } from "es-toolkit/array";
import { UserError } from "../../primitives/errors.ts";
import type { NotesPlace } from "./note-paths.ts";
import { type FileChange, planChanges, requireInside } from "./owned-files.ts";
import { type Pointer, pointersIn, withPointer } from "./pointer.ts";
import { toSkill } from "./skill.ts";
import type { Skill, SkillSource } from "./skill-layout.ts";
import { fingerprint, RECORD_FILE, readSkillRecord } from "./skill-record.ts";

const [CODEX_SKILLS, CLAUDE_SKILLS] = [".agents/skills", ".claude/skills"];

export function skillFoldersIn(project: string, name: string): string[] {
  // Teams often link one agent's folder to the other's.
  return uniqBy([`${CODEX_SKILLS}/${name}`, `${CLAUDE_SKILLS}/${name}`], (folder) => requireInside(project, folder));
}

/** Byte for byte, so that whatever else the file holds is written back as it was. */
function readBytes(path: string): string {
  const text = existsSync(path) ? readFileSync(path, "latin1") : "";
  if (!text.includes("\0")) return text;
  throw new UserError(`${path} is not UTF-8 text, so no agent can read it.`, { fix: "Save it as UTF-8." });
}

/**
 * The files that need a pointer. Codex reads the override in place of AGENTS.md. Claude Code reads AGENTS.md only if there
 * is no CLAUDE.md, or if that includes it.
 */
function instructionFilesIn(project: string): { path: string; text: string; skills: string }[] {
  const exists = (name: string): boolean => existsSync(join(project, name));
  const forClaude = ["CLAUDE.md", ".claude/CLAUDE.md"].find(exists);
  const includesOther = forClaude && /(^|\s)@(\.\.?\/)?AGENTS\.md\.?(\s|$)/.test(readBytes(join(project, forClaude)));
  const files = [
    ...["AGENTS.md", ...["AGENTS.override.md"].filter(exists)].map((name) => ({ name, skills: CODEX_SKILLS })),
    ...(forClaude && !includesOther ? [{ name: forClaude, skills: CLAUDE_SKILLS }] : []),
  ].map(({ name, skills }) => ({ path: requireInside(project, name), skills }));
  return uniqBy(files, ({ path }) => path).map((file) => ({ ...file, text: readBytes(file.path) }));
}

export function pointersOf(project: string): Pointer[] {
  return instructionFilesIn(project).flatMap(({ text }) => pointersIn(text));
}

/** The skill for one folder, and the changes that put it there. Its record comes last, so that a kill loses no file's owner. */
export function planSkill(
  folder: string,
  source: SkillSource,
  place: NotesPlace,
): { skill: Skill; changes: FileChange[] } {
  const skill = toSkill(source, place);
  const record = readSkillRecord(folder);
  const ownRecord = record && { [RECORD_FILE]: fingerprint(readFileSync(join(folder, RECORD_FILE))) };
  return { skill, changes: planChanges(folder, skill.files, { ...record?.written, ...ownRecord }) };
}

export function planPointers(project: string, name: string): FileChange[] {
  return instructionFilesIn(project).flatMap(({ path, text, skills }) => {
    const pointers = pointersIn(text);
    if (text.split(/<!-- rsi:(?:begin|end)/).length !== 2 * pointers.length + 1)
      throw new UserError(`${path} has an rsi:begin or an rsi:end mark without its partner.`, {
        fix: "Delete what is left of that block, and sync again.",
      });
    const content = Buffer.from(withPointer(text, name, `${skills}/${name}`), "latin1");
    const isEdited = pointers.some((pointer) => pointer.name === name && pointer.isEdited);
    return content.toString("latin1") === text ? [] : { path, wanted: { content, executable: false }, isEdited };
  });
}

/** The files of a synced skill that are not as they were written. It needs no memory. */
export function findAltered(folder: string): string[] {
  const written = readSkillRecord(folder)?.written;
  if (!written) return [join(folder, RECORD_FILE)];
  return Object.entries(written).flatMap(([name, print]) => {
    const path = requireInside(folder, name);
    return existsSync(path) && fingerprint(readFileSync(path)) === print ? [] : path;
  });
}
