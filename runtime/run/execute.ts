import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { memoize } from "es-toolkit/function";
import { pickBy } from "es-toolkit/object";
import pLimit from "p-limit";
import { parseAgent } from "../../adapters/agents/choice.ts";
import { openEmbedder } from "../../adapters/models/embedders.ts";
import type { Model } from "../../adapters/models/model.ts";
import type { Recorded, RoleName, RunKind, RunStart } from "../../audits/journal/events.ts";
import { Journal, readStart } from "../../audits/journal/journal.ts";
import { QuestionList, readQuestions } from "../../audits/journal/questions.ts";
import { ResumeState } from "../../audits/journal/resume-state.ts";
import { RunState } from "../../audits/journal/run-state.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import { skillSourceAt } from "../../audits/memory/skill-source.ts";
import { claim } from "../../audits/workspace/claims.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { packageVersion } from "../../primitives/installation.ts";
import type { Models } from "../../roles/context.ts";
import { Prompts } from "../../roles/prompts.ts";
import { baseOf } from "../../sandbox/base.ts";
import type { Backend } from "../../sandbox/contract.ts";
import { AgentPrograms } from "../agents/programs.ts";
import { installAgents } from "../agents/readiness.ts";
import { Budget } from "./budget.ts";
import { type Fault, faultOf, Health, isBug } from "./faults.ts";
import { LessonSupply } from "./lesson-supply.ts";
import { cautionsFor, checkPrerequisites, requireResumable } from "./prerequisites.ts";
import { type Run, type SandboxHost, warn } from "./run.ts";
import type { RunOptions, RunPlan, RunResult } from "./run-plan.ts";
import type { CommandName, SettingTable } from "./setting-types.ts";
import { mergeSettings, RUN_SETTINGS, type Settings, usesNotes } from "./settings.ts";

/** The command that each kind of run belongs to. A run records the settings of its own command. */
const COMMANDS: Partial<Record<RunKind, CommandName>> = { broad: "explore", deep: "explore" };

/**
 * Performs a plan, or goes on with the run that `options.resume` names. Resolves to its result however it ended.
 * Rejects with `UserError` if it cannot begin, and with the original error if a bug of ours ended it.
 */
export async function executeRun<Details>(plan: RunPlan<Details>, options: RunOptions): Promise<RunResult & Details> {
  const { workspace, resume, invocation } = options;
  const id = resume ?? newRunId(plan.kind);
  const earlier = resume ? await readStart(workspace.journalOf(resume)) : undefined;
  const { backend, settings } = await checkPrerequisites(plan, options, settingsKeptFrom(earlier));
  const { secretVariables = {}, hostVariables = {}, signal } = options;
  const secrets = new Secrets([
    ...(options.secrets ?? []),
    ...Object.values(secretVariables),
    ...Object.values(hostVariables),
  ]);
  const host = { backend, settings, secretVariables, hostVariables, secrets, signal };
  const programs = new AgentPrograms(backend, { ...options.outsideAgents, signal }, earlier?.agents);
  const agents = await installAgents(plan, programs, secrets);
  // A set-up command that fails is reported before any model is paid.
  const installed = plan.environments.filter(({ install }) => install);
  await pLimit(settings.concurrency).map(installed, (environment) => baseOf(backend, environment, signal));
  await plan.prepare?.(host);
  const memory = await workspace.createMemory();
  const owns = plan.does.learns && usesNotes(settings) ? "notes" : undefined;
  using _claim = claim(workspace, { activity: `the run ${id}`, run: id, owns });

  const resumed = await ResumeState.read(workspace.journalOf(id));
  const described = describeStart(plan, options, {
    id,
    backend,
    settings,
    branch: memory.branch,
    commit: await memory.head(),
  });
  const start = { ...described, agents };
  if (resume) requireResumable(resumed.state, start);
  // The report is drawn from this one, which goes on to hear every new event.
  const state = await RunState.read(workspace.journalOf(id));
  const questions = plan.does.learns ? await readQuestions(workspace) : new QuestionList();
  const run = openRun(plan, options, {
    host,
    start,
    memory,
    resumed,
    questions,
    programs,
    onEvent: (event) => state.add(event),
  });
  const { rsi, modelSettings } = start;
  run.journal.append(
    resume
      ? { type: "run.resumed", rsi, modelSettings, settings: start.settings, invocation }
      : { type: "run.started", ...start },
  );
  for (const caution of cautionsFor(plan, backend, settings)) warn(run, caution);

  const fault = await plan.perform(run).catch((error: unknown) => faultOf(error));
  if (fault) await run.health.examine(fault);
  await Promise.all(run.cleanups);
  state.spending.writeOff();
  const { sandbox, models } = start;
  const result = run.journal.secrets.maskFreeText({
    run: id,
    kind: plan.kind,
    ...outcomeOf(run, state, { fault, learns: plan.does.learns, isInterrupted: options.signal?.aborted }),
    sandbox,
    models,
    agents,
    settings: start.settings,
    bank: state.bank,
    ...(await plan.report(run, state)),
    questions: plan.does.learns ? questions.openIn(id) : undefined,
    usage: state.spending.total,
  });
  try {
    run.journal.append({ type: "run.ended", status: result.status, result });
  } catch (error) {
    // On a full disk the caller must still hear why the run stopped.
    if (result.status === "finished") throw error;
  }
  if (isBug(run.signal.reason) && !options.signal?.aborted) throw run.signal.reason;
  return result;
}

