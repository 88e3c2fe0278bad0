import type { Part } from "../adapters/tasks/load.ts";
import type { Task } from "../adapters/tasks/task.ts";
import { environmentsOf } from "../adapters/tasks/task.ts";
import type { RunKind } from "../audits/events.ts";
import { MAX_TRIALS } from "../audits/statistics.ts";
import type { Workspace } from "../audits/workspace.ts";
import { isNewBranch } from "../memory-dir/branches.ts";
import { MAIN } from "../memory-dir/store.ts";
import type { ArmChoice } from "../runtime/arms.ts";
import { bisect, lineBetween } from "../runtime/bisect.ts";
import type { Outline } from "../runtime/ceiling.ts";
import type { Agent } from "../runtime/episode.ts";
import { evaluate, planEvaluation } from "../runtime/evaluate.ts";
import { type ExploreOptions, exploreBroad, exploreDeep } from "../runtime/explore.ts";
import { withoutCopies } from "../runtime/fairness.ts";
import { generateTasks } from "../runtime/generate.ts";
import type { Uses } from "../runtime/prerequisites.ts";
import type { RunOptions, RunResult } from "../runtime/run.ts";
import { planTasks, runTasks } from "../runtime/run-tasks.ts";
import type { Scale } from "../runtime/scaling.ts";
import { parseScale } from "../runtime/scaling.ts";
import { PATIENCE } from "../runtime/search.ts";
import { DEFAULTS } from "../runtime/settings.ts";
import type { Environment } from "../sandbox/contract.ts";
import { count } from "../text.ts";
import { goalOf, required } from "./config.ts";
import type { Config } from "./options.ts";
import { requireFolderOrNothing } from "./report/files.ts";
import { heldOutOf, tasksAt } from "./task-sources.ts";
import { environmentOf, settingsOf } from "./wiring.ts";

/** A run as it was asked for. The journal keeps this, so that `rsi resume` can ask for it again. */
export interface Invocation {
  kind: RunKind;
  config: Config;
  /** The part of `config` that came from flags. */
  flags?: Config;
  /** Where the workspace was, so that the paths can follow if it is moved. */
  workspace?: string;
  branch?: string;
  from?: string;
  arms?: ArmChoice;
  /** Where generated tasks go, or a copy of an evaluation's report. */
  out?: string;
  count?: number;
  range?: { good: string; bad: string };
  snapshot?: string;
  agent?: Agent;
  /** Only the tasks of just these names. */
  names?: string[];
  verifier?: boolean;
  learn?: boolean;
  /** Set while a run is being taken up again. */
  resume?: string;
}

/** A run whose inputs have been read and found sound. */
export interface Job extends Uses {
  /** In words, for a dry run. */
  plan: string;
  outline: Omit<Outline, "kind">;
  tasks: readonly Task[];
  environments: readonly Environment[];
  perform(options: RunOptions): Promise<RunResult>;
}

function about(tasks: readonly Task[], uses: Uses = {}): Pick<Job, "tasks" | "environments"> & Uses {
  return { tasks, ...uses, environments: tasks.flatMap((task) => environmentsOf(task, Boolean(uses.grades))) };
}

function measuredTasks(config: Config, part: Part = "held-out", names?: string[]): Promise<Task[]> {
  return tasksAt(config, required(config.tasks, "task", "--tasks PATH", "tasks"), part, names);
}

/** What broad and deep exploration have in common. */
async function methodOf(
  workspace: Workspace,
  { kind, config, from }: Invocation,
): Promise<Omit<ExploreOptions, keyof RunOptions>> {
  const { reconcile, curriculumMemory, gate, gateSample, repeats, seed, projectsFrom } = config;
  await isNewBranch(await workspace.on(MAIN).findMemory(), workspace.branch, from);
  return {
    from,
    reconcile,
    curriculumMemory,
    gate,
    gateSample,
    repeats,
    seed,
    goal: goalOf(config),
    heldOut: await heldOutOf(config, kind === "deep" ? config.targets : config.practiceTasks),
    fixedProjects: projectsFrom
      ? await tasksAt({ ...config, only: undefined, limit: undefined }, projectsFrom, "practice")
      : undefined,
  };
}

function gating({ gate, gateSample = DEFAULTS.gateSample }: Config, rounds: number): { words: string; checks: number } {
  const words = ` The gate attempts ${count(gateSample, "earlier project")} each time, and more to confirm a drop.`;
  return gate ? { words, checks: rounds * gateSample } : { words: "", checks: 0 };
}

async function broad(workspace: Workspace, invocation: Invocation): Promise<Job> {
  const { config } = invocation;
  const method = await methodOf(workspace, invocation);
  const { fixedProjects: fixed } = method;
  const { projects = fixed?.length ?? DEFAULTS.projects } = config;
  const tasks = fixed ? [] : await tasksAt(config, config.practiceTasks, "practice");
  if (!fixed && tasks.length === 0) required(method.goal, "goal", '--goal "what to get good at"', "goal");
  const environment = await environmentOf(workspace, config);
  const episodes = Math.min(projects, fixed?.length ?? projects);
  const { words, checks } = gating(config, episodes);
  return {
    plan: `Explore broadly, with at most ${count(episodes, fixed ? "fixed project" : "project")}.${words}`,
    outline: { episodes, checks, plans: fixed ? 0 : projects, repairs: 0, isVerified: true },
    ...(fixed || tasks.length > 0 ? about(fixed ?? tasks) : { tasks, environments: [environment] }),
    perform: (options) => exploreBroad({ ...options, ...method, environment, tasks, projects }),
  };
}

