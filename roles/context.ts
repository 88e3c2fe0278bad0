import type { Model } from "../adapters/models/model.ts";
import type { Amount, ConversationRef, RunKind, ServedBy } from "../audits/journal/events.ts";
import type { Journal } from "../audits/journal/journal.ts";
import type { ResumeState } from "../audits/journal/resume-state.ts";
import type { CallEnd } from "../audits/journal/spending.ts";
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

/** The room that one call holds in the budgets. */
export interface Reservation {
  /** Charges what the call took. Without an end, as after an interruption, it stays charged at its ceiling. */
  settle(end?: CallEnd): void;
}

export interface CallBudget {
  /** Resolves once there is room for the call's ceiling. Rejects with `BudgetSpent` if there will be none. */
  reserve(caller: ConversationRef, ceiling: Amount): Promise<Reservation>;
}

/** A role's model answered, and never gave the verdict, the plan or the finding that it was asked for. */
export class RoleError extends Error {
  override readonly name = "RoleError";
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

/** What the roles of one episode, or a Curriculum, work with. */
export interface RoleContext {
  /** Starts the id of every conversation. */
  kind: RunKind;
  models: Models;
  prompts: Prompts;
  journal: Journal;
  resumed: ResumeState;
  budget: CallBudget;
  signal: AbortSignal;
  /** Stops the run resumably, for a fault that every conversation would meet. */
  stop(reason: Error): void;
  /** Variables of every sandbox, whose values no model sees. */
  secretVariables: Readonly<Record<string, string>>;
  /** Each call of an episode adds to this. */
  servedBy?: ServedBy;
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
