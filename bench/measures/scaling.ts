import assert from "node:assert/strict";
import { join } from "node:path";
import { MemoryStore } from "../../memory-dir/store.ts";
import { duration, elapsedMs, size, times } from "../figures.ts";
import { folderBytes } from "../footprint.ts";
import { countCommits, Editor } from "../history.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { runTasks, runWave } from "../rsi.ts";

const NOTES = 100;

interface Cost {
  workMs: number;
  diskBytes: number;
}

async function tenfold(what: string, few: number, costOf: (count: number) => Promise<Cost>): Promise<Row[]> {
  const small = await costOf(few);
  const large = await costOf(10 * few);
  const [time, disk] = [large.workMs / small.workMs, large.diskBytes / small.diskBytes];
  const figures = [
    `**${times(time)}** the time, ${duration(small.workMs)} to ${duration(large.workMs)}`,
    `**${times(disk)}** the disk, ${size(small.diskBytes)} to ${size(large.diskBytes)}`,
  ];
  return [
    {
      measure: `Ten times the ${what}, ${few} to ${(10 * few).toLocaleString("en")}`,
      figures: figures.join("; "),
      target: "at most 12x each",
      result: judge(time <= 12 && disk <= 12),
    },
  ];
}

export function stepScaling(bench: Bench): Promise<Row[]> {
  return tenfold("steps", 50, async (steps) => {
    const { traffic, diskBytes } = await runTasks(bench, { tasks: 1, steps, concurrency: 1, sandbox: "bubblewrap" });
    return { workMs: traffic.stepsMs().reduce((sum, stepMs) => sum + stepMs), diskBytes };
  });
}

export function episodeScaling(bench: Bench): Promise<Row[]> {
  return tenfold("episodes", 10, (episodes) => runWave(bench, { episodes, steps: 4, concurrency: 4, delayMs: 0 }));
}

export function commitScaling({ folder }: Bench): Promise<Row[]> {
  return tenfold("commits", 50, async (commits) => {
    const memory = join(folder, `${commits}.git`);
    const editor = await Editor.fill(await MemoryStore.create(memory, process.env.PATH), NOTES);
    const bytesBefore = folderBytes(memory);
    const workMs = await elapsedMs(async () => {
      for (let commit = 0; commit < commits; commit++) await editor.edit();
    });
    assert.equal(await countCommits(memory), commits + 1, "The memory lacks a commit.");
    return { workMs, diskBytes: folderBytes(memory) - bytesBefore };
  });
}