async function deep(workspace: Workspace, invocation: Invocation): Promise<Job> {
  const { config } = invocation;
  const { cycles = DEFAULTS.cycles, afterPass } = config;
  const targets = await tasksAt(config, required(config.targets, "target", "--tasks PATH", "targets"), "practice");
  const method = await methodOf(workspace, invocation);
  const episodes = targets.length * (cycles + 2);
  const { words, checks } = gating(config, episodes);
  return {
    plan: `Explore ${count(targets.length, "target")} in depth, with at most ${count(cycles, "cycle")} each.${words}`,
    outline: {
      episodes,
      checks,
      plans: method.fixedProjects ? 0 : targets.length * cycles,
      repairs: 0,
      isVerified: true,
    },
    ...about([...targets, ...(method.fixedProjects ?? [])]),
    perform: (options) => exploreDeep({ ...options, ...method, targets, cycles, afterPass }),
  };
}

async function evaluation(workspace: Workspace, { config, arms, out, verifier = true }: Invocation): Promise<Job> {
  const { trials = DEFAULTS.trials, repairs = DEFAULTS.repairs, seed, failUnder, failOnRegression } = config;
  const { untilClear, acceptSharedNotes } = config;
  const asked = {
    ...(arms as ArmChoice),
    trials,
    untilClear,
    repairs,
    verifier,
    acceptSharedNotes,
    seed,
    failUnder,
    failOnRegression,
    scale: config.scale as Scale | undefined,
  };
  const { memories } = await planEvaluation({ ...asked, workspace, settings: settingsOf(config) });
  parseScale(asked.scale);
  const tasks = await measuredTasks(config);
  if (out) requireFolderOrNothing(out);
  const labels = memories.map(({ label }) => label).join(", ");
  const { length } = withoutCopies(tasks);
  return {
    plan: `Evaluate ${count(length, "task")} in ${count(memories.length, "arm")} (${labels}) of ${count(trials, "trial")}${untilClear ? ", and more until the effect is decided" : ""}. An attempt that the infrastructure spoils is made once more.`,
    outline: {
      episodes: length * memories.length * (untilClear ? MAX_TRIALS : trials),
      plans: 0,
      repairs,
      scale: asked.scale,
      isVerified: verifier || tasks.some(({ grade }) => !grade),
    },
    ...about(tasks, { grades: true }),
    perform: (options) => evaluate({ ...options, ...asked, tasks }),
  };
}

async function bisection(workspace: Workspace, { config, range }: Invocation): Promise<Job> {
  const { repeats = DEFAULTS.repeats, repairs = DEFAULTS.repairs } = config;
  const { good, bad } = range as NonNullable<Invocation["range"]>;
  const commits = (await lineBetween(await workspace.requireMemory(), good, bad)).length - 1;
  const tasks = await measuredTasks(config);
  const between = Math.ceil(Math.log2(commits));
  return {
    plan: `Search ${count(commits, "commit")} for each of ${count(tasks.length, "task")}: both ends, and at most ${between} between them.`,
    outline: { episodes: tasks.length * (between + 2) * repeats * PATIENCE, plans: 0, repairs, isVerified: true },
    ...about(tasks, { grades: true }),
    perform: (options) => bisect({ ...options, tasks, good, bad, repeats, repairs }),
  };
}

async function attempts(
  workspace: Workspace,
  { config, snapshot, agent = "actor", verifier = true, learn, resume, names }: Invocation,
): Promise<Job> {
  const { repairs = 0 } = config;
  await isNewBranch(await workspace.findMemory(), workspace.branch);
  const tasks = await measuredTasks(config, learn ? "practice" : "held-out", names);
  const scale = agent === "actor" || learn ? (config.scale as Scale | undefined) : undefined;
  const asked = {
    tasks,
    agent,
    snapshot,
    repairs,
    verifier,
    learn,
    scale,
    heldOut: learn ? await heldOutOf(config, config.tasks) : [],
  };
  await planTasks({ ...asked, workspace, resume, settings: settingsOf(config) });
  return {
    plan: `Attempt ${count(tasks.length, "task")} once each, with the agent ${agent}${scale ? `, scaled as ${scale}` : ""}${learn ? ", and learn from each before the next" : ""}.`,
    outline: { episodes: tasks.length, plans: 0, repairs, isVerified: verifier, scale, learns: learn },
    ...about(tasks, { grades: true, solves: agent === "oracle" }),
    perform: (options) => runTasks({ ...options, ...asked }),
  };
}

async function generation(workspace: Workspace, { config, out = "", count: wanted = 0 }: Invocation): Promise<Job> {
  const goal = required(goalOf(config), "goal", '--goal "what to get good at"', "goal");
  // The new tasks may land inside the environment, and no later one is to hold them.
  const environment = await environmentOf(workspace, config, [out]);
  return {
    plan: `Write ${count(wanted, "held-out task")} to ${out}.`,
    outline: { episodes: 0, plans: wanted, repairs: 0, isVerified: false },
    tasks: [],
    environments: [environment],
    perform: (options) => generateTasks({ ...options, goal, environment, count: wanted, out }),
  };
}

export function readJob(workspace: Workspace, invocation: Invocation): Promise<Job> {
  return { broad, deep, eval: evaluation, bisect: bisection, generate: generation, run: attempts }[invocation.kind](
    workspace,
    invocation,
  );
}
