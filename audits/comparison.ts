import type { Arm, Ending, Verdict } from "./events.ts";
import type { Usage } from "./spending.ts";
import { type Effect, mean, pairedEffect } from "./statistics.ts";
import type { Tally } from "./tally.ts";

export interface Attempt {
  id: string;
  task: string;
  arm: Arm;
  trial: number;
  verdict: Verdict | null;
  firstVerdict: Verdict | null;
  reward: number | null;
  /** The reward or, for a task with no grader, 1 for a `pass` and otherwise 0. Null after an error. */
  score: number | null;
  scoredBy: "grader" | "verifier";
  steps: number;
  ending: Ending | null;
  gradedInPlace: boolean;
  error?: string;
  /** The run stopped before this attempt ended. */
  suspended?: boolean;
  usage: Usage;
  /** The error of the try that this one replaced. */
  retriedAfter?: string;
}

/** The attempts that count: a retry stands in for the try that ended in an error. */
export function attemptsOf(tally: Tally, isGraded: (task: string) => boolean): Attempt[] {
  const attempts = new Map<string, Attempt>();
  for (const episode of tally.episodes.values()) {
    const {
      id,
      task,
      arm = "memory",
      trial = 1,
      verdict,
      firstVerdict,
      reward,
      ending,
      error,
      retries,
      suspended,
    } = episode;
    const judged = verdict === null || error || suspended ? null : Number(verdict === "pass");
    attempts.set(retries ?? id, {
      ...{ id, task, arm, trial, verdict, firstVerdict, reward, ending, error, suspended },
      usage: tally.spending.of(id),
      score: isGraded(task) ? reward : judged,
      scoredBy: isGraded(task) ? "grader" : "verifier",
      steps: episode.actorSteps,
      gradedInPlace: episode.gradedInPlace ?? false,
      retriedAfter: retries && tally.episodes.get(retries)?.error,
    });
  }
  return [...attempts.values()];
}

export interface ArmSummary {
  /** The mean over tasks, of whole pairs only. Null if there is none. */
  mean: number | null;
  errors: number;
}

export interface Comparison {
  arms: { memory: ArmSummary; baseline: ArmSummary | null };
  effect: Effect | null;
}

/** The task is the unit. An attempt with no score takes the other half of its pair out with it. */
export function compareArms(attempts: readonly Attempt[], hasBaseline: boolean): Comparison {
  const pairOf = ({ task, trial }: Attempt): string => `${trial} ${task}`;
  const scored = attempts.filter(({ score }) => score !== null);
  const sizes = new Map<string, number>();
  for (const attempt of scored) sizes.set(pairOf(attempt), (sizes.get(pairOf(attempt)) ?? 0) + 1);
  const counted = scored.filter((attempt) => sizes.get(pairOf(attempt)) === (hasBaseline ? 2 : 1));
  const tasks = [...new Set(counted.map(({ task }) => task))];
  const meansOf = (arm: Arm): number[] =>
    tasks.map((task) =>
      mean(counted.filter((one) => one.task === task && one.arm === arm).map(({ score }) => score ?? 0)),
    );
  const summary = (arm: Arm): ArmSummary => ({
    mean: tasks.length > 0 ? mean(meansOf(arm)) : null,
    errors: attempts.filter((one) => one.arm === arm && one.score === null && !one.suspended).length,
  });
  if (!hasBaseline) return { arms: { memory: summary("memory"), baseline: null }, effect: null };

  const baseline = meansOf("baseline");
  const differences = meansOf("memory").map((value, index) => value - (baseline[index] ?? 0));
  const scores = [0, 1, ...counted.map(({ score }) => score ?? 0)];
  return {
    arms: { memory: summary("memory"), baseline: summary("baseline") },
    effect: pairedEffect(differences, Math.max(...scores) - Math.min(...scores)),
  };
}
