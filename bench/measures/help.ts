import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { alternate, duration, times } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { execute } from "../processes.ts";
import { rsiPath } from "../rsi.ts";

const ROUNDS = 20;

export async function helpTime({ folder }: Bench): Promise<Row[]> {
  const empty = join(folder, "empty.cjs");
  await writeFile(empty, "");
  const node = (...args: string[]): Promise<string> => execute(process.execPath, args, { cwd: folder });
  const [rsiMs, nodeMs] = await alternate(
    ROUNDS,
    async () => assert.match(await node(rsiPath(), "--help"), /Usage: rsi/),
    () => node(empty),
  );
  return [
    {
      measure: "`rsi --help`",
      figures: `**${times(rsiMs / nodeMs)}**: rsi ${duration(rsiMs)}; Node ${duration(nodeMs)}`,
      target: "at most 3x an empty Node process",
      result: judge(rsiMs <= 3 * nodeMs),
    },
  ];
}
