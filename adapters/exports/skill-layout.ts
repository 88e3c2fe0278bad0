import type { Lesson } from "../../memory-dir/bank/lesson.ts";
import type { TreeFile } from "../../primitives/files.ts";

export interface SkillSource {
  /** Also the name of its folder. */
  name: string;
  /** When an agent is to use it. */
  description: string;
  notes: readonly TreeFile[];
  lessons: readonly Lesson[];
  /** For each note, what its lines rest on, in words, and whether an episode had a part in it. */
  origins: ReadonlyMap<string, { restsOn: string; isLearned: boolean }>;
  /** Its plain texts are also the skill's metadata. */
  provenance: Record<string, unknown>;
}

export interface Skill {
  /** The last of them is `provenance.json`. */
  files: TreeFile[];
  /** Stands before each note's path in the skill. */
  notesPrefix: string;
  /** The notes whose paths were rewritten for the new place. */
  rewritten: string[];
  /** Paths that exist only in a sandbox, and were left as they are. */
  flagged: { file: string; line: number; path: string }[];
}

export function lessonPath({ id }: Pick<Lesson, "id">): string {
  return `lessons/${id}.md`;
}
