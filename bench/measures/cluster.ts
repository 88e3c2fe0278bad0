import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { packagePath } from "../../primitives/installation.ts";
import { duration, median, size } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { measured, runTasks, timeOf } from "../rsi.ts";
import { attempt, FINISH, type Script, verification } from "../script.ts";

const PODS = { tasks: 50, steps: 20, concurrency: 50 };
const EPISODES = 1000;
const CALL_MS = 2000;

export async function podsAtOnce(bench: Bench): Promise<Row[]> {
  const measure = `${PODS.tasks} tasks of ${PODS.steps} steps at once on Kubernetes, each with its Verifier`;
  // A benchmark must not fill a cluster that someone merely has the credentials for.
  if (!process.env.RSI_TEST_REGISTRY)
    return [{ measure, figures: "It needs scripts/with-kubernetes.sh.", target: "", result: "undecided" }];
  const { workMs, peakBytes, events, traffic } = await runTasks(bench, {
    ...PODS,
    sandbox: "kubernetes",
    isVerified: true,
    delayMs: 500,
  });
  const acting = events.filter(
    (event) => event.type === "episode.stage" && "stage" in event && event.stage === "acting",
  );
  const firstEnd = Date.parse(events.find(({ type }) => type === "attempt.ended")?.at ?? "");
  const atOnce = acting.filter(({ at }) => Date.parse(at) <= firstEnd).length;
  const figures = [
    `**${duration(workMs)}**, of which the model took ${duration(500 * (attempt(PODS.steps).length + verification().length))}`,
    `all had started after ${duration(timeOf(acting, "episode.stage") - timeOf(events, "run.started"))}, and ${atOnce} worked at once`,
    `a step ${duration(median(traffic.stepsMs()))}`,
    `host memory ${size(peakBytes)}`,
  ];
  return [{ measure, figures: figures.join("; "), target: "", result: "reported" }];
}

export async function hostAlone(bench: Bench): Promise<Row[]> {
  const rows: Row[] = [];
  for (const steps of [4, 20]) {
    const calls = attempt(steps).length + verification().length;
    const script: Script = {
      delayMs: CALL_MS,
      turns: (role) => (role === "verifier" ? verification() : [...attempt(steps), FINISH, FINISH]),
    };
    const traffic = bench.server.play(script);
    // Learning is in order, and at the model's pace would take an hour.
    const watch = setInterval(() => {
      if (traffic.replies >= EPISODES * calls) script.delayMs = 0;
    }, 10);
    const workspace = await mkdtemp(join(bench.folder, "host-"));
    const command = [packagePath("dist/bench/simulated-host.js"), bench.server.baseUrl, `${EPISODES}`];
    const { report, events, peakBytes } = await measured(workspace, command).finally(() => clearInterval(watch));
    traffic.requireComplete(2 * EPISODES);
    assert.equal(report.episodes?.filter(({ commit }) => commit).length, EPISODES);
    const [parallelMs, idealMs] = [timeOf(events, "verdict.given") - timeOf(events, "run.started"), calls * CALL_MS];
    const learningMs = (timeOf(events, "run.ended") - timeOf(events, "verdict.given")) / EPISODES;
    rows.push({
      measure: `${EPISODES} episodes of ${calls} calls at once, with simulated sandboxes and ${duration(CALL_MS)} a call`,
      figures: `**${((parallelMs / idealMs - 1) * 100).toFixed(1)}% over**: ${duration(parallelMs)} against ${duration(idealMs)}; **${size(peakBytes)}**; then ${duration(learningMs)} of the host's time for each learning`,
      target: "within 15%, and under 1 GB",
      result: judge(parallelMs <= 1.15 * idealMs && peakBytes < 1e9),
    });
  }
  return rows;
}