/** The settings that a resumed run began with, and may not change. An earlier release may have had other defaults. */
function settingsKeptFrom(start: RunStart | undefined): Partial<Settings> {
  const recorded = start?.settings;
  // Release 0.1.0 recorded no source of feedback, and had only the Verifier.
  return mergeSettings(
    recorded && { feedback: "verifier" },
    pickBy(recorded ?? {}, (_, name) => !(RUN_SETTINGS as SettingTable)[name]?.isResumable),
  );
}

function describeStart(
  { kind, tasks, exposes, recorded }: RunPlan<unknown>,
  { models = {} as Models, prompts = new Prompts(), invocation }: RunOptions,
  {
    id,
    backend,
    settings,
    branch,
    commit,
  }: { id: string; backend: Backend; settings: Settings; branch: string; commit: string },
): RunStart {
  const command = COMMANDS[kind] ?? (kind as CommandName);
  const roles = Object.entries(models).filter((entry): entry is [RoleName, Model] => Boolean(entry[1]));
  return {
    run: id,
    kind,
    rsi: packageVersion(),
    sandbox: backend.name,
    memory: commit,
    invocation,
    branch,
    exposes,
    models: Object.fromEntries(roles.map(([role, model]) => [role, model.name])),
    modelSettings: Object.fromEntries(roles.map(([role, model]) => [role, model.settings ?? {}])),
    settings: { ...pickBy(settings, (_, name) => RUN_SETTINGS[name].on.some((one) => one === command)), ...recorded },
    tasks: Object.fromEntries(tasks.map(({ name, digest }) => [name, digest])),
    graders: Object.fromEntries(tasks.map(({ name, gradingHash }) => [name, gradingHash])),
    prompts: prompts.texts,
  };
}

