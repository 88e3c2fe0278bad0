import { isUtf8 } from "node:buffer";
import type { Entry } from "../../sandbox/files/archive.ts";
import { OWN_SCRATCH, restoreNote } from "./note-paths.ts";
import { ownSkillIn } from "./skill.ts";
import { fingerprint, RECORD_FILE, SKILL_FILE, type SkillRecord } from "./skill-record.ts";

export interface Unwrapped {
  entries: Entry[];
  /** The paths of those that nobody has edited since they were written. */
  unedited: Set<string>;
  /** Of a `SKILL.md` that `rsi` made. The file itself is not kept, since every export makes it anew. */
  description?: string;
  /** The memory's commit from which the skill was written. */
  commit?: string;
}

/** The notes in a skill that `rsi` wrote, as they read in a sandbox. Its lessons become notes. */
export function unwrapSkill(files: readonly Entry[], record: SkillRecord): Unwrapped {
  // Release 0.1.0 wrote the notes' folder as this variable.
  const { notesPrefix = "notes/", place = { folder: "$SKILL_DIR/notes", isInProject: false }, written = {} } = record;
  const unedited = new Set<string>();
  const entries = files
    .filter(({ path }) => path !== RECORD_FILE && !(notesPrefix && path === SKILL_FILE))
    .filter(({ path }) => !path.startsWith(`${notesPrefix}${OWN_SCRATCH}/`))
    .map((file) => {
      const path = file.path.startsWith(notesPrefix) ? file.path.slice(notesPrefix.length) : file.path;
      if (written[file.path] === fingerprint(file.content)) unedited.add(path);
      const content = isUtf8(file.content) ? Buffer.from(restoreNote(path, `${file.content}`, place)) : file.content;
      return { ...file, path, content };
    });
  const description = notesPrefix && ownSkillIn(files.filter(({ path }) => path === SKILL_FILE))?.data.description;
  return { entries, unedited, commit: record.commit, description: description ? `${description}` : undefined };
}
