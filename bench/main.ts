import { mkdtemp, rm } from "node:fs/promises";
import { availableParallelism, cpus, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { messageOf, UserError } from "../primitives/errors.ts";
import { duration } from "./figures.ts";
import { formatTable, type Measure, type Row } from "./measure.ts";
import { auditLogTime } from "./measures/audit-log.ts";
import { bankScaling, bankSpeed } from "./measures/bank.ts";
import { batchTime } from "./measures/batch.ts";
import { hostAlone, podsAtOnce } from "./measures/cluster.ts";
import { commitTime } from "./measures/commit.ts";
import { floodMemory } from "./measures/flood.ts";
import { gatewayTime } from "./measures/gateway.ts";
import { helpTime } from "./measures/help.ts";
import { logsMemory } from "./measures/logs.ts";
import { rankingQuality } from "./measures/ranking.ts";
import { commitScaling, episodeScaling, stepScaling } from "./measures/scaling.ts";
import { largeEnvironment } from "./measures/size.ts";
import { statisticsQuality } from "./measures/statistics.ts";
import { stepTime } from "./measures/step.ts";
import { viewTime } from "./measures/view.ts";
import { waveTime } from "./measures/wave.ts";
import { ModelServer } from "./server.ts";

const MEASURES = new Map<string, Measure>([
  ["step", stepTime],
  ["batch", batchTime],
  ["wave", waveTime],
  ["gateway", gatewayTime],
  ["pods", podsAtOnce],
  ["host", hostAlone],
  ["flood", floodMemory],
  ["size", largeEnvironment],
  ["logs", logsMemory],
  ["commit", commitTime],
  ["audit-log", auditLogTime],
  ["help", helpTime],
  ["scale-steps", stepScaling],
  ["scale-episodes", episodeScaling],
  ["scale-commits", commitScaling],
  ["view", viewTime],
  ["statistics", statisticsQuality],
  ["bank", bankSpeed],
  ["scale-bank", bankScaling],
  ["ranking", rankingQuality],
]);

function describeMachine(): string {
  const processor = `${availableParallelism()} cores of ${cpus()[0]?.model ?? "an unknown processor"}`;
  const system = `${process.platform} ${process.arch}, Node ${process.versions.node}`;
  return `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${system}; load ${loadavg()[0]?.toFixed(1)} at the start.`;
}

/** A measure that fails becomes a row, so that the others are not lost. */
async function take(name: string, server: ModelServer): Promise<Row[]> {
  const folder = await mkdtemp(join(tmpdir(), "rsi-bench-"));
  const start = performance.now();
  console.error(`Measuring ${name}.`);
  try {
    return await (MEASURES.get(name) as Measure)({ server, folder });
  } catch (error) {
    const cause = error instanceof Error && error.cause ? `\n  cause: ${messageOf(error.cause)}` : "";
    console.error(error instanceof UserError ? `error: ${error.message}${cause}\n  fix: ${error.fix}` : error);
    return [{ measure: name, figures: messageOf(error).slice(0, 200), target: "", result: "failed" }];
  } finally {
    await rm(folder, { recursive: true, force: true });
    console.error(`  took ${duration(performance.now() - start)}`);
  }
}

/** Resolves to the exit code. A missed target is a result, and no failure. */
async function main(names: readonly string[]): Promise<number> {
  if (names.some((name) => !MEASURES.has(name))) {
    console.error(`usage: npm run bench -- [NAME...]\n  names: ${[...MEASURES.keys()].join(", ")}`);
    return 2;
  }
  const machine = describeMachine();
  await using server = await ModelServer.start();
  const rows: Row[] = [];
  for (const name of names.length > 0 ? names : MEASURES.keys()) rows.push(...(await take(name, server)));
  console.log(`${machine}\n\n${formatTable(rows)}`);
  return rows.some(({ result }) => result === "failed") ? 1 : 0;
}

process.exitCode = await main(process.argv.slice(2));
