import type { BuildOptions } from "../../adapters/agents/builds.ts";
import { type Agent, parseAgent, usesModel } from "../../adapters/agents/choice.ts";
import type { EmbedderChoice } from "../../adapters/models/embedders.ts";
import type { Model } from "../../adapters/models/model.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { Setup } from "../../audits/evaluation/wording.ts";
import type { Recorded, RunKind, RunStart, RunStatus } from "../../audits/journal/events.ts";
import type { Question } from "../../audits/journal/questions.ts";
import type { RunState } from "../../audits/journal/run-state.ts";
import type { Spending } from "../../audits/journal/spending.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import type { BankMethod } from "../../roles/bank/pipeline.ts";
import type { Models } from "../../roles/context.ts";
import type { Prompts } from "../../roles/prompts.ts";
import type { Backend, Environment } from "../../sandbox/contract.ts";
import type { Variables } from "../../sandbox/variables.ts";
import type { Fault } from "./faults.ts";
import type { Run, SandboxHost } from "./run.ts";
import { mergeSettings, type Settings } from "./settings.ts";
/** What every kind of run is planned from. A setting may stand in `settings`, or beside it. */
export interface PlanOptions extends Partial<Settings> {
  workspace: Workspace;
  settings?: Partial<Settings>;
  /** Where the program of an outside agent is, if it is not to come from npm. */
  agentProgram?: string;
  /** The id of a run to go on with. It keeps its settings, but for budgets and the like. The other options must be those that it began with. */
  resume?: string;
}

/** What the host lends a run. */
export interface RunOptions extends PlanOptions, Pick<BankMethod, "judge" | "distiller"> {
  /** A function is called only once the run has been found sound, since opening a back end may build images. */
  backend: Backend | (() => Promise<Backend>);
  /** Needed unless the agent is `oracle` or `nop`. */
  models?: Models;
  /** The models that the arms of an evaluation name. */
  armModels?: readonly Model[];
  /** For outside agents: how their builds are fetched, and the goal that describes a skill which no exploration made. */
  outsideAgents?: Omit<BuildOptions, "signal"> & { goal?: string };
  /** Ranks the lessons: see `openEmbedder`. Without it, `auto`. */
  embedder?: EmbedderChoice;
  prompts?: Prompts;
  /** Values, such as keys, that no model and no journal may see. */
  secrets?: readonly string[];
  /** Set in every sandbox, and masked like `secrets`. */
  secretVariables?: Readonly<Record<string, string>>;
  /** The host's variables that a task gets if it asks for them. They are masked too. */
  hostVariables?: Variables;
  /** Puts a remote service back before each attempt. Attempts then run one at a time, and a rejection stops the run. */
  reset?(signal: AbortSignal): Promise<void>;
  /** Kept in the journal, for whoever is to put these options together again. */
  invocation?: object;
  /** Ends the run as `interrupted`, once its sandboxes are gone. */
  signal?: AbortSignal;
  /** Hears each event once it is in the journal. */
  onEvent?(event: Recorded): void;
}

/** One run whose inputs have been found sound. A dry run prints it, and `executeRun` performs it. */
export interface RunPlan<Details = object> {
  kind: RunKind;
  /** What it will do, in a sentence or two. */
  summary: string;
  /** The user's settings over this kind's own defaults. */
  settings: Partial<Settings>;
  /** The most episodes that learn or are measured, plans of the Curriculum, and attempts of the gate. */
  size: { episodes: number; plans?: number; checks?: number };
  tasks: readonly Task[];
  /** All that the back end has to serve. */
  environments: readonly Environment[];
  /** Who makes its attempts, each with the name of its model if that is not the Actor's. Absent if only the built-in roles work. */
  attempters?: readonly { agent: Agent; model?: string }[];
  /** What it does. `compares` sets attempts against each other. With `mayLackModels`, only a command could call one. */
  does: Partial<
    Record<"usesModels" | "mayLackModels" | "verifies" | "grades" | "solves" | "learns" | "compares", boolean>
  >;
  exposes?: RunStart["exposes"];
  /** Recorded with the settings. A resume needs this goal and these commits, whatever the names for them have come to mean. */
  recorded: { standard?: string; goal?: string; good?: string; bad?: string } & Record<string, unknown>;
  /** Checks that need the back end, and what has to exist before the run does. */
  prepare?(host: SandboxHost): Promise<void>;
  /** Resolves to the fault that ended the work early, if one did. It may reject with that fault's cause instead. */
  perform(run: Run): Promise<Fault | undefined>;
  /** Called however the work ended. */
  report(run: Run, state: RunState): Promise<Details>;
}

export interface RunResult extends Setup {
  run: string;
  kind: RunKind;
  status: RunStatus;
  /** Whether a resume has anything to do. */
  canResume?: boolean;
  /** The episodes that the infrastructure spoiled, which a resume attempts again. */
  spoiled?: string[];
  /** In a run that learns: the open questions that it raised. */
  questions?: Question[];
  usage: Spending["total"];
  /** How lessons were found, if any were looked for. */
  bank?: RunState["bank"];
  error?: string;
  /** With the status `budget`: the flag of the one that was spent. */
  budget?: string;
}

/** A kind's own defaults, under what the user gave. */
export function settingsIn(options: PlanOptions, defaults: Partial<Settings> = {}): Partial<Settings> {
  return mergeSettings(defaults, options, options.settings);
}

/** The agent that the user has chosen for a run. */
export function agentIn(options: PlanOptions): Agent {
  return parseAgent(settingsIn(options).agent, options.agentProgram);
}

/** The same, for a kind of run that has no use for `oracle` and `nop`. */
export function workingAgentIn(options: PlanOptions, what: string): Agent {
  const agent = agentIn(options);
  if (usesModel(agent)) return agent;
  throw new UserError(`The agent ${agent} reads no notes, so it is of no use in ${what}.`, {
    fix: "Leave out --agent, or use it with `rsi run`.",
  });
}
