import { expect, test } from "vitest";
import { pairedEffect } from "../../audits/statistics.ts";

const repeat = (values, times) => Array(times).fill(values).flat();

test("with spread, it is Student's interval", () => {
  // Mean 0.25 and sample variance 27.5 / 39, with t(0.975, 39) = 2.02269.
  const { low, high, conclusion } = pairedEffect(repeat([1, 1, 0, -1], 10));
  expect([low, high, conclusion]).toEqual([expect.closeTo(-0.01856, 4), expect.closeTo(0.51856, 4), "inconclusive"]);
});

test("equal differences give the exact bound, which needs six tasks to conclude", () => {
  expect(pairedEffect(repeat([1], 5))).toMatchObject({
    low: expect.closeTo(-0.0436, 3),
    high: 1,
    conclusion: "inconclusive",
  });
  expect(pairedEffect(repeat([1], 6)).conclusion).toBe("helps");
  expect(pairedEffect(repeat([-1], 6)).conclusion).toBe("hurts");
  expect(pairedEffect(repeat([0], 12))).toMatchObject({
    low: expect.closeTo(-0.2646, 3),
    high: expect.closeTo(0.2646, 3),
  });
});

test("no pair gives no figure", () => {
  expect(pairedEffect([])).toEqual({ difference: null, low: null, high: null, conclusion: "inconclusive", tasks: 0 });
});
