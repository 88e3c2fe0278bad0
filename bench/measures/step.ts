import { duration, median } from "../figures.ts";
import type { Bench, Row } from "../measure.ts";
import { compare, runPeers } from "../peers.ts";
import { requireDocker } from "../prerequisites.ts";
import { type Batch, runTasks, type Timing } from "../rsi.ts";

const BATCH: Batch = { tasks: 1, steps: 50, concurrency: 1 };

export async function stepTime(bench: Bench): Promise<Row[]> {
  await requireDocker();
  const rsi = await runTasks(bench, { ...BATCH, sandbox: "docker" });
  const peers = await runPeers(bench, BATCH);
  const timeMs = ({ traffic }: Timing): number => median(traffic.stepsMs());
  const describe = (timing: Timing): string => duration(timeMs(timing));
  return [{ measure: "One step on Docker", ...compare({ rsi, peers, factor: 10, timeMs, describe }) }];
}
