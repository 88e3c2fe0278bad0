import { loadTasks } from "../adapters/tasks/harbor.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { RunKind } from "../audits/events.ts";
import type { Workspace } from "../audits/workspace.ts";
import { readSnapshot } from "../memory-dir/snapshots.ts";
import type { Outline } from "../runtime/ceiling.ts";
import type { Agent } from "../runtime/episode.ts";
import { evaluate, requireSolutions, runTasks } from "../runtime/evaluate.ts";
import { exploreBroad, exploreDeep } from "../runtime/explore.ts";
import type { RunOptions, RunResult } from "../runtime/run.ts";
import { DEFAULTS } from "../runtime/settings.ts";
import type { Environment } from "../sandbox/contract.ts";
import { count } from "../text.ts";
import { goalOf, required } from "./config.ts";
import type { Config } from "./options.ts";
import { environmentOf, tasksAt } from "./wiring.ts";

/** A run as it was asked for. The journal keeps this, so that `rsi resume` can ask for it again. */
export interface Invocation {
  kind: RunKind;
  config: Config;
  /** The part of `config` that came from flags. */
  flags?: Config;
  snapshot?: string;
  baseline?: boolean;
  agent?: Agent;
  verifier?: boolean;
}

/** A run whose inputs have been read and found sound. */
export interface Job {
  /** In words, for a dry run. */
  plan: string;
  outline: Omit<Outline, "kind">;
  tasks: readonly Task[];
  environments: readonly Environment[];
  perform(options: RunOptions): Promise<RunResult>;
}

function about(tasks: readonly Task[]): Pick<Job, "tasks" | "environments"> {
  return { tasks, environments: tasks.map((task) => task.environment) };
}

async function broad(workspace: Workspace, { config }: Invocation): Promise<Job> {
  const { projects = DEFAULTS.projects } = config;
  const tasks = await tasksAt(config.practiceTasks);
  const goal =
    tasks.length > 0 ? goalOf(config) : required(goalOf(config), "goal", '--goal "what to get good at"', "goal");
  const environment = environmentOf(workspace, config);
  const heldOut = await tasksAt(config.heldOut);
  return {
    plan: `Explore broadly, with at most ${count(projects, "project")}.`,
    outline: { episodes: projects, plans: projects, repairs: 0, isVerified: true },
    ...(tasks.length > 0 ? about(tasks) : { tasks, environments: [environment] }),
    perform: (options) => exploreBroad({ ...options, goal, environment, tasks, heldOut, projects }),
  };
}

async function deep(_: Workspace, { config }: Invocation): Promise<Job> {
  const { cycles = DEFAULTS.cycles, afterPass } = config;
  const targets = await loadTasks(required(config.targets, "target", "--tasks PATH", "targets"));
  const goal = goalOf(config);
  const heldOut = await tasksAt(config.heldOut);
  return {
    plan: `Explore ${count(targets.length, "target")} in depth, with at most ${count(cycles, "cycle")} each.`,
    outline: { episodes: targets.length * (cycles + 2), plans: targets.length * cycles, repairs: 0, isVerified: true },
    ...about(targets),
    perform: (options) => exploreDeep({ ...options, goal, targets, heldOut, cycles, afterPass }),
  };
}

async function evaluation(workspace: Workspace, { config, snapshot = "", baseline = true }: Invocation): Promise<Job> {
  const { trials = DEFAULTS.trials, repairs = DEFAULTS.repairs } = config;
  await readSnapshot(await workspace.findMemory(), snapshot);
  const tasks = await loadTasks(required(config.tasks, "task", "--tasks PATH", "tasks"));
  const arms = baseline ? 2 : 1;
  return {
    plan: `Evaluate ${snapshot} on ${count(tasks.length, "task")}, in ${count(arms, "arm")} of ${count(trials, "trial")}. An error is retried once.`,
    outline: { episodes: tasks.length * arms * trials, plans: 0, repairs, isVerified: true },
    ...about(tasks),
    perform: (options) => evaluate({ ...options, snapshot, tasks, baseline, trials, repairs }),
  };
}

async function attempts(
  workspace: Workspace,
  { config, snapshot, agent = "actor", verifier = true }: Invocation,
): Promise<Job> {
  const { repairs = 0 } = config;
  if (snapshot !== undefined) await readSnapshot(await workspace.findMemory(), snapshot);
  const tasks = await loadTasks(required(config.tasks, "task", "--tasks PATH", "tasks"));
  if (agent === "oracle") requireSolutions(tasks);
  return {
    plan: `Attempt ${count(tasks.length, "task")} once each, with the agent ${agent}.`,
    outline: { episodes: tasks.length, plans: 0, repairs, isVerified: verifier },
    ...about(tasks),
    perform: (options) => runTasks({ ...options, tasks, agent, snapshot, repairs, verifier }),
  };
}

export function readJob(workspace: Workspace, invocation: Invocation): Promise<Job> {
  return { broad, deep, eval: evaluation, run: attempts }[invocation.kind](workspace, invocation);
}
