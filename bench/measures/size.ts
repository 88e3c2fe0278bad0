import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { duration, range, size } from "../figures.ts";
import { folderBytes } from "../footprint.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { execute } from "../processes.ts";
import { launch, type RsiRun, rsiPath, type SandboxName } from "../rsi.ts";
import { waveScript } from "../script.ts";

const [FILES, FILE_BYTES, FOLDERS] = [50_000, 4000, 250];
const [FEW, MANY] = [2, 20];

async function makeRepository(folder: string): Promise<void> {
  for (const index of range(FOLDERS)) mkdirSync(join(folder, `d${index}`), { recursive: true });
  for (const index of range(FILES))
    writeFileSync(join(folder, `d${index % FOLDERS}`, `f${index}`), randomBytes(FILE_BYTES));
  const git = "git -c user.name=rsi -c user.email=rsi@localhost -c core.bigFileThreshold=0 -c gc.auto=0";
  await execute("sh", ["-c", `git init -q && ${git} add . && ${git} commit -qm First`], { cwd: folder });
}

/** The longest time from an episode's start to the request for its first step. */
function slowestBeginning({ events }: RsiRun): number {
  const timeOf = (type: string, episode?: string): number =>
    Date.parse(`${events.find((event) => event.type === type && event.episode === episode)?.at}`);
  const starts = events.filter(({ type }) => type === "episode.started");
  return Math.max(...starts.map(({ episode, at }) => timeOf("model.called", episode) - Date.parse(at)));
}

/** Three explorations in one workspace: the first start, a few projects, and ten times as many. */
async function measure(bench: Bench, sandbox: SandboxName, flag: string, source: string): Promise<Row[]> {
  const workspace = await mkdtemp(join(bench.folder, "size-"));
  const runs: RsiRun[] = [];
  try {
    for (const episodes of [1, FEW, MANY]) {
      const traffic = bench.server.play(waveScript({ episodes, steps: 1, delayMs: 0 }));
      const flags = [
        "--goal",
        "Practise.",
        flag,
        source,
        "--sandbox",
        sandbox,
        "--projects",
        `${episodes}`,
        "--concurrency",
        `${episodes}`,
      ];
      // On one branch, the host would refuse the same projects again.
      const branch = ["--branch", `of-${episodes}`, "--from", "empty"];
      const run = await launch(bench, workspace, traffic, ["explore", "--broad", ...branch, ...flags]);
      assert(
        run.report.episodes?.filter(({ commit }) => commit).length === episodes,
        "Not every episode was committed.",
      );
      runs.push(run);
    }
  } finally {
    await execute(process.execPath, [rsiPath(), "clean", "--all"], { cwd: workspace });
  }
  const [first, few, many] = runs as [RsiRun, RsiRun, RsiRun];
  const [beginningMs, peakBytes] = [slowestBeginning(few), Math.max(...runs.map((run) => run.peakBytes))];
  const copies = folderBytes(join(workspace, ".rsi")) / (FILES * FILE_BYTES);
  const added = (run: RsiRun, before: RsiRun): string =>
    `${duration(run.workMs)} and ${size(run.diskBytes - before.diskBytes)}`;
  return [
    {
      measure: `${flag} on ${sandbox}: an attempt begins, host memory, copies in .rsi`,
      figures: `**${duration(beginningMs)}**, **${size(peakBytes)}**, **${copies.toFixed(2)}**; the first run takes ${duration(first.workMs + first.startUpMs)}`,
      target: "under 2 s, under 300 MB, one copy",
      result: judge(beginningMs < 2000 && peakBytes < 300e6 && copies < 1.1),
    },
    {
      measure: `The same with ${FEW} and ${MANY} projects`,
      figures: `${added(few, first)}; ${added(many, few)}`,
      target: "at most 12x",
      result: judge(
        many.workMs <= 12 * few.workMs && many.diskBytes - few.diskBytes <= 12 * (few.diskBytes - first.diskBytes),
      ),
    },
  ];
}

export async function largeEnvironment(bench: Bench): Promise<Row[]> {
  const source = join(bench.folder, "source");
  await makeRepository(source);
  const rows = [
    ...(await measure(bench, "bubblewrap", "--repo", source)),
    ...(await measure(bench, "docker", "--repo", source)),
  ];
  await rm(join(source, ".git"), { recursive: true });
  return [...rows, ...(await measure(bench, "bubblewrap", "--environment", source))];
}
