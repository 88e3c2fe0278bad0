import { randomBytes } from "node:crypto";
import { type Model, ModelError } from "../adapters/models/model.ts";
import type { Recorded, RunKind, RunStatus } from "../audits/events.ts";
import { Journal } from "../audits/journal.ts";
import { Secrets } from "../audits/secrets.ts";
import { Tally, type Usage } from "../audits/tally.ts";
import type { Workspace } from "../audits/workspace.ts";
import { messageOf } from "../errors.ts";
import { packageVersion } from "../installation.ts";
import type { MemoryStore } from "../memory-dir/store.ts";
import type { Models, RoleContext } from "../roles/context.ts";
import { Prompts } from "../roles/prompts.ts";
import type { Backend } from "../sandbox/contract.ts";
import { type Settings, withDefaults } from "./settings.ts";

export interface RunOptions {
  workspace: Workspace;
  backend: Backend;
  models: Models;
  settings?: Partial<Settings>;
  prompts?: Prompts;
  /** Values, such as keys, that no model and no journal may see. */
  secrets?: readonly string[];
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
}

export interface RunResult {
  run: string;
  status: RunStatus;
  sandbox: string;
  usage: Usage;
  error?: string;
}

export interface Undertaking<Details> {
  kind: RunKind;
  /** Recorded with the settings. */
  particulars: object;
  /** Resolves to the error that ended the work early, if one did. */
  perform(run: Run): Promise<string | undefined>;
  /** Called however the work ended. */
  report(run: Run): Promise<Details>;
}

/** Opens a journal, does the work, and ends the journal with the result. */
export async function conduct<Details>(
  options: RunOptions,
  undertaking: Undertaking<Details>,
): Promise<RunResult & Details> {
  const { workspace, backend, prompts = new Prompts() } = options;
  const { kind, particulars } = undertaking;
  const settings = withDefaults(options.settings);
  const memory = await workspace.createMemory();
  const id = newRunId(kind);
  const tally = new Tally();
  const journal = new Journal(workspace.journalOf(id), new Secrets(options.secrets), (event) => {
    tally.add(event);
    options.onEvent?.(event, tally);
  });
  const fatal = new AbortController();
  const cast = Object.entries(options.models).filter((entry): entry is [string, Model] => Boolean(entry[1]));
  const run: Run = {
    ...{ id, kind, workspace, backend, memory, settings, tally, journal, prompts },
    models: Object.fromEntries(
      cast.map(([role, model]) => [role, endingRunOnFatal(model, fatal)]),
    ) as unknown as Models,
    signal: AbortSignal.any([fatal.signal, ...(options.signal ? [options.signal] : [])]),
    limits: {
      maxSteps: settings.maxSteps,
      stepTimeoutMs: settings.stepTimeoutSeconds * 1000,
      contextTokens: settings.contextTokens,
    },
  };
  journal.append({
    type: "run.started",
    ...{ run: id, kind, rsi: packageVersion(), sandbox: backend.name },
    models: Object.fromEntries(cast.map(([role, model]) => [role, model.name])),
    settings: { ...settings, ...particulars },
    prompts: prompts.texts,
  });

  const failure = await undertaking.perform(run).catch(messageOf);
  const isInterrupted = options.signal?.aborted ?? false;
  const error = isInterrupted
    ? undefined
    : fatal.signal.aborted
      ? messageOf(fatal.signal.reason)
      : (failure ?? everyEpisodeFailed(tally));
  const status = isInterrupted ? "interrupted" : error ? "error" : "finished";
  const result = {
    run: id,
    status,
    sandbox: backend.name,
    error,
    ...(await undertaking.report(run)),
    usage: tally.usage,
  } as const;
  journal.append({ type: "run.ended", status, result });
  return result;
}

/** Sorts by time, to the millisecond. */
function newRunId(kind: RunKind): string {
  const [date, time] = new Date()
    .toISOString()
    .replace(/[-:.Z]/g, "")
    .split("T");
  return `${date}-${time}-${kind}-${randomBytes(2).toString("hex")}`;
}

/** A bad key would fail every other call too, so it ends the run and not just one episode. */
function endingRunOnFatal(model: Model, fatal: AbortController): Model {
  return {
    name: model.name,
    isWorkLogTurn: model.isWorkLogTurn?.bind(model),
    async complete(request, signal) {
      try {
        return await model.complete(request, signal);
      } catch (error) {
        if (error instanceof ModelError && error.kind === "fatal") fatal.abort(error);
        throw error;
      }
    },
  };
}

function everyEpisodeFailed({ episodes }: Tally): string | undefined {
  const all = [...episodes.values()];
  const isFruitless = all.length > 0 && all.every(({ error, reward }) => error && reward === null);
  return isFruitless ? `Every episode ended in an error. The first: ${all[0]?.error}` : undefined;
}
