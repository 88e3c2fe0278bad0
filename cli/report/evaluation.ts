import type { Attempt } from "../../audits/attempts.ts";
import type { Comparison, FigureName, JudgedEffect } from "../../audits/comparison.ts";
import type { Payback } from "../../audits/payback.ts";
import type { Contrast, Report } from "../../audits/report.ts";
import type { Interval } from "../../audits/statistics.ts";
import type { EvaluateResult } from "../../runtime/evaluate.ts";
import { count } from "../../text.ts";
import { short } from "../terminal.ts";
import type { Section } from "./sections.ts";
import { describeErrors, describeRun, describeUsage, dollars } from "./words.ts";

const BAR_WIDTH = 20;

type Format = (value: number) => string;
const score: Format = (value) => value.toFixed(2);
const percent: Format = (value) => `${Math.round(value * 100)}%`;
const whole: Format = (value) => Math.round(value).toLocaleString("en-US");

const FIGURES: [FigureName, string, Format][] = [
  ["fullCredit", "full credit", percent],
  ["firstPass", "first verdict is pass", percent],
  ["steps", "steps", (value) => value.toFixed(1)],
  ["tokens", "tokens", whole],
  ["costUsd", "cost", dollars],
  ["seconds", "seconds", (value) => value.toFixed(1)],
];

function shown(value: number | null, format = score): string {
  return value === null ? "unknown" : format(value);
}

function intervalCells({ difference, low, high }: Interval, format = score): string[] {
  if (difference === null) return ["unknown", "unknown"];
  const signed = (value: number | null): string => `${(value ?? 0) < 0 ? "-" : "+"}${format(Math.abs(value ?? 0))}`;
  return [signed(difference), `${signed(low)} to ${signed(high)}`];
}

export function attemptsSection(attempts: readonly Attempt[], labelOf = (arm: string): string => arm): Section {
  const rows = attempts.map((attempt) => {
    const { task, arm, trial, verdict, firstVerdict, reward, steps, ending, error } = attempt;
    const remarks = [
      ending !== "done" && ending,
      attempt.gradedInPlace && "graded in place",
      attempt.retriedAfter && "retried",
      error && "error",
      attempt.suspended && "suspended",
    ];
    return [task, labelOf(arm), trial, firstVerdict, verdict, reward, steps, remarks.filter(Boolean).join(", ")];
  });
  return {
    rows: [["task", "arm", "trial", "first verdict", "verdict", "reward", "steps", ""], ...rows],
    lines: describeErrors(attempts),
  };
}

function describeEffect({ conclusion, tasks, withheld, ifErrors, needed }: JudgedEffect): string[] {
  if (tasks === 0) return ["Conclusion: inconclusive, since no task has a whole pair."];
  const reason = withheld
    ? {
        errors: "the attempts that ended in an error could overturn it",
        exposure: "a gain on exposed tasks says nothing of others",
      }[withheld]
    : needed
      ? `${count(tasks, "task")} ${tasks === 1 ? "is" : "are"} too few to tell. About ${needed.tasks} would show an effect of ${score(needed.toShow)}`
      : conclusion === "inconclusive" && "any effect is small";
  const extremes =
    ifErrors && [ifErrors.against, ifErrors.for].map((one) => `${intervalCells(one)[0]} (${one.conclusion})`);
  return [
    `Conclusion: ${conclusion}${reason ? `, since ${reason}` : ""}.`,
    ...(extremes
      ? [
          `Pairs with an error are left out. Their worst scoring would give ${extremes[0]}, and their best ${extremes[1]}.`,
        ]
      : []),
  ];
}

function comparisonSection({ arms, effect, changes, byTask }: Comparison, labels: string[], group: string): Section {
  const sides = [arms.memory, arms.baseline ?? []].flat();
  const none = effect ? ["", ""] : [];
  return {
    title: `${labels.join(" against ")}, on ${count(byTask.length, `${group} task`)}`,
    rows: [
      ["", ...labels, ...(effect ? ["difference", "95% interval"] : [])],
      ["mean score", ...sides.map(({ mean }) => shown(mean)), ...(effect ? intervalCells(effect) : [])],
      ...FIGURES.map(([name, words, format]) => [
        words,
        ...sides.map((side) => shown(side[name], format)),
        ...(changes ? intervalCells(changes[name], format) : []),
      ]),
      ["errors", ...sides.map(({ errors }) => errors), ...none],
      ...(sides.some((side) => side.verifierErrors > 0)
        ? [["errors of the Verifier alone", ...sides.map((side) => side.verifierErrors), ...none]]
        : []),
      ["retries", ...sides.map(({ retries }) => retries), ...none],
    ],
    lines: effect ? describeEffect(effect) : [],
  };
}

function describePayback({ unit, invested, saving, isCertain, tasks, solvedTasks }: Payback): string {
  const amount: Format = (value) => (unit === "costUsd" ? dollars(value) : `${whole(value)} tokens`);
  const change = saving > 0 ? `saves ${amount(saving)}` : `takes ${amount(-saving)} more`;
  const after = (number: number | null): string => (number === null ? "never" : `after ${count(number, "task")}`);
  return `Payback of ${amount(Math.max(0, invested))}: ${after(tasks)}, as an attempt ${change}${isCertain ? "" : ", which may be noise"}.${solvedTasks === undefined ? "" : ` Counting only tasks done to full credit: ${after(solvedTasks)}.`}`;
}

