import { UserError } from "../../primitives/errors.ts";

export type Rewards = Record<string, number>;

/** How a grader's rewards become a score from 0 to 1. */
export interface Scoring {
  /** Which of several named rewards counts. */
  reward?: string;
  /** The graders' lowest and highest reward, as `MIN:MAX`. Without it, `0:1`. */
  rewardRange?: string;
}

/** A sum of fractions may pass an end of the range by a rounding error. */
const TOLERANCE = 1e-9;

export function parseRewardRange(range = "0:1"): { min: number; max: number } {
  const [, min, max] = (/^\s*(-?\d*\.?\d+)\s*:\s*(-?\d*\.?\d+)\s*$/.exec(range) ?? []).map(Number);
  if (min !== undefined && max !== undefined && min < max && Number.isFinite(max - min)) return { min, max };
  throw new UserError(`"${range}" is not a range of rewards.`, {
    fix: "Give --reward-range the lowest and the highest reward, such as 0:100.",
  });
}

/** Named rewards are never averaged. Undefined if the user has to say which one counts. */
export function chooseReward(rewards: Rewards, { reward: asked }: Scoring): number | undefined {
  const names = Object.keys(rewards);
  // A grader that writes a bare number has no name to ask for.
  if (asked !== undefined && `${names}` !== "reward") return names.includes(asked) ? rewards[asked] : undefined;
  return names.length === 1 ? Object.values(rewards)[0] : rewards.reward;
}

/** Null for a reward outside the declared range. */
export function scoreOfReward(reward: number | null | undefined, { rewardRange }: Scoring): number | null {
  const { min, max } = parseRewardRange(rewardRange);
  const score = ((reward ?? Number.NaN) - min) / (max - min);
  if (Math.abs(score - 1) <= TOLERANCE) return 1;
  return score >= -TOLERANCE && score < 1 ? Math.max(0, score) : null;
}

/** Throws `UserError`, with the flag that settles it, if these rewards give no score. */
export function requireScore(task: string, rewards: Rewards, scoring: Scoring): void {
  const reward = chooseReward(rewards, scoring);
  if (reward === undefined) {
    const names = Object.keys(rewards).join(", ");
    const lack = scoring.reward ? `none is named ${scoring.reward}` : "none is named reward";
    throw new UserError(`The grader of ${task} gave the rewards ${names}, and ${lack}.`, {
      fix: "Say which one counts with --reward NAME.",
    });
  }
  if (scoreOfReward(reward, scoring) !== null) return;
  const { min, max } = parseRewardRange(scoring.rewardRange);
  throw new UserError(`The grader of ${task} gave the reward ${reward}, which is not from ${min} to ${max}.`, {
    fix: "Declare the graders' scale with --reward-range MIN:MAX, such as 0:100.",
  });
}
