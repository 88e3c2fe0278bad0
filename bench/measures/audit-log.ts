import assert from "node:assert/strict";
import { join } from "node:path";
import { auditLog } from "../../audits/memory/audit-log.ts";
import { MemoryStore } from "../../memory-dir/store.ts";
import { alternate, duration, times } from "../figures.ts";
import { countCommits, git, importHistory } from "../history.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { execute } from "../processes.ts";
import { rsiPath } from "../rsi.ts";

const COMMITS = 10_000;
const ENTRIES = 20;
const ROUNDS = 30;

function hashes(entries: readonly { commit: string }[]): string[] {
  return entries.map(({ commit }) => commit);
}

export async function auditLogTime({ folder }: Bench): Promise<Row[]> {
  const memory = join(folder, ".rsi/memory.git");
  await MemoryStore.create(memory, process.env.PATH);
  await importHistory(memory, COMMITS);
  assert.equal(await countCommits(memory), COMMITS, "The history lacks a commit.");
  const newest = (await git(memory, ["rev-list", `-${ENTRIES}`, "main"])).trim().split("\n");

  const command = [rsiPath(), "audit", "log", "-n", `${ENTRIES}`, "--json"];
  assert.deepEqual(hashes(JSON.parse(await execute(process.execPath, command, { cwd: folder })).commits), newest);
  const [rsiMs, gitMs] = await alternate(
    ROUNDS,
    async () => {
      const store = (await MemoryStore.open(memory, process.env.PATH)) as MemoryStore;
      assert.deepEqual(hashes(await auditLog(store, { limit: ENTRIES })), newest);
    },
    async () => {
      const log = await git(memory, ["log", `-${ENTRIES}`, "--name-status", "main"]);
      assert.deepEqual([...(log.match(/(?<=^commit )\w+/gm) ?? [])], newest);
    },
  );
  return [
    {
      measure: "`audit log` of 20 entries at 10,000 commits",
      figures: `**${times(rsiMs / gitMs)}**: rsi ${duration(rsiMs)}; git ${duration(gitMs)}`,
      target: "at most 3x plain git",
      result: judge(rsiMs <= 3 * gitMs),
    },
  ];
}
