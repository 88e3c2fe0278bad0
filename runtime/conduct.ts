import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { openEmbedder } from "../adapters/models/embedders.ts";
import { type Model, ModelError } from "../adapters/models/model.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { RunKind, RunStart } from "../audits/events.ts";
import { Journal, readJournal } from "../audits/journal.ts";
import { claim } from "../audits/locks.ts";
import { Past } from "../audits/past.ts";
import { parseRewardRange, requireScore } from "../audits/rewards.ts";
import { Secrets } from "../audits/secrets.ts";
import { Tally } from "../audits/tally.ts";
import { messageOf, UserError } from "../errors.ts";
import { packageVersion } from "../installation.ts";
import { requireNamespace } from "../memory-dir/bank/lesson.ts";
import type { Models } from "../roles/context.ts";
import { Prompts } from "../roles/prompts.ts";
import type { Backend } from "../sandbox/contract.ts";
import { Budget } from "./budget.ts";
import { wantsNetwork } from "./grading.ts";
import { Health } from "./health.ts";
import type { Uses } from "./prerequisites.ts";
import {
  concurrencyOn,
  requireGraderNetworkChoice,
  requireHostFor,
  requireMaskable,
  requirePrices,
  requireView,
} from "./prerequisites.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { RunBank } from "./run-bank.ts";
import type { Settings } from "./settings.ts";
import { withDefaults } from "./settings.ts";

export interface Undertaking<Details> extends Uses {
  kind: RunKind;
  tasks: readonly Task[];
  exposes?: RunStart["exposes"];
  /** The default of the setting. */
  memory: NonNullable<Settings["memory"]>;
  learns?: boolean;
  /** The parallel tries of each attempt. */
  tries?: number;
  /** Recorded with the settings. */
  particulars: object;
  /** Resolves to the error that ended the work early, if one did. */
  perform(run: Run): Promise<string | undefined>;
  /** Called however the work ended. */
  report(run: Run): Promise<Details>;
}

/** Opens a journal or takes one up, does the work, and ends the journal with the result. */
export async function conduct<Details>(
  options: RunOptions,
  undertaking: Undertaking<Details>,
): Promise<RunResult & Details> {
  const { workspace, backend, resume, invocation, secretVariables = {}, hostVariables = {} } = options;
  requireMaskable(secretVariables);
  const twice = undertaking.tasks
    .map(({ name }) => name)
    .sort()
    .find((name, index, names) => name === names[index + 1]);
  if (twice) throw new UserError(`Two tasks are named ${twice}.`, { fix: "Rename one of them." });
  await requireHostFor(undertaking.tasks, undertaking, hostVariables);
  const { kind, exposes, tries = 1 } = undertaking;
  const cast = Object.entries(options.models).filter((entry): entry is [string, Model] => Boolean(entry[1]));
  const models = cast.map(([, model]) => model);
  await requirePrices(models, options.settings);
  const settings = withDefaults(
    {
      ...options.settings,
      memory: options.settings?.memory ?? undertaking.memory,
      ...(options.reset && { concurrency: 1 }),
    },
    models.map(({ name }) => name),
  );
  settings.concurrency = concurrencyOn(backend, settings.concurrency, tries);
  if (models.length > 0 && kind !== "generate") requireView(backend, settings.verifierView);
  requireNamespace(settings.namespace);
  parseRewardRange(settings.rewardRange);
  if (undertaking.grades) requireGraderNetworkChoice(undertaking.tasks, settings, secretVariables);
  const embedder = openEmbedder(options.embedder);
  const memory = await workspace.createMemory();
  const id = resume ?? newRunId(kind);
  const { learns: isExploring = false } = undertaking;
  using _claim = claim(workspace, {
    activity: `the run ${id}`,
    run: id,
    owns: isExploring && settings.memory !== "bank" ? "notes" : undefined,
  });

  const path = workspace.journalOf(id);
  const [tally, past] = [new Tally(), new Past(path)];
  for await (const event of readJournal(path)) for (const view of [tally, past]) view.add(event);
  const start: RunStart = {
    run: id,
    kind,
    rsi: packageVersion(),
    sandbox: backend.name,
    memory: await memory.head(),
    invocation,
    branch: memory.branch,
    exposes,
    models: Object.fromEntries(cast.map(([role, model]) => [role, model.name])),
    modelSettings: Object.fromEntries(cast.map(([role, model]) => [role, model.settings ?? {}])),
    settings: { ...settings, ...undertaking.particulars },
    tasks: Object.fromEntries(undertaking.tasks.map(({ name, digest }) => [name, digest])),
    graders: Object.fromEntries(undertaking.tasks.map(({ name, gradingHash }) => [name, gradingHash])),
    prompts: (options.prompts ?? new Prompts()).texts,
  };
  if (resume) requireSameRun(tally.start, start);
  for (const { task, reward, rewards, damage } of tally.episodes.values())
    if (!damage && (rewards || reward !== null)) requireScore(task, rewards ?? { reward: reward as number }, settings);

  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, ...(options.signal ? [options.signal] : [])]);
  // Each episode listens to it.
  setMaxListeners(0, signal);
  const journal = new Journal(
    path,
    new Secrets([...(options.secrets ?? []), ...Object.values(secretVariables), ...Object.values(hostVariables)]),
    {
      onEvent(event) {
        tally.add(event);
        budget.reconsider();
        options.onEvent?.(event, tally);
      },
      onFailure: (error) => stop.abort(new Error(`The journal cannot be written: ${messageOf(error)}.`)),
    },
  );
  const budget = new Budget({ settings, tally, journal, isExploring, signal });
  const run: Run = {
    backend: stoppedBy(signal, backend),
    id,
    kind,
    workspace,
    memory,
    settings,
    tally,
    past,
    journal,
    budget,
    signal,
    cleanups: [],
    stop: (reason) => stop.abort(reason),
    bank: new RunBank(() => run, { ...options, embedder }),
    secretVariables,
    hostVariables,
    // Without it every later attempt would meet what an earlier one left.
    async reset() {
      await options.reset?.(signal).catch((error: unknown) => stop.abort(error));
      signal.throwIfAborted();
    },
    health: new Health(backend, workspace.stateFolder, stop),
    // A resumed conversation must keep the prompts that it began with.
    prompts: Prompts.from({ ...start.prompts, ...tally.start?.prompts }),
    models: Object.fromEntries(cast.map(([role, model]) => [role, endingRunOnFatal(model, stop)])) as unknown as Models,
    limits: {
      maxSteps: settings.maxSteps,
      stepTimeoutMs: settings.stepTimeoutSeconds * 1000,
      contextTokens: settings.contextTokens,
    },
  };
  const { rsi, modelSettings } = start;
  journal.append(
    resume
      ? { type: "run.resumed", rsi, modelSettings, settings: start.settings, invocation }
      : { type: "run.started", ...start },
  );

  if (backend.caution) journal.append({ type: "run.warned", message: backend.caution });
  const { lacksNetwork } = backend.capabilities;
  if (
    lacksNetwork &&
    undertaking.grades &&
    undertaking.tasks.some((task) => task.grade && wantsNetwork(settings, task))
  )
    journal.append({ type: "run.warned", message: `Graders run with no network, since ${lacksNetwork}.` });
  const failure = await undertaking.perform(run).catch(messageOf);
  await Promise.all(run.cleanups);
  tally.spending.writeOff();
  const outcome = outcomeOf(run, failure, isExploring, options.signal);
  const result = {
    run: id,
    ...outcome,
    ...(outcome.error && { error: journal.secrets.mask(outcome.error) }),
    sandbox: backend.name,
    models: start.models,
    settings: start.settings,
    bank: tally.bank,
    ...(await undertaking.report(run)),
    usage: tally.spending.total,
  };
  try {
    journal.append({ type: "run.ended", status: result.status, result });
  } catch (error) {
    // On a full disk the caller must still hear why the run stopped.
    if (result.status === "finished") throw error;
  }
  return result;
}

