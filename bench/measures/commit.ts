import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MemoryStore } from "../../memory-dir/store.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { alternate, duration, times } from "../figures.ts";
import { countCommits, Editor, git } from "../history.ts";
import { type Bench, judge, type Row } from "../measure.ts";

const FILES = 1000;
const ROUNDS = 30;

export async function commitTime({ folder }: Bench): Promise<Row[]> {
  const [memory, clone] = [join(folder, "memory.git"), join(folder, "clone")];
  const editor = await Editor.fill(await MemoryStore.create(memory, process.env.PATH), FILES);
  await git(folder, ["clone", "--quiet", memory, clone]);
  // Git rereads every file that is as new as its index, which it would not have to in a tree of any age.
  await sleep(1100);
  await git(clone, ["status"]);

  let edited: TreeFile;
  const [rsiMs, gitMs] = await alternate(
    ROUNDS,
    async () => {
      edited = await editor.edit();
    },
    async () => {
      await writeFile(join(clone, "notes", edited.path), edited.content);
      await git(clone, ["add", "--all"]);
      await git(clone, ["commit", "--quiet", "--message", "Edit one note"]);
    },
  );

  const treeOf = (repository: string): Promise<string> => git(repository, ["rev-parse", "main^{tree}"]);
  assert.equal(await treeOf(memory), await treeOf(clone), "The memory and plain git ended with different files.");
  assert.equal(await countCommits(memory), ROUNDS + 1, "The memory lacks a commit.");
  return [
    {
      measure: "A memory commit at 1,000 files",
      figures: `**${times(rsiMs / gitMs)}**: rsi ${duration(rsiMs)}; git ${duration(gitMs)}`,
      target: "at most 3x plain git",
      result: judge(rsiMs <= 3 * gitMs),
    },
  ];
}
