import { groupBy } from "es-toolkit/array";
import type { Arm } from "../journal/events.ts";
import { tokensOf } from "../journal/spending.ts";
import { type Attempt, isFullCredit, rewardNames, type Scored } from "./attempts.ts";
import {
  differenceOn,
  type Effect,
  effectOnTheseTasks,
  type Interval,
  isDecided,
  mean,
  pairedChange,
  pairedEffect,
  type TaskScores,
  tasksNeeded,
  trialsNeeded,
} from "./statistics.ts";
import type { Withholding } from "./withholding.ts";

/** From this mean on, a baseline leaves the memory next to nothing to gain. */
const CEILING = 0.9;

type Figure = (attempt: Attempt) => number | null;

const RATES = {
  fullCredit: ({ score }) => Number(isFullCredit(score)),
  firstPass: ({ firstVerdict }) => (firstVerdict ? Number(firstVerdict === "pass") : null),
} satisfies Record<string, Figure>;

const RESOURCES = {
  steps: ({ steps }) => steps,
  tokens: ({ usage }) => tokensOf(usage),
  costUsd: ({ usage }) => usage.costUsd,
  seconds: ({ seconds }) => seconds,
} satisfies Record<string, Figure>;

export type FigureName = keyof typeof RATES | keyof typeof RESOURCES;

/** Each figure is a mean over tasks, of whole pairs only. It is null if there is none, or if it was not measured. */
export interface ArmSummary extends Record<FigureName | "mean", number | null> {
  /** The attempts that stayed without a score, and those that were tried a second time. */
  errors: number;
  retries: number;
  /** The attempts that were graded although the Verifier ended in an error. */
  verifierErrors: number;
  /** The mean over all its own attempts, paired or not, with each error as a zero. */
  worstMean: number | null;
  servedBy: string[];
}

/** The effect on the tasks that were measured. */
export interface JudgedEffect extends Effect {
  /** Why it is `inconclusive`, whatever its interval. */
  withheld?: Withholding;
  /** With errors: the effect were those attempts scored all against the memory, and all for it. */
  ifErrors?: { against: Effect; for: Effect };
  /** The effect on other tasks like these. A result of release 0.1.0 has none, and is itself this one. */
  general?: Effect;
  /** The baseline passes nearly everything. */
  isAtCeiling?: boolean;
  /** While it is undecided: the trials that would decide it, and the tasks that would decide `general`. */
  needed: { toShow: number; trials?: number; tasks?: number } | null;
}

/** Two arms on one group of tasks. */
export interface Comparison {
  arms: { memory: ArmSummary; baseline: ArmSummary | null };
  effect: JudgedEffect | null;
  /** The paired differences of the other figures. */
  changes: Record<FigureName, Interval> | null;
  /** The graders' named rewards, each over the pairs that have it. */
  rewards: { name: string; memory: number | null; baseline: number | null; change: Interval | null }[];
  /** Each arm's mean score on each task that has a whole pair. */
  byTask: { task: string; memory: number; baseline: number | null }[];
}

/** The attempts of one trial of one task: the memory's, and then the baseline's if there is one. */
type Pair = Attempt[];

function trialsByTask<One extends Scored>(pairs: readonly One[][]): One[][][] {
  return Object.values(groupBy(pairs, ([first]) => `task ${first?.task}`));
}

/** One side's figure for each task, averaged over its trials. NaN stands for one that is unknown. */
function perTask(pairs: readonly Pair[], side: number, figure: Figure): number[] {
  return trialsByTask(pairs).map((trials) => mean(trials.map((pair) => figure(pair[side] as Attempt) ?? Number.NaN)));
}

function scoresOf(pairs: readonly Pair[], figure: Figure, ofBaseline = figure): TaskScores[] {
  return trialsByTask(pairs).map((trials) => ({
    memory: trials.map(([own]) => figure(own as Attempt) ?? Number.NaN),
    baseline: trials.map(([, other]) => ofBaseline(other as Attempt) ?? Number.NaN),
  }));
}

function differencesOf(pairs: readonly Pair[], figure: Figure): number[] {
  return scoresOf(pairs, figure).map(differenceOn);
}

function mapFigures<Value>(
  figures: Record<string, Figure>,
  read: (figure: Figure) => Value,
): Record<FigureName, Value> {
  return Object.fromEntries(Object.entries(figures).map(([name, figure]) => [name, read(figure)])) as Record<
    FigureName,
    Value
  >;
}

function having(pairs: readonly Pair[], figure: Figure): Pair[] {
  return pairs.filter((pair) => pair.every((one) => figure(one) !== null));
}

function meanOrNull(values: readonly number[]): number | null {
  return Number.isNaN(mean(values)) ? null : mean(values);
}

const scoreOf: Figure = ({ score }) => score;

/** The pairs whose attempts have all ended, from the attempts of each arm. */
function pairUp<One extends Scored>(sides: readonly One[][]): One[][] {
  return Object.values(groupBy(sides.flat(), ({ task, trial }) => `${trial} ${task}`)).filter(
    (pair) => pair.length === sides.length,
  );
}

/** The interval of `compareArms`, from scores alone. */
export function effectOfScores(attempts: readonly Scored[], arms: [Arm, Arm], tail: number): Effect {
  const pairs = pairUp(arms.map((arm) => attempts.filter((one) => one.arm === arm && one.score !== null)));
  const scoresAt = (trials: Scored[][], side: number): number[] => trials.map((pair) => pair[side]?.score as number);
  return effectOnTheseTasks(
    trialsByTask(pairs).map((trials) => ({ memory: scoresAt(trials, 0), baseline: scoresAt(trials, 1) })),
    tail,
  );
}

