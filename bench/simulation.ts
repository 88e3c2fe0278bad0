import { type Effect, mean, pairedEffect } from "../audits/statistics.ts";
import { range } from "./figures.ts";

export const RUNS = 2000;

export interface Design {
  tasks: number;
  trials: number;
  /** A reward is the share of this many checks that pass, so 1 makes it binary. */
  checks: number;
}

export const DESIGNS: readonly Design[] = [5, 12, 50].flatMap((tasks) =>
  [1, 3].flatMap((trials) => [1, 4].map((checks) => ({ tasks, trials, checks }))),
);

/** Uniform in [0, 1), from a 32-bit linear congruential generator. */
export function seededRandom(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b9);
  return () => {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Simulated evaluations. Tasks differ in how hard they are, half of that in the same way for both arms. */
export function simulate({ tasks, trials, checks }: Design, baseline: number, memory: number): Effect[] {
  const random = seededRandom(Math.round(1e6 * baseline + 1e3 * memory) + 7 * tasks + trials + 3 * checks);
  function score(armMean: number, shared: number): number {
    const chance = armMean + Math.min(armMean, 1 - armMean) * (shared + random() - 1);
    return mean(range(trials * checks).map(() => Number(random() < chance)));
  }
  function difference(): number {
    const shared = random();
    return score(memory, shared) - score(baseline, shared);
  }
  return range(RUNS).map(() => pairedEffect(range(tasks).map(difference)));
}

function share(effects: readonly Effect[], holds: (effect: Effect) => boolean): number {
  return effects.filter(holds).length / effects.length;
}

/** The highest rate of `helps` or `hurts` with no true effect, over these arm means. */
export function falseAlarms(design: Design, means: readonly number[]): number {
  return Math.max(
    ...means.map((both) => share(simulate(design, both, both), ({ conclusion }) => conclusion !== "inconclusive")),
  );
}

/** The lowest rate at which the interval holds the true difference, over all pairs of these arm means. */
export function coverage(design: Design, means: readonly number[]): number {
  const pairs = means.flatMap((baseline, index) => means.slice(index).map((memory) => [baseline, memory] as const));
  const rates = pairs.map(([baseline, memory]) =>
    share(
      simulate(design, baseline, memory),
      ({ low, high }) => (low as number) <= memory - baseline && memory - baseline <= (high as number),
    ),
  );
  return Math.min(...rates);
}

/** How often a gain from 0.4 to 0.7 is found. */
export function power(design: Design): number {
  return share(simulate(design, 0.4, 0.7), ({ conclusion }) => conclusion === "helps");
}
