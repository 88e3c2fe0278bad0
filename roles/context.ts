import type { Model } from "../adapters/models/model.ts";
import type { RunKind } from "../audits/events.ts";
import type { Journal } from "../audits/journal.ts";
import type { Prompts } from "./prompts.ts";

export interface Models {
  actor: Model;
  /** These two default to the Actor's. */
  verifier?: Model;
  curriculum?: Model;
  /** If set, it describes images in words, and no other model is sent one. */
  vision?: Model;
}

/** What every role of one run shares. */
export interface RoleContext {
  /** Starts the id of every conversation. */
  kind: RunKind;
  models: Models;
  prompts: Prompts;
  journal: Journal;
  signal: AbortSignal;
  limits: { maxSteps: number; stepTimeoutMs: number; contextTokens: number };
}