/** An attempt with no score takes the other half of its pair out with it. `tail` is that of the effect's interval. */
export function compareArms(attempts: readonly Attempt[], arm: Arm, against: Arm | null, tail?: number): Comparison {
  const sides = [arm, against ?? []].flat().map((name) => attempts.filter((one) => one.arm === name && !one.suspended));
  const ended = pairUp(sides);
  const whole = having(ended, scoreOf);

  const [memory, baseline = null] = sides.map((own, side): ArmSummary => {
    const average = (figure: Figure, pairs: readonly Pair[] = whole): number | null =>
      meanOrNull(perTask(pairs, side, figure));
    return {
      mean: average(scoreOf),
      worstMean: meanOrNull(
        perTask(
          own.map((one) => [one]),
          0,
          ({ score }) => score ?? 0,
        ),
      ),
      ...mapFigures(RATES, (figure) => average(figure, having(whole, figure))),
      ...mapFigures(RESOURCES, average),
      verifierErrors: own.filter(({ score, error }) => error && score !== null).length,
      errors: own.filter(({ score }) => score === null).length,
      retries: own.filter(({ retriedAfter }) => retriedAfter).length,
      servedBy: [...new Set(own.flatMap(({ servedBy }) => servedBy))].sort(),
    };
  }) as [ArmSummary, ArmSummary?];
  const scores = sides.map((_, side) => perTask(whole, side, scoreOf));
  const byTask = trialsByTask(whole).map((trials, index) => ({
    task: trials[0]?.[0]?.task as string,
    memory: scores[0]?.[index] as number,
    baseline: scores[1]?.[index] ?? null,
  }));
  return {
    arms: { memory, baseline },
    effect: baseline && judge(whole, ended, tail),
    changes: baseline && changesOf(whole, tail),
    rewards: namedRewards(whole, baseline !== null),
    byTask,
  };
}

function namedRewards(whole: readonly Pair[], hasBaseline: boolean): Comparison["rewards"] {
  return rewardNames(whole.flat()).map((name) => {
    const figure: Figure = ({ rewards }) => rewards?.[name] ?? null;
    const pairs = having(whole, figure);
    const [memory = null, baseline = null] = (hasBaseline ? [0, 1] : [0]).map((side) =>
      meanOrNull(perTask(pairs, side, figure)),
    );
    const largest = pairs.flat().reduce((most, one) => Math.max(most, Math.abs(figure(one) ?? 0)), 1);
    return { name, memory, baseline, change: hasBaseline ? pairedChange(differencesOf(pairs, figure), largest) : null };
  });
}

function changesOf(whole: readonly Pair[], tail: number | undefined): Record<FigureName, Interval> {
  function ofRate(figure: Figure): Interval {
    const { difference, low, high } = effectOnTheseTasks(scoresOf(having(whole, figure), figure), tail);
    return { difference, low, high };
  }
  function ofResource(figure: Figure): Interval {
    const largest = whole.flat().reduce((most, one) => Math.max(most, figure(one) ?? Number.NaN), 0);
    return pairedChange(Number.isNaN(largest) ? [] : differencesOf(whole, figure), largest);
  }
  return { ...mapFigures(RATES, ofRate), ...mapFigures(RESOURCES, ofResource) };
}

/** A conclusion stands only if no scoring of the attempts that ended in an error would overturn it. */
function judge(whole: readonly Pair[], ended: readonly Pair[], tail: number | undefined): JudgedEffect {
  const scores = scoresOf(whole, scoreOf);
  const errorsAs = (memory: number, baseline: number): TaskScores[] =>
    scoresOf(
      ended,
      ({ score }) => score ?? memory,
      ({ score }) => score ?? baseline,
    );
  function judgeBy(
    estimate: (tasks: TaskScores[]) => Effect,
  ): Pick<JudgedEffect, keyof Effect | "ifErrors" | "withheld"> {
    const effect = estimate(scores);
    if (ended.length === whole.length) return effect;
    const ifErrors = { against: estimate(errorsAs(0, 1)), for: estimate(errorsAs(1, 0)) };
    const worst = { helps: ifErrors.against, hurts: ifErrors.for, inconclusive: effect }[effect.conclusion];
    return worst.conclusion === effect.conclusion
      ? { ...effect, ifErrors }
      : { ...effect, ifErrors, conclusion: "inconclusive", withheld: "errors" };
  }

  const effect = judgeBy((tasks) => effectOnTheseTasks(tasks, tail));
  const isAtCeiling = mean(scores.map(({ baseline }) => mean(baseline))) >= CEILING - 1e-9;
  const isOpen = scores.length > 0 && !isDecided(effect) && !isAtCeiling;
  return {
    ...effect,
    general: judgeBy((tasks) => pairedEffect(tasks.map(differenceOn))),
    isAtCeiling,
    needed: isOpen ? { ...tasksNeeded(scores.map(differenceOn)), ...trialsNeeded(scores) } : null,
  };
}

/** The same figures, from which nothing is concluded. */
export function withhold<One extends Comparison>(comparison: One, withheld: Withholding): One {
  const { effect } = comparison;
  const general = effect?.general && { ...effect.general, conclusion: "inconclusive" as const };
  return {
    ...comparison,
    effect: effect && { ...effect, conclusion: "inconclusive", withheld, general, needed: null },
  };
}

/** Whether the memory hurts, or only errors keep that from showing. */
export function mayHurt(effect: JudgedEffect | null): boolean {
  return (effect?.high ?? 0) < 0 || effect?.ifErrors?.against.conclusion === "hurts";
}
