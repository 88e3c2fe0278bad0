import { isMetered } from "../adapters/models/model.ts";
import type { Scoring } from "../audits/rewards.ts";
import type { View } from "../sandbox/contract.ts";
import type { BankSettings } from "./bank/settings.ts";
import { BANK_DEFAULTS } from "./bank/settings.ts";

/** What shapes every kind of run. */
export interface Settings extends BankSettings, Scoring {
  /** Which parts of the memory are given to the Actor, and learned. Each kind of run has its own default. */
  memory?: "notes" | "bank" | "both";
  /** Outside practice, gives a task the lessons that came from itself too. */
  sameTask?: boolean;
  /** Episodes at once. */
  concurrency: number;
  /** Replies of the Actor in one attempt. */
  maxSteps: number;
  stepTimeoutSeconds: number;
  /** The window of the models, which decides when a work log is written. */
  contextTokens: number;
  /** How often `unverified` may send the Actor back for evidence. */
  evidenceRounds: number;
  /** Without it, `rollback`, or `live` where there is a service or a network to reach. */
  verifierView?: View;
  /** Gives every sandbox the network, whatever its task says. */
  network: boolean;
  /** Gives every grader the network, or with false none. Without it, each task decides. */
  graderNetwork?: boolean;
  memoryBudgetKb: number;
  onLeak: "report" | "refuse";
  /** The budgets of the whole run, over all its resumes. A given cost needs every price to be known. */
  maxCostUsd: number;
  maxTokens: number;
  maxCalls: number;
  maxMinutes: number;
}

export const DEFAULTS = {
  ...BANK_DEFAULTS,
  concurrency: 4,
  maxSteps: 50,
  stepTimeoutSeconds: 120,
  contextTokens: 128_000,
  evidenceRounds: 1,
  network: false,
  memoryBudgetKb: 8192,
  onLeak: "report",
  maxCostUsd: 25,
  maxTokens: 100_000_000,
  maxCalls: 20_000,
  maxMinutes: 720,
  projects: 8,
  cycles: 4,
  afterPass: "review",
  trials: 1,
  repairs: 0,
  seed: 1,
  repeats: 3,
  gateSample: 4,
} as const;

export function withDefaults(given: Partial<Settings> = {}, modelNames: readonly string[] = []): Settings {
  const { projects, cycles, afterPass, trials, repairs, seed, repeats, gateSample, ...shared } = DEFAULTS;
  // A person's replies take their time, and neither they nor a recording are measured in tokens.
  const isUnmetered = !modelNames.some(isMetered);
  const unlimited = isUnmetered && { maxTokens: Number.MAX_SAFE_INTEGER, maxMinutes: Number.MAX_SAFE_INTEGER };
  return {
    ...shared,
    ...unlimited,
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  };
}
