import { expect, test } from "vitest";
import {
  effectOnTheseTasks,
  mean,
  pairedChange,
  pairedEffect,
  tasksNeeded,
  trialsNeeded,
} from "../../audits/evaluation/statistics.ts";
import { concludes, coverage, falseAlarms, helps, RUNS, share, simulate } from "../../bench/simulation.ts";

const repeat = (values, times) => Array(times).fill(values).flat();
const less = (one, other) => one.map((value, index) => value - other[index]);
const between = (low, high) => ({ low: expect.closeTo(low, 7), high: expect.closeTo(high, 7) });

// The expected values are those of SciPy 1.17.1: ttest_rel(a, b).confidence_interval().
test("with spread, the intervals are SciPy's paired Student intervals", () => {
  const binary = less(repeat([1, 1, 0, 0], 10), repeat([0, 0, 0, 1], 10));
  const partial = less(
    [0.9, 0.2, 1, 0.75, 0, 0.6, 0.35, 1, 0.5, 0.8],
    [0.1, 0.4, 0, 0.25, 0.9, 0.6, 0.05, 0.2, 0.7, 0],
  );
  const steps = less([12, 30, 9, 22, 17], [20, 28, 15, 41, 19]);
  expect(pairedEffect(binary)).toMatchObject({ ...between(-0.0185552041, 0.5185552041), conclusion: "inconclusive" });
  expect(pairedEffect(repeat(partial, 5))).toMatchObject({
    ...between(0.1248591126, 0.4551408874),
    conclusion: "helps",
  });
  expect(pairedChange(steps, 41)).toMatchObject(between(-16.4397465223, 3.2397465223));
});

// binomtest(n, n).proportion_ci().low: the least share of tasks that are like the n that were seen.
test.for([
  [5, 0.4781762499, "inconclusive"],
  [6, 0.5407418736, "helps"],
  [12, 0.7353515306, "helps"],
  [50, 0.9288782635, "helps"],
])("%i equal differences give SciPy's exact bound", ([tasks, share, conclusion]) => {
  expect(pairedEffect(repeat([1], tasks))).toMatchObject({ ...between(2 * share - 1, 1), conclusion });
  expect(pairedEffect(repeat([-1], tasks))).toMatchObject(between(-1, 1 - 2 * share));
  expect(pairedEffect(repeat([0], tasks))).toMatchObject(between(share - 1, 1 - share));
  expect(pairedChange(repeat([0], tasks), 10)).toMatchObject(between(10 * (share - 1), 10 * (1 - share)));
});

test("no pair gives no figure", () => {
  expect(pairedEffect([])).toEqual({ difference: null, low: null, high: null, conclusion: "inconclusive", tasks: 0 });
});

const MAX_ALARMS = 0.05 + 2 * Math.sqrt((0.05 * 0.95) / RUNS);
const GAIN = { baseline: 0.4, memory: 0.7 };

test.for([
  { tasks: 5, trials: 1, checks: 1 },
  { tasks: 5, trials: 5, checks: 1 },
  { tasks: 12, trials: 1, checks: 1 },
  { tasks: 12, trials: 3, checks: 4 },
  { tasks: 12, trials: 10, checks: 1 },
  { tasks: 50, trials: 1, checks: 1 },
])("simulated, $tasks tasks of $trials trials and $checks checks keep the error rates", (design) => {
  const { headline, general } = coverage(design, [0.4, 0.7, 0.98]);
  expect(falseAlarms(design, [0.5, 0.9, 0.98])).toBeLessThanOrEqual(MAX_ALARMS);
  expect(Math.min(headline, general)).toBeGreaterThanOrEqual(0.93);
});

test.for([
  [12, 3, GAIN, 0.7],
  [12, 10, GAIN, 0.98],
  [5, 5, { baseline: 0.2, memory: 0.9 }, 0.95],
])("simulated, %i tasks of %i trials find a gain", ([tasks, trials, truth, least]) => {
  expect(share(simulate({ tasks, trials, checks: 1 }, truth), helps)).toBeGreaterThanOrEqual(least);
});

test("simulated, adding trials until the effect is clear saves a third of ten, and errs no more", () => {
  const until = (truth) => simulate({ tasks: 12, trials: 30, checks: 1 }, truth, { untilClear: true, runs: 500 });
  const gains = until(GAIN);
  expect(mean(gains.map(({ trials }) => trials))).toBeLessThanOrEqual(20 / 3);
  expect(share(gains, helps)).toBeGreaterThanOrEqual(0.98);
  expect(share(until({ baseline: 0.5 }), concludes)).toBeLessThanOrEqual(0.05);
});

// An exact test that exchanges the arms within each task gives these two-sided p: 1/16, 1/32, 1/10 and 1/200.
test.for([
  [5, 1, "inconclusive"],
  [6, 1, "helps"],
  [1, 3, "inconclusive"],
  [2, 3, "helps"],
])("1 against 0 on %i tasks of %i trials is %s", ([tasks, trials, conclusion]) => {
  const scores = repeat([{ memory: repeat([1], trials), baseline: repeat([0], trials) }], tasks);
  expect(effectOnTheseTasks(scores)).toMatchObject({ difference: 1, high: 1, conclusion });
});

test("the suggested tasks, and the suggested trials, find such an effect about four times in five", () => {
  const differences = [1, 1, 1, 1, 0, 0, 0, 0, 0, -1];
  const { tasks, toShow } = tasksNeeded(differences);
  const { trials } = trialsNeeded(
    differences.map((one) => ({ memory: [Number(one >= 0)], baseline: [Number(one <= 0)] })),
  );
  const inGeneral = share(
    simulate({ tasks, trials: 1, checks: 1 }, GAIN),
    ({ general }) => general.conclusion === "helps",
  );
  expect([toShow, inGeneral]).toEqual([expect.closeTo(0.3), expect.closeTo(0.8, 1)]);
  expect(share(simulate({ tasks: 10, trials, checks: 1 }, GAIN), helps)).toBeGreaterThanOrEqual(0.8);
});

test("no more tasks are asked for after a conclusion, or once even a small effect is ruled out", () => {
  expect(tasksNeeded(repeat([1], 3))).toEqual({ tasks: 6, toShow: 1 });
  expect([tasksNeeded(repeat([1], 6)), tasksNeeded(repeat([0], 50))]).toEqual([null, null]);
});
