import { expect, test } from "vitest";
import { reportOn } from "../../audits/evaluation/report.ts";
import { describeEffect } from "../../audits/evaluation/wording.ts";

const spent = (costUsd, tokens = 100) => ({
  calls: 1,
  inputTokens: tokens,
  outputTokens: 0,
  unmeasuredCalls: 0,
  estimatedCalls: 0,
  costUsd,
});

function attempt(task, arm, given, trial = 1) {
  const { score, ...rest } = given?.constructor === Object ? given : { score: given };
  const verdict = score === 1 ? "pass" : "fail";
  const plain = {
    verdict,
    firstVerdict: verdict,
    steps: 1,
    seconds: 1,
    servedBy: ["m"],
    servedByRole: { actor: ["m"] },
    scoredBy: "grader",
    usage: spent(1),
  };
  return { id: `${task}.${arm}`, task, arm, trial, score, reward: score, ...plain, ...rest };
}

/** Each pair is a task's attempts with and without memory. A null score is an error. */
function report(pairs, { exposed = [], exploration = spent(10, 5000), ...rest } = {}) {
  return reportOn({
    attempts: pairs.flatMap(([own, other, task, trial], index) => [
      attempt(task ?? `t${index}`, "memory", own, trial),
      attempt(task ?? `t${index}`, "baseline", other, trial),
    ]),
    memories: [
      { arm: "memory", label: "v1", exploration: { usage: exploration } },
      { arm: "baseline", label: "empty", exploration: { usage: spent(0, 0) } },
    ],
    pairs: [["memory", "baseline"]],
    failOnRegression: true,
    design: { planned: 2 * pairs.length },
    exposures: exposed.map((task) => ({ task, through: ["exploration"] })),
    ...rest,
  });
}
const times = (count, pair) => Array(count).fill(pair);

test("many trials of one task weigh as one task: they can decide the headline, and not the general effect", () => {
  const { arms, effect } = report([...times(20, 0).map((_, trial) => [1, 0, "a", trial]), [0.5, 0.5, "b"]]);
  expect(arms).toMatchObject({ memory: { mean: 0.75, fullCredit: 0.5 }, baseline: { mean: 0.25, fullCredit: 0 } });
  expect(effect).toMatchObject({
    difference: 0.5,
    tasks: 2,
    conclusion: "helps",
    general: { conclusion: "inconclusive" },
  });
});

test("an undecided effect asks for trials, unless the baseline already passes nearly everything", () => {
  const open = report([...times(3, [1, 0]), [1, 1]]).effect;
  const full = report(times(6, [1, 1])).effect;
  expect(describeEffect(open)[0]).toMatch(/inconclusive.*About \d+ trials/);
  expect(full).toMatchObject({ isAtCeiling: true, needed: null });
  expect(describeEffect(full).join(" ")).toMatch(/^(?!.*About).*can only save steps/);
});

test.for([
  ["unfinished", times(8, [1, 0]), { design: { planned: 18 } }],
  ["models", [...times(8, [1, 0]), [1, { score: 0, servedByRole: { actor: ["other"] } }]], {}],
])("with the doubt %s nothing is concluded, and both gates fail", ([withheld, pairs, options]) => {
  expect(report(pairs, { ...options, failUnder: 0.1 })).toMatchObject({
    effect: { difference: 1, conclusion: "inconclusive", withheld, general: { conclusion: "inconclusive" } },
    failures: [expect.stringContaining("--fail-under"), expect.stringContaining("--fail-on-regression")],
  });
});

test("another model behind a Verifier that does not score is no doubt", () => {
  const served = (id) => ({ actor: ["m"], verifier: [id] });
  const pair = (scoredBy) => [
    { score: 1, scoredBy, servedByRole: served("a") },
    { score: 0, scoredBy, servedByRole: served("b") },
  ];
  expect(["grader", "verifier"].map((by) => report([pair(by)]).modelsDiffer)).toEqual([false, true]);
});

test.for([
  ["a gain outlasts one error", [...times(12, [1, 0]), [null, 1]], "helps", undefined, 0],
  [
    "errors that could hide harm withhold a gain",
    [...times(8, [1, 0]), ...times(6, [null, 1])],
    "inconclusive",
    "errors",
    0,
  ],
  [
    "errors of the baseline can withhold it too",
    [...times(8, [1, 0]), ...times(6, [0, null])],
    "inconclusive",
    "errors",
    0,
  ],
  [
    "a loss that errors could overturn still fails CI",
    [...times(8, [0, 1]), ...times(6, [null, 0])],
    "inconclusive",
    "errors",
    1,
  ],
  ["so do errors that may be the harm itself", [[1, 1], ...times(12, [null, 1])], "inconclusive", undefined, 1],
  ["a plain loss hurts", times(6, [0, 1]), "hurts", undefined, 1],
])("%s", ([, pairs, conclusion, withheld, failures]) => {
  const { effect, failures: found } = report(pairs);
  expect([effect.conclusion, effect.withheld, found.length]).toEqual([conclusion, withheld, failures]);
});

