import type { EmbedderChoice } from "../adapters/models/embedders.ts";
import type { Recorded, RunStart, RunStatus } from "../audits/events.ts";
import type { Spending } from "../audits/spending.ts";
import type { Tally } from "../audits/tally.ts";
import type { Workspace } from "../audits/workspace.ts";
import { messageOf } from "../errors.ts";
import type { MemoryStore } from "../memory-dir/store.ts";
import type { BankMethod } from "../roles/bank/pipeline.ts";
import type { Models, RoleContext } from "../roles/context.ts";
import type { Prompts } from "../roles/prompts.ts";
import type { Backend } from "../sandbox/contract.ts";
import type { Variables } from "../sandbox/variables.ts";
import type { Budget } from "./budget.ts";
import type { Health } from "./health.ts";
import type { RunBank } from "./run-bank.ts";
import type { Settings } from "./settings.ts";

export interface RunOptions extends Pick<BankMethod, "judge" | "distiller"> {
  /** Ranks the lessons: see `openEmbedder`. Without it, `auto`. */
  embedder?: EmbedderChoice;
  workspace: Workspace;
  backend: Backend;
  models: Models;
  settings?: Partial<Settings>;
  prompts?: Prompts;
  /** Values, such as keys, that no model and no journal may see. */
  secrets?: readonly string[];
  /** Set in every sandbox, and masked like `secrets`. */
  secretVariables?: Readonly<Record<string, string>>;
  /** The host's variables that a task gets if it asks for them. They are masked too. */
  hostVariables?: Variables;
  /** Puts a remote service back before each attempt. Attempts then run one at a time, and a rejection stops the run. */
  reset?(signal: AbortSignal): Promise<void>;
  /** The id of a run to go on with. The other options must be those that it began with, budgets aside. */
  resume?: string;
  /** Kept in the journal, for whoever is to put those options together again. */
  invocation?: object;
  /** Ends the run as `interrupted`, once its sandboxes are gone. */
  signal?: AbortSignal;
  /** Hears each event once it is in the journal, with the state of the run so far. */
  onEvent?(event: Recorded, tally: Tally): void;
}

/** What the parts of one run share. */
export interface Run extends RoleContext {
  id: string;
  workspace: Workspace;
  backend: Backend;
  memory: MemoryStore;
  settings: Settings;
  tally: Tally;
  budget: Budget;
  health: Health;
  bank: RunBank;
  hostVariables: Variables;
  reset(): Promise<void>;
  /** Clean-ups that only the end of the run waits for. They never reject. */
  cleanups: Promise<unknown>[];
}

export interface RunResult {
  run: string;
  /** A run of any status but `finished` can be resumed. */
  status: RunStatus;
  sandbox: string;
  /** Each role's model, and all that shaped the run. A result of release 0.1.0 has neither. */
  models?: RunStart["models"];
  settings?: RunStart["settings"];
  usage: Spending["total"];
  /** How lessons were found, if any were looked for. */
  bank?: Tally["bank"];
  error?: string;
  /** With the status `budget`: the flag of the one that was spent. */
  budget?: string;
}

/** A leftover is worth a warning, but not the loss of a result. */
export async function release({ journal, signal }: Run, resource: AsyncDisposable | undefined): Promise<void> {
  try {
    await resource?.[Symbol.asyncDispose]();
  } catch (error) {
    if (!signal.aborted)
      journal.append({ type: "run.warned", message: `Something is left for \`rsi clean\`: ${messageOf(error)}` });
  }
}
