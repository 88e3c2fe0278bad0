import { count, oneLine, short } from "../../primitives/text.ts";
import { describeArms, describeTradeOff } from "./arm-wording.ts";
import type { Attempt } from "./attempts.ts";
import type { Comparison, FigureName } from "./comparison.ts";
import type { Contrast, Report } from "./report.ts";
import {
  describeEffect,
  describeErrors,
  describeNotes,
  describePayback,
  dollars,
  type Format,
  intervalCells,
  percent,
  type Setup,
  score,
  whole,
} from "./wording.ts";

export type Cell = string | number | null | undefined;

/** A part of a report, in plain text that no medium may interpret. A table's first row is its heading. */
export interface Section {
  title?: string;
  rows?: Cell[][];
  lines?: string[];
  /** The figures behind its table, for a medium that can draw them. */
  plotted?: { comparison: Comparison; labels: string[] } | { curve: NonNullable<Report["curve"]> };
}

/** An evaluation's result, as far as its report tells of it. */
export type Reported = Report & Setup & { snapshot: { name: string; hash: string }; seed: number };

const BAR_WIDTH = 20;
const NONE_SOLVED = "Neither arm solved anything. Read some transcripts and the instructions before you add trials.";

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

export function attemptsSection(attempts: readonly Attempt[], labelOf = (arm: string): string => arm): Section {
  const rows = attempts.map((attempt) => {
    const { task, arm, trial, verdict, firstVerdict, reward, steps, ending, error } = attempt;
    const remarks = [
      ending !== "done" && ending,
      ...Object.entries(attempt.rewards ?? {}).map(([name, value]) => `${name} ${value}`),
      attempt.damage && "broken by the Actor",
      attempt.failedCheck && "a check failed",
      attempt.lessons?.length && count(attempt.lessons.length, "lesson"),
      attempt.scaling?.tries &&
        `try ${attempt.scaling.tries.indexOf(attempt.scaling.chosen ?? "") + 1} of ${attempt.scaling.tries.length}`,
      attempt.retriedAfter && "retried",
      error && "error",
      attempt.suspended && "suspended",
    ];
    return [task, labelOf(arm), trial, firstVerdict, verdict, reward, steps, remarks.filter(Boolean).join(", ")];
  });
  return {
    rows: [["task", "arm", "trial", "first verdict", "verdict", "reward", "steps", ""], ...rows],
    lines: [
      ...describeErrors(attempts),
      ...attempts.flatMap(({ id, damage }) => (damage ? oneLine(`Lowest score for ${id}: ${damage}`, 600) : [])),
    ],
  };
}

function comparisonSection(comparison: Comparison, labels: string[], group: string): Section {
  const { arms, effect, changes, byTask, rewards = [] } = comparison;
  const sides = [arms.memory, arms.baseline ?? []].flat();
  const none = effect ? ["", ""] : [];
  return {
    title: `${labels.join(" against ")}, on ${count(byTask.length, `${group} task`)}`,
    rows: [
      ["", ...labels, ...(effect ? ["difference", "95% interval"] : [])],
      ["mean score", ...sides.map(({ mean }) => shown(mean)), ...(effect ? intervalCells(effect) : [])],
      ...rewards.map(({ name, memory, baseline, change }) => [
        `reward ${name}`,
        shown(memory),
        ...(change ? [shown(baseline), ...intervalCells(change)] : []),
      ]),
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
    lines: [
      ...(effect ? describeEffect(effect) : []),
      ...(effect && sides.every(({ mean }) => mean === 0) ? [NONE_SOLVED] : []),
    ],
    plotted: { comparison, labels },
  };
}

function contrastSections(result: Reported, contrast: Contrast, labelOf: (arm: string) => string): Section[] {
  const { arm, against, scope, onExposed, payback } = contrast;
  const labels = [arm, against ?? []].flat().map(labelOf);
  const { lines = [], ...main } = comparisonSection(contrast, labels, scope);
  return [
    {
      ...main,
      lines: [...lines, ...describeTradeOff(result, contrast), ...(payback ? [describePayback(payback)] : [])],
    },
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
    plotted: { curve },
  };
}

/** What people call an arm. */
export function armLabel({ memories }: Report, arm: string): string {
  return memories.find((memory) => memory.arm === arm)?.label ?? arm;
}

/** The one report that the terminal, report.md and the review page all show. */
export function reportSections(result: Reported): Record<"attempts" | "cautions", Section> & { figures: Section[] } {
  const { attempts, memories, comparisons, curve, snapshot, seed } = result;
  const labelOf = (arm: string): string => armLabel(result, arm);
  const { cautions, notes } = describeNotes(result);
  const identity = `${memories[0]?.name ? "Memory" : "Snapshot"} ${snapshot.name} (${short(snapshot.hash)}), seed ${seed}.`;
  return {
    attempts: attemptsSection(attempts, labelOf),
    cautions: { lines: cautions },
    figures: [
      describeArms(result) ?? {},
      ...comparisons.flatMap((contrast) => contrastSections(result, contrast, labelOf)),
      ...(curve ? [curveSection(curve, result.against && labelOf(result.against))] : []),
      { lines: [...notes, identity] },
    ],
  };
}