test("an error is no zero, and no mean at all does not pass --fail-under", () => {
  expect(
    report(
      [
        [1, 1],
        [null, 0],
      ],
      { failUnder: 0.5 },
    ),
  ).toMatchObject({
    arms: { memory: { mean: 1, errors: 1 }, baseline: { mean: 1, errors: 0 } },
    failures: [],
  });
  expect(
    report(
      [
        [1, 1],
        [0, null],
      ],
      { failUnder: 0.9 },
    ).failures,
  ).toEqual([expect.stringContaining("may hide a mean as low as 0.5")]);
  expect(report([[null, 1]], { failUnder: 0 }).failures).toEqual([
    "--fail-under 0: there is no mean.",
    expect.stringContaining("errors may hide that the memory hurts"),
  ]);
});

test("exposed tasks stay out of the headline, and a gain on them alone concludes nothing", () => {
  const exposed = ["t0", "t1", "t2", "t3", "t4", "t5"];
  expect(report([...times(6, [1, 0]), [0, 0]], { exposed })).toMatchObject({
    scope: "held-out",
    arms: { memory: { mean: 0 } },
    onExposed: { effect: { conclusion: "helps", tasks: 6 } },
  });
  expect(report(times(6, [1, 0]), { exposed })).toMatchObject({
    scope: "exposed",
    effect: { conclusion: "inconclusive", withheld: "exposure" },
  });
  expect(report([...times(6, [0, 1]), [1, 1]], { exposed }).failures).toHaveLength(1);
});

test("payback is in dollars, else in tokens, and may be never or unknown", () => {
  const costing = (own, other) => [
    [
      { score: 1, usage: own },
      { score: 1, usage: other },
    ],
    [
      { score: 1, usage: own },
      { score: 0, usage: other },
    ],
  ];
  expect(report(costing(spent(1), spent(1.5))).payback).toMatchObject({
    unit: "costUsd",
    tasks: 20,
    solvedTasks: 5,
    isCertain: false,
  });
  expect(report(costing(spent(1.5), spent(1))).payback).toMatchObject({ tasks: null, solvedTasks: 20 });
  expect(report(costing(spent(null, 100), spent(null, 200))).payback).toMatchObject({ unit: "tokens", tasks: 50 });
  expect(report(costing(spent(1), spent(2)), { exploration: null }).payback).toBeNull();
});

test("a Verifier's error is counted, and is no failed first verdict", () => {
  const { arms } = report([
    [{ score: 1, verdict: null, firstVerdict: null, error: "Down." }, 1],
    [1, 1],
  ]);
  expect(arms.memory).toMatchObject({ mean: 1, firstPass: 1, errors: 0, verifierErrors: 1 });
});

test("payback by solved tasks is left out where the baseline solved none", () => {
  expect(report([[1, 0]]).payback.solvedTasks).toBeUndefined();
});

test("what was not measured is unknown, and never zero", () => {
  const unmeasured = { score: 1, usage: { ...spent(null, 0), unmeasuredCalls: 1 } };
  const { arms, changes, payback } = report([
    [unmeasured, 1],
    [1, 1],
  ]);
  expect([arms.memory.tokens, arms.memory.costUsd, changes.tokens.difference, payback]).toEqual([
    null,
    null,
    null,
    null,
  ]);
});

test("the Verifier's false passes are named, and other model ids are flagged", () => {
  const { agreement, modelsDiffer } = report([
    [
      { score: 0.5, verdict: "pass" },
      { score: 1, verdict: "fail", servedByRole: { actor: ["other"] } },
    ],
    [1, { score: 0, verdict: "unverified" }],
  ]);
  expect(agreement).toEqual({
    judged: 3,
    agreed: 1,
    passes: 2,
    falsePasses: ["t0.memory"],
    falseFails: ["t0.baseline"],
    unverified: 1,
  });
  expect([modelsDiffer, report([[1, 1]]).modelsDiffer]).toEqual([true, false]);
});
