import { expect, test } from "vitest";
import { pairedChange, pairedEffect, tasksNeeded } from "../../audits/statistics.ts";
import { coverage, DESIGNS, falseAlarms, power, RUNS, simulate } from "../../bench/simulation.ts";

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

test.for(DESIGNS)("simulated, $tasks tasks of $trials trials and $checks checks keep the error rates", (design) => {
  const samplingError = 2 * Math.sqrt((0.05 * 0.95) / RUNS);
  expect(falseAlarms(design, [0.1, 0.5])).toBeLessThanOrEqual(0.05 + samplingError);
  expect(coverage(design, [0.3, 0.5, 0.7])).toBeGreaterThanOrEqual(0.93);
  if (design.tasks === 50) expect(power(design)).toBeGreaterThanOrEqual(0.8);
});

test("the suggested number of tasks finds such an effect about four times in five", () => {
  const { tasks, toShow } = tasksNeeded([1, 1, 1, 1, 0, 0, 0, 0, 0, -1]);
  const found = simulate({ tasks, trials: 1, checks: 1 }, 0.4, 0.7).filter(({ conclusion }) => conclusion === "helps");
  expect([toShow, found.length / RUNS]).toEqual([expect.closeTo(0.3), expect.closeTo(0.8, 1)]);
});

test("no more tasks are asked for after a conclusion, or once even a small effect is ruled out", () => {
  expect(tasksNeeded(repeat([1], 3))).toEqual({ tasks: 6, toShow: 1 });
  expect([tasksNeeded(repeat([1], 6)), tasksNeeded(repeat([0], 50))]).toEqual([null, null]);
});