function openRun(
  plan: RunPlan<unknown>,
  options: RunOptions,
  parts: Pick<Run, "memory" | "resumed" | "questions" | "programs"> & {
    host: SandboxHost;
    start: RunStart;
    onEvent(event: Recorded): void;
  },
): Run {
  const { start, memory, resumed, questions } = parts;
  const { backend, settings, secretVariables, hostVariables, secrets } = parts.host;
  const { workspace, judge, distiller } = options;
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, ...(options.signal ? [options.signal] : [])]);
  // Each episode listens to it.
  setMaxListeners(0, signal);
  const journal = new Journal(workspace.journalOf(start.run), secrets, {
    onEvent(event) {
      parts.onEvent(event);
      options.onEvent?.(event);
    },
    onFailure: (error) => stop.abort(new Error(`The journal cannot be written: ${messageOf(error)}.`)),
  });
  const health = new Health(backend, workspace.stateFolder, stop);
  const { maxSteps, stepTimeoutSeconds, contextTokens } = settings;
  return {
    id: start.run,
    kind: plan.kind,
    workspace,
    memory,
    startCommit: resumed.state.start?.memory ?? start.memory,
    backend: stoppedBy(signal, backend),
    settings,
    limits: { maxSteps, stepTimeoutMs: stepTimeoutSeconds * 1000, contextTokens },
    models: options.models as Models,
    // A resumed conversation must keep the prompts that it began with.
    prompts: Prompts.from({ ...start.prompts, ...resumed.state.start?.prompts }),
    resumed,
    journal,
    health,
    signal,
    stop: (reason) => stop.abort(reason),
    budget: new Budget(settings, resumed.state.spending, { learns: Boolean(plan.does.learns), signal }),
    lessons: new LessonSupply({ workspace, memory, settings, journal }, openEmbedder(options.embedder)),
    agent: parseAgent(settings.agent, options.agentProgram),
    armModels: options.armModels ?? [],
    programs: parts.programs,
    skillAt: memoize((commit: string) =>
      skillSourceAt(workspace, memory, commit, { namespace: settings.namespace, goal: options.outsideAgents?.goal }),
    ),
    questions,
    standard: (resumed.state.start ?? start).settings.standard as string | undefined,
    bankMethod: { judge, distiller },
    secretVariables,
    hostVariables,
    cleanups: [],
    // After a reset that failed, every later attempt would meet what an earlier one left.
    reset: async () => options.reset?.(signal).catch((error: unknown) => health.stopRun(error)),
  };
}

function outcomeOf(
  { signal, budget }: Run,
  { episodes, spoiled }: RunState,
  { fault, learns, isInterrupted }: { fault?: Fault; learns?: boolean; isInterrupted?: boolean },
): Pick<RunResult, "status" | "error" | "budget" | "spoiled" | "canResume"> {
  const stopped = { canResume: true, spoiled };
  if (isInterrupted) return { ...stopped, status: "interrupted" };
  if (signal.aborted) {
    const { reason } = signal;
    return {
      ...stopped,
      status: "error",
      error: reason instanceof UserError ? `${reason.message} ${reason.fix}` : messageOf(reason),
    };
  }
  if (budget.spent) return { ...stopped, status: "budget", budget: budget.spent };
  if (fault) return { ...stopped, status: "error", error: fault.message };
  const all = [...episodes.values()];
  const ended = { canResume: spoiled.length > 0, spoiled };
  const isFruitless = all.length > 0 && all.every(({ error, reward }) => error && (learns || reward === null));
  if (!isFruitless) return { ...ended, status: "finished" };
  return { ...ended, status: "error", error: `Every episode ended in an error. The first: ${all[0]?.error}` };
}

/** Sorts by time, to the millisecond. */
function newRunId(kind: RunKind): string {
  const [date, time] = new Date()
    .toISOString()
    .replace(/[-:.Z]/g, "")
    .split("T");
  return `${date}-${time}-${kind}-${randomBytes(2).toString("hex")}`;
}

/** The same back end, whose waits for room end with the run. */
function stoppedBy(signal: AbortSignal, backend: Backend): Backend {
  return {
    name: backend.name,
    capabilities: backend.capabilities,
    bases: backend.bases,
    start: (launch) => backend.start({ ...launch, signal }),
    prepare: backend.prepare.bind(backend),
    adopt: backend.adopt.bind(backend),
    check: backend.check.bind(backend),
    sweep: backend.sweep.bind(backend),
  };
}
