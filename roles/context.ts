import type { Model } from "../adapters/models/model.ts";
import type { Amount, RunKind, Speaker } from "../audits/events.ts";
import type { Journal } from "../audits/journal.ts";
import type { Past } from "../audits/past.ts";
import type { Prompts } from "./prompts.ts";

export interface Models {
  actor: Model;
  /** These two default to the Actor's. */
  verifier?: Model;
  curriculum?: Model;
  /** If set, it describes images in words, and no other model is sent one. */
  vision?: Model;
  /** Judges trajectories, distils lessons and chooses among tries. It defaults to the Actor's. */
  bank?: Model;
}

export interface Purse {
  /** Journals a call once there is room for its ceiling. Rejects with `BudgetSpent` if there will be none. */
  reserve(speaker: Speaker, turn: number, ceiling: Amount): Promise<void>;
}

export class BudgetSpent extends Error {
  override readonly name = "BudgetSpent";
  /** Enough was kept back for the attempt to end here, be verified and learn. */
  readonly canConclude: boolean;

  constructor(flag: string, canConclude: boolean) {
    super(`The budget ${flag} is spent.`);
    this.canConclude = canConclude;
  }
}

/** What every role of one run shares. */
export interface RoleContext {
  /** Starts the id of every conversation. */
  kind: RunKind;
  models: Models;
  prompts: Prompts;
  journal: Journal;
  past: Past;
  budget: Purse;
  signal: AbortSignal;
  /** Stops the run resumably, for a fault that every conversation would meet. */
  stop(reason: Error): void;
  /** Variables of every sandbox, whose values no model sees. */
  secretVariables: Readonly<Record<string, string>>;
  limits: { maxSteps: number; stepTimeoutMs: number; contextTokens: number };
}

export function windowOf({ limits }: RoleContext, model: Model): number {
  return model.settings?.contextTokens ?? limits.contextTokens;
}

export function describeSecrets({ secretVariables }: RoleContext): string {
  const names = Object.keys(secretVariables).map((name) => `$${name}`);
  if (names.length === 0) return "";
  return `These variables hold secrets: ${names.join(", ")}. Use them by name, and write their values to no file. In output they show as [masked].`;
}
