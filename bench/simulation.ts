import {
  differenceOn,
  type Effect,
  effectOnTheseTasks,
  isDecided,
  mean,
  pairedEffect,
  sequentialTail,
  type TaskScores,
} from "../audits/evaluation/statistics.ts";
import { range } from "./figures.ts";

export const RUNS = 2000;

export interface Design {
  tasks: number;
  trials: number;
  /** A reward is the share of this many checks that pass, so 1 makes it binary. */
  checks: number;
}

export const DESIGNS: readonly Design[] = [5, 12, 50].flatMap((tasks) =>
  [1, 3, 10].flatMap((trials) => [1, 4].map((checks) => ({ tasks, trials, checks }))),
);

/** Uniform in [0, 1), from a 32-bit linear congruential generator. */
export function seededRandom(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b9);
  return () => {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    return (state >>> 0) / 2 ** 32;
  };
}

/** The arms' mean chances. Without `memory`, the memory changes no task's chance. */
export interface Truth {
  baseline: number;
  memory?: number;
}

export interface Simulated {
  headline: Effect;
  general: Effect;
  /** The true effect on the tasks that were drawn. */
  truth: number;
  trials: number;
}

/**
 * Simulated evaluations. Tasks differ in how hard they are, half of that in the same way for both arms.
 * With `untilClear`, trials are added as `--until-clear` does, up to those of the design.
 */
export function simulate(
  { tasks, trials, checks }: Design,
  { baseline, memory }: Truth,
  { untilClear = false, runs = RUNS } = {},
): Simulated[] {
  const random = seededRandom(Math.round(1e6 * baseline + 1e3 * (memory ?? 0)) + 7 * tasks + trials + 3 * checks);
  const score = (chance: number): number => mean(range(checks).map(() => Number(random() < chance)));
  function drawTask(): { memory: number; baseline: number } {
    const shared = random();
    const chance = (armMean: number): number => armMean + Math.min(armMean, 1 - armMean) * (shared + random() - 1);
    const without = chance(baseline);
    return { memory: memory === undefined ? without : chance(memory), baseline: without };
  }
  return range(runs).map(() => {
    const chances = range(tasks).map(drawTask);
    const all = chances.map((task) => ({
      memory: range(trials).map(() => score(task.memory)),
      baseline: range(trials).map(() => score(task.baseline)),
    }));
    const first = (made: number): TaskScores[] =>
      all.map((task) => ({ memory: task.memory.slice(0, made), baseline: task.baseline.slice(0, made) }));
    const headlineAt = (made: number): Effect =>
      effectOnTheseTasks(first(made), untilClear ? sequentialTail(made) : undefined);
    let made = untilClear ? 1 : trials;
    while (made < trials && !isDecided(headlineAt(made))) made++;
    return {
      headline: headlineAt(made),
      general: pairedEffect(first(made).map(differenceOn)),
      truth: mean(chances.map((task) => task.memory - task.baseline)),
      trials: made,
    };
  });
}

export function share(runs: readonly Simulated[], holds: (run: Simulated) => boolean): number {
  return runs.filter(holds).length / runs.length;
}

export const concludes = ({ headline }: Simulated): boolean => headline.conclusion !== "inconclusive";
export const helps = ({ headline }: Simulated): boolean => headline.conclusion === "helps";
export const holds = ({ low, high }: Effect, truth: number): boolean =>
  (low as number) <= truth && truth <= (high as number);

/** The highest rate of `helps` or `hurts` for a memory that changes nothing, over these means of the baseline. */
export function falseAlarms(design: Design, means: readonly number[]): number {
  return Math.max(...means.map((baseline) => share(simulate(design, { baseline }), concludes)));
}

/** The lowest rates at which each of the two intervals holds its true effect, over all pairs of these arm means. */
export function coverage(design: Design, means: readonly number[]): { headline: number; general: number } {
  const rates = means.flatMap((baseline, index) =>
    means.slice(index).map((memory) => {
      const runs = simulate(design, { baseline, memory });
      return {
        headline: share(runs, ({ headline, truth }) => holds(headline, truth)),
        general: share(runs, ({ general }) => holds(general, memory - baseline)),
      };
    }),
  );
  return {
    headline: Math.min(...rates.map(({ headline }) => headline)),
    general: Math.min(...rates.map(({ general }) => general)),
  };
}
