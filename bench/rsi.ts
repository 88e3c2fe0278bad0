import assert from "node:assert/strict";
import { mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { packagePath } from "../primitives/installation.ts";
import { range } from "./figures.ts";
import { folderBytes, PeakMemory } from "./footprint.ts";
import type { Bench } from "./measure.ts";
import { execute } from "./processes.ts";
import { attempt, instructionOf, type Turn, taskScript, waveScript } from "./script.ts";
import type { Traffic } from "./traffic.ts";

export type SandboxName = "docker" | "bubblewrap" | "kubernetes";

export interface Timing {
  /** From the first sandbox's start to the last task's end. */
  workMs: number;
  /** The rest of the process's life, which is mostly imports. */
  startUpMs: number;
  traffic: Traffic;
}

export interface RsiRun extends Timing {
  peakBytes: number;
  diskBytes: number;
  /** From the journal, in order. */
  events: { type: string; at: string; episode?: string }[];
}

export interface Batch {
  tasks: number;
  steps: number;
  concurrency: number;
}

export interface RunSpec extends Batch {
  sandbox: SandboxName;
  isVerified?: boolean;
  delayMs?: number;
  /** The Actor's replies, if they are not the usual `steps` programs. */
  turns?: readonly Turn[];
}

export interface WaveSpec {
  episodes: number;
  steps: number;
  concurrency: number;
  delayMs: number;
}

interface Report {
  run: string;
  status: string;
  attempts?: { ending: string; verdict: string | null; error?: string }[];
  episodes?: { commit: string | null; error?: string }[];
}

export function rsiPath(): string {
  return packagePath("dist/cli/main.js");
}

/** `rsi run` in a new workspace, on tasks with no grader. */
export async function runTasks(bench: Bench, spec: RunSpec): Promise<RsiRun> {
  const { tasks, steps, concurrency, sandbox, isVerified = false, delayMs = 0, turns = attempt(steps) } = spec;
  const workspace = await mkdtemp(join(bench.folder, "run-"));
  for (const task of range(tasks)) {
    const folder = join(workspace, "tasks", `t${task}`);
    await mkdir(join(folder, "environment"), { recursive: true });
    await writeFile(join(folder, "instruction.md"), instructionOf(task));
    await writeFile(join(folder, "task.toml"), "");
  }
  const traffic = bench.server.play({ ...taskScript(turns), delayMs });
  const { report, ...run } = await launch(bench, workspace, traffic, [
    ...["run", "--tasks", "tasks", "--sandbox", sandbox, ...(isVerified ? [] : ["--no-verifier"])],
    ...(sandbox === "kubernetes"
      ? ["--accept-open-network", "--pod-request", "cpu=10m", "--pod-request", "memory=32Mi"]
      : []),
    ...["--concurrency", `${concurrency}`, "--max-steps", `${turns.length}`],
  ]);
  traffic.requireComplete(isVerified ? 2 * tasks : tasks);
  const sound = report.attempts?.filter(
    ({ ending, verdict, error }) => ending === "done" && !error && (verdict === "pass") === isVerified,
  );
  assert(sound?.length === tasks, `Not every attempt ended well: ${JSON.stringify(report.attempts)}`);
  return run;
}

/** `rsi explore --broad` on bubblewrap in a new workspace: one wave, with one commit for each episode. */
export async function runWave(bench: Bench, spec: WaveSpec): Promise<RsiRun> {
  const { episodes, concurrency } = spec;
  const workspace = await mkdtemp(join(bench.folder, "wave-"));
  await mkdir(join(workspace, "environment"));
  const traffic = bench.server.play(waveScript(spec));
  const { report, ...run } = await launch(bench, workspace, traffic, [
    ...["explore", "--broad", "--goal", "Practise.", "--environment", "environment", "--sandbox", "bubblewrap"],
    ...["--projects", `${episodes}`, "--concurrency", `${concurrency}`],
  ]);
  traffic.requireComplete(2 * episodes + 1);
  const sound = report.episodes?.filter(({ commit, error }) => commit && !error);
  assert(sound?.length === episodes, `Not every episode was committed: ${JSON.stringify(report.episodes)}`);
  const notes = await execute("git", ["-C", join(workspace, ".rsi/memory.git"), "ls-tree", "main:notes"]);
  assert(notes.match(/note-\d+\.md/g)?.length === episodes, "The memory lacks the note of an episode.");
  return run;
}

export async function launch(
  { server }: Bench,
  workspace: string,
  traffic: Traffic,
  args: readonly string[],
): Promise<RsiRun & { report: Report }> {
  // The window is wide enough that no conversation pauses for a work log.
  const model = ["--model", "compat/scripted", "--base-url", server.baseUrl, "--context-tokens", "1000000"];
  return { ...(await measured(workspace, [rsiPath(), ...args, ...model, "--json"])), traffic };
}

/** Runs a Node program that makes one run in the workspace, and prints its result. */
export async function measured(
  workspace: string,
  command: readonly string[],
): Promise<Omit<RsiRun, "traffic"> & { report: Report }> {
  using peak = new PeakMemory();
  const start = performance.now();
  const output = await execute(process.execPath, command, {
    cwd: workspace,
    onStart: (pid) => peak.watch(pid),
  });
  const processMs = performance.now() - start;
  const report: Report = JSON.parse(output);
  assert(report.status === "finished", `The run ended as ${report.status}.`);

  const state = join(workspace, ".rsi");
  const journal = await readFile(join(state, "runs", report.run, "journal.jsonl"), "utf8");
  const events: RsiRun["events"] = journal
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const trouble = events.find(
    (event) => /^(model.failed|run.warned)$/.test(event.type) && !JSON.stringify(event).includes("NetworkPolicy"),
  );
  assert(!trouble, `The journal holds ${JSON.stringify(trouble)}.`);
  const workMs = timeOf(events, "run.ended") - timeOf(events, "run.started");
  const footprint = { peakBytes: peak.bytes, diskBytes: folderBytes(state) };
  return { report, events, workMs, startUpMs: processMs - workMs, ...footprint };
}

/** When the last event of this type was written, in milliseconds. */
export function timeOf(events: RsiRun["events"], type: string): number {
  const event = events.findLast((event) => event.type === type);
  assert(event, `The journal has no ${type}.`);
  return Date.parse(event.at);
}
