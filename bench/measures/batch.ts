import { duration } from "../figures.ts";
import type { Bench, Row } from "../measure.ts";
import { compare, runPeers } from "../peers.ts";
import { requireDocker } from "../prerequisites.ts";
import { type Batch, runTasks, type Timing } from "../rsi.ts";

const BATCH: Batch = { tasks: 32, steps: 20, concurrency: 8 };

function describe({ workMs, startUpMs }: Timing): string {
  return `${duration(workMs)} (and ${duration(startUpMs)} of start-up)`;
}

export async function batchTime(bench: Bench): Promise<Row[]> {
  await requireDocker();
  const rsi = await runTasks(bench, { ...BATCH, sandbox: "docker" });
  const peers = await runPeers(bench, BATCH);
  const verified = await runTasks(bench, { ...BATCH, sandbox: "docker", isVerified: true });
  return [
    {
      measure: `${BATCH.tasks} tasks of ${BATCH.steps} steps on Docker, the Actor alone`,
      ...compare({ rsi, peers, factor: 4, timeMs: ({ workMs }) => workMs, describe }),
    },
    {
      measure: "The same with the Verifier",
      figures: `${duration(verified.workMs)}, or ${duration((verified.workMs - rsi.workMs) / BATCH.tasks)} more a task`,
      target: "none",
      result: "reported",
    },
  ];
}