function contrastSections(contrast: Contrast, labelOf: (arm: string) => string): Section[] {
  const { arm, against, scope, onExposed, modelsDiffer, payback } = contrast;
  const labels = [arm, against ?? []].flat().map(labelOf);
  const { lines = [], ...main } = comparisonSection(contrast, labels, scope);
  const remarks = [
    ...(modelsDiffer
      ? ["Warning: the arms were served by different model ids, so this may not be the memory's effect."]
      : []),
    ...(payback ? [describePayback(payback)] : []),
  ];
  return [
    { ...main, lines: [...lines, ...remarks] },
    ...(onExposed && scope === "held-out" ? [comparisonSection(onExposed, labels, "exposed")] : []),
  ];
}

function curveSection(curve: NonNullable<Report["curve"]>, against: string | null): Section {
  const top = Math.max(1, ...curve.map(({ mean }) => mean ?? 0));
  const rows = curve.map(({ snapshot, commits, mean, effect }) => [
    ...[snapshot, commits, shown(mean), "█".repeat(Math.round((Math.max(0, mean ?? 0) / top) * BAR_WIDTH))],
    ...(effect ? [...intervalCells(effect), effect.conclusion] : [null, null, null]),
  ]);
  return {
    title: `Learning curve${against ? `, against ${against}` : ""}`,
    rows: [["snapshot", "commits", "mean", "", "difference", "95% interval", "conclusion"], ...rows],
  };
}

function describeAgreement({
  judged,
  agreed,
  passes,
  falsePasses,
  falseFails,
  unverified,
}: Report["agreement"]): string[] {
  if (judged + unverified === 0) return [];
  return [
    `The Verifier agreed with the grader on ${agreed} of ${count(judged, "verdict")}${unverified > 0 ? `, and left ${unverified} unverified` : ""}. False passes: ${falsePasses.length} of ${passes}. False fails: ${falseFails.length} of ${judged - passes}.`,
  ];
}

function describeMemory(
  { label, arm, commit, without, exploration: { runs, usage } }: Report["memories"][number],
  attempts: readonly Attempt[],
  isServedOddly: boolean,
): string[] {
  const ids = [...new Set(attempts.flatMap((one) => (one.arm === arm ? one.servedBy : [])))];
  const cost = usage ? describeUsage(usage) : "an unknown amount, since this workspace lacks their journals";
  return [
    ...(commit && !without
      ? [
          runs.length > 0
            ? `Exploring for ${label} took ${count(runs.length, "run")}: ${cost}.`
            : `No exploration made ${label}.`,
        ]
      : []),
    ...(isServedOddly ? [`${label} was served by ${ids.join(", ") || "no known model"}.`] : []),
  ];
}

function cautionsOn({ attempts, planned, copies }: EvaluateResult): string[] {
  const ended = attempts.filter(({ suspended }) => !suspended).length;
  return [
    ...(ended < planned
      ? [
          `Warning: only ${ended} of ${planned} attempts have ended, and slow ones are the likeliest to be missing. Resume the run before you rely on this.`,
        ]
      : []),
    ...(copies.length > 0
      ? [
          `Warning: the intervals are too narrow, since these have the instruction and environment of another task: ${copies.join(", ")}.`,
        ]
      : []),
  ];
}

export function evaluationSections(result: EvaluateResult): Section[] {
  const { attempts, memories, comparisons, curve, exposures, snapshot, seed } = result;
  const labelOf = (arm: string): string => memories.find((memory) => memory.arm === arm)?.label ?? arm;
  const judged = new Set(attempts.filter(({ scoredBy }) => scoredBy === "verifier").map(({ task }) => task));
  const exposed = exposures.map(({ task, through }) => `${task} (${through.join(", ")})`);
  const isServedOddly = comparisons.some(({ modelsDiffer }) => modelsDiffer);
  const notes = [
    ...(exposed.length > 0 ? [`Exposed, and so not held out: ${exposed.join(", ")}.`] : []),
    ...(judged.size > 0 ? [`Scored by the Verifier, for want of a grader: ${[...judged].join(", ")}.`] : []),
    ...describeAgreement(result.agreement),
    ...memories.flatMap((memory) => describeMemory(memory, attempts, isServedOddly)),
    ...(comparisons.length > 1
      ? [`Each interval stands alone: none is widened for there being ${comparisons.length} comparisons.`]
      : []),
    `Snapshot ${snapshot.name} (${short(snapshot.hash)}), seed ${seed}.`,
    describeRun(result),
  ];
  return [
    attemptsSection(attempts, labelOf),
    { lines: cautionsOn(result) },
    ...comparisons.flatMap((contrast) => contrastSections(contrast, labelOf)),
    ...(curve ? [curveSection(curve, result.against && labelOf(result.against))] : []),
    { lines: notes },
  ];
}
