import { sumBy } from "es-toolkit/math";
import type { Arm } from "../journal/events.ts";
import { sumOf } from "../journal/spending.ts";
import { type Attempt, isFullCredit } from "./attempts.ts";

/** One arm by itself: each figure is over all its attempts that have a score, paired or not. */
export interface ArmTally {
  arm: Arm;
  attempts: number;
  mean: number | null;
  /** What an attempt cost, the Verifier included, and what was spent for each one with full credit. */
  costUsd: number | null;
  costPerSolvedUsd: number | null;
  /** The attempts in which the model was told of the notes, in which it saw some, and in which that is not known. */
  offered: number;
  opened: number;
  unobserved: number;
  /** The mean scores of the attempts that opened notes, and of those that did not. */
  meanIfOpened: number | null;
  meanIfUnopened: number | null;
}

function meanScore(attempts: readonly Attempt[]): number | null {
  return attempts.length > 0 ? sumBy(attempts, ({ score }) => score ?? 0) / attempts.length : null;
}

export function tallyArm(arm: Arm, all: readonly Attempt[]): ArmTally {
  const own = all.filter((one) => one.arm === arm && one.score !== null && !one.suspended);
  const opening = (opened: boolean | null): Attempt[] => own.filter(({ uptake }) => uptake?.opened === opened);
  const { costUsd } = sumOf(own.map(({ usage }) => usage));
  const costFor = (amount: number): number | null => (costUsd !== null && amount > 0 ? costUsd / amount : null);
  return {
    arm,
    attempts: own.length,
    mean: meanScore(own),
    costUsd: costFor(own.length),
    costPerSolvedUsd: costFor(own.filter(({ score }) => isFullCredit(score)).length),
    offered: own.filter(({ uptake }) => uptake?.offered).length,
    opened: opening(true).length,
    unobserved: opening(null).length,
    meanIfOpened: meanScore(opening(true)),
    meanIfUnopened: meanScore(opening(false)),
  };
}
