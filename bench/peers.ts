import assert from "node:assert/strict";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { packagePath } from "../primitives/installation.ts";
import { range, times } from "./figures.ts";
import type { Bench, Row } from "./measure.ts";
import { IMAGE, installPeers } from "./prerequisites.ts";
import { execute } from "./processes.ts";
import type { Batch, Timing } from "./rsi.ts";
import { attempt, instructionOf, taskScript } from "./script.ts";

const DRIVERS = { "mini-swe-agent": "run_mini.py", Inspect: "run_inspect.py" };

export type PeerRun = { name: string } & (Timing | { /** Why it cannot run here. */ unavailable: string });

/** What a driver writes: see `peers/job.py`. */
type Outcome = { work_ms: number; start_up_ms: number; finished: number } | { unavailable: string };

/** Runs the batch through each peer in turn, on Docker. */
export async function runPeers(bench: Bench, batch: Batch): Promise<PeerRun[]> {
  const python = await installPeers();
  const runs: PeerRun[] = [];
  for (const [name, driver] of Object.entries(DRIVERS)) {
    const folder = await mkdtemp(join(bench.folder, "peer-"));
    const traffic = bench.server.play(taskScript(attempt(batch.steps)));
    const job = {
      base_url: bench.server.baseUrl,
      image: IMAGE,
      instructions: range(batch.tasks).map(instructionOf),
      concurrency: batch.concurrency,
      launched_ms: Date.now(),
    };
    await execute(python, ["-B", packagePath(`bench/peers/${driver}`)], {
      cwd: folder,
      input: JSON.stringify(job),
      variables: offlineIn(folder),
    });
    const outcome: Outcome = JSON.parse(await readFile(join(folder, "outcome.json"), "utf8"));
    if ("unavailable" in outcome) {
      runs.push({ name, ...outcome });
      continue;
    }
    traffic.requireComplete(batch.tasks);
    assert(outcome.finished === batch.tasks, `${name} finished ${outcome.finished} of ${batch.tasks} tasks.`);
    runs.push({ name, traffic, workMs: outcome.work_ms, startUpMs: outcome.start_up_ms });
  }
  return runs;
}

/** Keeps a peer off the internet, and away from the user's own settings and data. */
function offlineIn(folder: string): Record<string, string> {
  return {
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    HF_HUB_OFFLINE: "1",
    MSWEA_GLOBAL_CONFIG_DIR: folder,
    MSWEA_SILENT_STARTUP: "1",
    XDG_CACHE_HOME: folder,
    XDG_DATA_HOME: folder,
    no_proxy: "127.0.0.1",
  };
}

export interface Contest {
  rsi: Timing;
  peers: readonly PeerRun[];
  /** How many times less time than the faster peer rsi is to take. */
  factor: number;
  timeMs(timing: Timing): number;
  describe(timing: Timing): string;
}

export function compare({ rsi, peers, factor, timeMs, describe }: Contest): Omit<Row, "measure"> {
  const ran = peers.filter((peer) => "traffic" in peer);
  assert(ran.length > 0, `No peer could run: ${JSON.stringify(peers)}`);
  const lead = Math.min(...ran.map(timeMs)) / timeMs(rsi);
  const others = peers.map(
    (peer) => `${peer.name} ${"traffic" in peer ? describe(peer) : `could not run (${peer.unavailable})`}`,
  );
  return {
    figures: `**${times(lead)}**: ${[`rsi ${describe(rsi)}`, ...others].join("; ")}`,
    target: `${factor}x less time than the faster peer`,
    result: lead < factor ? "missed" : ran.length < peers.length ? "undecided" : "met",
  };
}