function outcomeOf(
  { signal, budget, tally }: Run,
  failure: string | undefined,
  learns: boolean,
  caller?: AbortSignal,
): Pick<RunResult, "status" | "error" | "budget"> {
  if (caller?.aborted) return { status: "interrupted" };
  if (signal.aborted) {
    const { reason } = signal;
    return {
      status: "error",
      error: reason instanceof UserError ? `${reason.message} ${reason.fix}` : messageOf(reason),
    };
  }
  if (budget.spent) return { status: "budget", budget: budget.spent };
  const all = [...tally.episodes.values()];
  const isFruitless = all.length > 0 && all.every(({ error, reward }) => error && (learns || reward === null));
  const error = failure ?? (isFruitless ? `Every episode ended in an error. The first: ${all[0]?.error}` : undefined);
  return error ? { status: "error", error } : { status: "finished" };
}

function requireSameRun(earlier: RunStart | undefined, now: RunStart): void {
  const fix = "Put it back as it was, or start a new run.";
  if (!earlier) throw new UserError(`The run ${now.run} never began.`, { fix: "Start a new run." });
  const refuse = (change: string): never => {
    throw new UserError(`The run ${now.run} cannot go on, since ${change}.`, { fix });
  };
  const differs = (one: unknown, other: unknown): boolean => JSON.stringify(one) !== JSON.stringify(other);
  const names = { kind: "options", branch: "options", sandbox: "sandbox", models: "models", tasks: "tasks" };
  for (const [key, name] of Object.entries(names) as [keyof RunStart, string][])
    if (differs(earlier[key], now[key])) refuse(`it began with other ${name}`);
  // A snapshot is a tag, which git can move.
  if (differs(earlier.settings.memories, now.settings.memories)) refuse("one of its snapshots has changed");
  const edited = Object.entries(earlier.graders ?? {}).find(([task, hash]) => hash !== now.graders?.[task]);
  if (edited) refuse(`the grader, the solution or the settings of the task ${edited[0]} have changed`);
}

/** Sorts by time, to the millisecond. */
function newRunId(kind: RunKind): string {
  const [date, time] = new Date()
    .toISOString()
    .replace(/[-:.Z]/g, "")
    .split("T");
  return `${date}-${time}-${kind}-${randomBytes(2).toString("hex")}`;
}

function stoppedBy(signal: AbortSignal, backend: Backend): Backend {
  const { name, capabilities } = backend;
  return {
    name,
    capabilities,
    start: (launch) => backend.start({ ...launch, signal }),
    prepare: backend.prepare.bind(backend),
    adopt: backend.adopt.bind(backend),
    check: backend.check.bind(backend),
    sweep: backend.sweep.bind(backend),
  };
}

/** A bad key would fail every other call too, so it ends the run and not just one episode. */
function endingRunOnFatal(model: Model, stop: AbortController): Model {
  return {
    name: model.name,
    settings: model.settings,
    isWorkLogTurn: model.isWorkLogTurn?.bind(model),
    async complete(request, signal) {
      try {
        return await model.complete(request, signal);
      } catch (error) {
        if (error instanceof ModelError && error.kind === "fatal") stop.abort(error);
        throw error;
      }
    },
  };
}
