import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hashTree, type TreeFile } from "../primitives/files.ts";
import { entangled, undoLessons } from "./bank/undo-lessons.ts";
import type { MemoryCommit } from "./log.ts";
import type { BankFiles, MemoryStore } from "./store.ts";
import { TAUGHT, undoStatements } from "./taught.ts";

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
    if (path === TAUGHT) {
      const text = undoStatements({
        before: `${old?.content ?? ""}`,
        after: `${changed?.content ?? ""}`,
        present: `${present?.content ?? ""}`,
      });
      if (text) notes.set(path, { path, content: Buffer.from(text), executable: false });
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
