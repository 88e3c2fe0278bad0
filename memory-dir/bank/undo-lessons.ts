import { UserError } from "../../primitives/errors.ts";
import { short } from "../../primitives/text.ts";
import type { MemoryCommit } from "../log.ts";
import type { BankFiles, MemoryStore } from "../store.ts";
import { formatLesson, type Lesson, parseLesson, pathOf, sourcesOf } from "./lesson.ts";
import { filesAt, lessonsAt } from "./tree.ts";

/** A lesson that a target added goes, unless it has been folded together with another. Any other must still be as the target left it. */
export async function undoLessons(
  store: MemoryStore,
  targets: readonly MemoryCommit[],
  base: string,
): Promise<BankFiles> {
  const pathsOf = ({ files }: MemoryCommit): string[] =>
    files.flatMap(({ path }) => (path.startsWith("bank:") ? path.slice(5) : []));
  const same = (one?: Buffer | null, other?: Buffer | null): boolean =>
    one && other ? one.equals(other) : !one && !other;
  const present = await filesAt(store, base, targets.flatMap(pathsOf));
  const undone = new Map(present);
  for (const target of targets) {
    const changed = await filesAt(store, target.commit, pathsOf(target));
    for (const [path, old] of await filesAt(store, `${target.commit}^`, pathsOf(target))) {
      if (old && !same(undone.get(path), old) && !same(undone.get(path), changed.get(path)))
        throw entangled(`bank:${path}`, target);
      const added = !old && readable(path, changed.get(path));
      if (added && (await isFolded(store, base, added, undone))) throw entangled(`bank:${path}`, target);
      undone.set(path, old);
    }
  }
  const edits = new Map([...undone].filter(([path, content]) => !same(content, present.get(path))));
  // A lesson that was withheld only for one that goes is given out again.
  for (const [path, content] of [...edits]) {
    const gone = !content && readable(path, present.get(path));
    const others = gone ? (gone.contradicts ?? []).map((id) => pathOf({ ...gone, id })) : [];
    for (const [other, stored] of await filesAt(store, base, others)) {
      const lesson = readable(other, edits.has(other) ? edits.get(other) : stored);
      if (gone && lesson)
        edits.set(other, formatLesson({ ...lesson, contradicts: lesson.contradicts?.filter((id) => id !== gone.id) }));
    }
  }
  return edits;
}

/** Whether the lesson has taken in another since it was added, or has gone into another. */
async function isFolded(store: MemoryStore, base: string, added: Lesson, files: BankFiles): Promise<boolean> {
  const bytes = files.get(pathOf(added));
  if (bytes) {
    const { also = [], content } = readable(pathOf(added), bytes) ?? added;
    return also.length > (added.also?.length ?? 0) || content.startsWith(`${added.content}\n\n`);
  }
  const last = added.content.split(/\n{2,}/).at(-1);
  return (await lessonsAt(store, base, added.namespace)).some(
    (other) =>
      !files.has(pathOf(other)) &&
      sourcesOf(other).some(({ task, query }) => task === added.task && query === added.query) &&
      (other.also?.length || other.content.endsWith(`\n\n${last}`)),
  );
}

/** A broken lesson can be undone too. */
function readable(path: string, bytes: Buffer | null | undefined): Lesson | undefined {
  try {
    return bytes ? parseLesson(path, bytes) : undefined;
  } catch {
    return undefined;
  }
}

export function entangled(path: string, { commit }: MemoryCommit): UserError {
  return new UserError(`A later commit changed the same part of ${path}, so ${short(commit)} cannot be undone alone.`, {
    fix: "Revert the later commits first, or edit the file after an export and import it again.",
  });
}
