import type { Model } from "../../adapters/models/model.ts";
import { outputLimitOf } from "../../adapters/models/model.ts";
import { maxCostUsd } from "../../adapters/models/prices.ts";
import { MIN_LEARNING_STEPS } from "../../roles/actor.ts";
import { MIN_PLANNING_STEPS } from "../../roles/curriculum/curriculum.ts";
import { REVIEW_TRIES } from "../../roles/loop/ask-once.ts";
import { CONCLUDING_STEPS, MIN_VERIFIER_STEPS } from "../../roles/verifier.ts";
import type { RunPlan } from "./run-plan.ts";
import { parseScale } from "./scale.ts";
import type { Settings } from "./settings.ts";

export interface RunBounds {
  /** The roles' steps, were each to use all that it may. Work logs and descriptions of images come on top. */
  steps: number;
  /** The rest is what the run cannot exceed: the tightest of its budgets, in each unit. */
  calls: number;
  tokens: number;
  /** Null if a price is unknown. */
  costUsd: number | null;
  minutes: number;
}

export async function boundsOfRun(
  { kind, size, does }: Pick<RunPlan, "kind" | "size" | "does">,
  settings: Settings,
  models: readonly Pick<Model, "name" | "settings">[],
): Promise<RunBounds> {
  const { episodes, plans = 0, checks = 0 } = size;
  const { verifies: isVerified, learns: isLearning } = does;
  const { memory, repairs } = settings;
  const { tries, rechecks } = parseScale(settings.scale);
  const { maxSteps, evidenceRounds, maxCalls, maxTokens, maxCostUsd: maxCost, maxMinutes: minutes } = settings;
  if (models.length === 0) return { steps: 0, calls: 0, tokens: 0, costUsd: 0, minutes };
  const round = maxSteps + (isVerified ? Math.max(MIN_VERIFIER_STEPS, maxSteps) + CONCLUDING_STEPS : 0);
  // Distil, reconcile and mend, and in a deep exploration diagnose.
  const stages = (isLearning && memory !== "bank" ? 3 : 0) + Number(kind === "deep");
  // A judgement of each try and the lessons, and the choice among tries.
  const questions = (isLearning && memory !== "notes" ? tries + 1 : 0) + Number(tries > 1);
  const learning = stages * Math.max(MIN_LEARNING_STEPS, maxSteps) + questions * REVIEW_TRIES;
  const attempt = (1 + (isVerified ? repairs + evidenceRounds : 0)) * round + rechecks * maxSteps;
  const steps =
    (episodes * tries + checks) * attempt + episodes * learning + plans * Math.max(MIN_PLANNING_STEPS, maxSteps);
  const windows = models.map((model) => model.settings?.contextTokens ?? settings.contextTokens);
  const tokens = Math.min(maxTokens, maxCalls * Math.max(...windows));
  const costs = await Promise.all(
    models.map((model, index) => maxCostUsd(model, windows[index] ?? 0, outputLimitOf(model, windows[index] ?? 0))),
  );
  const costUsd = costs.includes(null) ? null : Math.min(maxCost, maxCalls * Math.max(...(costs as number[])));
  return { steps, calls: maxCalls, tokens, costUsd, minutes };
}
