import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../errors.ts";
import type { TreeFile } from "../trees.ts";
import { hashTree } from "../trees.ts";
import type { BankFiles } from "./bank/tree.ts";
import { filesAt } from "./bank/tree.ts";
import type { MemoryCommit } from "./log.ts";
import type { MemoryStore } from "./store.ts";

function isSame(one: TreeFile | undefined, other: TreeFile | undefined): boolean {
  return one && other ? one.executable === other.executable && one.content.equals(other.content) : one === other;
}

/** What takes the work of `targets`, newest first, out of the memory at `base`. Undefined if nothing would change. */
export async function undo(
  store: MemoryStore,
  targets: readonly MemoryCommit[],
  base: string,
): Promise<{ files: readonly TreeFile[]; bank: BankFiles } | undefined> {
  const before = await store.notes(base);
  let files = before;
  for (const target of targets) files = await undoNotes(store, target, files);
  const bank = await undoLessons(store, targets, base);
  return bank.size > 0 || hashTree(files) !== hashTree(before) ? { files, bank } : undefined;
}

/** A lesson that a target added goes, whatever became of it since. Any other must still be as the target left it. */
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
      undone.set(path, old);
    }
  }
  return new Map([...undone].filter(([path, content]) => !same(content, present.get(path))));
}

function entangled(path: string, { commit }: MemoryCommit): UserError {
  return new UserError(
    `A later commit changed the same part of ${path}, so ${commit.slice(0, 8)} cannot be undone alone.`,
    {
      fix: "Revert the later commits first, or edit the file after an export and import it again.",
    },
  );
}

/** Later edits to other lines of a file are kept. */
async function undoNotes(store: MemoryStore, target: MemoryCommit, files: readonly TreeFile[]): Promise<TreeFile[]> {
  const read = async (commit: string | null): Promise<Map<string, TreeFile>> =>
    new Map((commit ? await store.notes(commit) : []).map((file) => [file.path, file]));
  const [before, after] = [await read(target.parent), await read(target.commit)];
  const notes = new Map(files.map((file) => [file.path, file]));
  for (const { path } of target.files) {
    const [old, changed, present] = [before.get(path), after.get(path), notes.get(path)];
    if (isSame(present, old)) continue;
    if (isSame(present, changed)) {
      if (old) notes.set(path, old);
      else notes.delete(path);
      continue;
    }
    const content = old && changed && present && (await merge(store, present.content, changed.content, old.content));
    if (!content) throw entangled(path, target);
    notes.set(path, {
      path,
      content,
      executable: old.executable === changed.executable ? present.executable : old.executable,
    });
  }
  return [...notes.values()];
}

/** Undefined on a conflict. */
async function merge(store: MemoryStore, ours: Buffer, base: Buffer, theirs: Buffer): Promise<Buffer | undefined> {
  const folder = await mkdtemp(join(tmpdir(), "rsi-merge-"));
  try {
    const sides = Object.entries({ ours, base, theirs }).map(
      ([name, content]) => [join(folder, name), content] as const,
    );
    for (const [path, content] of sides) await writeFile(path, content);
    return await store.git.text(["merge-file", ...sides.map(([path]) => path)]).then(
      () => readFile(join(folder, "ours")),
      () => undefined,
    );
  } finally {
    await rm(folder, { recursive: true });
  }
}
