import pLimit from "p-limit";
import type { Task } from "../adapters/tasks/task.ts";
import type { GateCheck, Leak, Project, Undoing, Verdict } from "../audits/events.ts";
import { sumOf, type Usage } from "../audits/spending.ts";
import { UserError } from "../errors.ts";
import { isNewBranch, startBranch } from "../memory-dir/branches.ts";
import { MAIN } from "../memory-dir/store.ts";
import type { History } from "../roles/briefing.ts";
import { Curriculum } from "../roles/curriculum.ts";
import type { Environment } from "../sandbox/contract.ts";
import { createBroadMachine } from "./broad-machine.ts";
import { conduct } from "./conduct.ts";
import { createDeepMachine, type DeepRules } from "./deep-machine.ts";
import { drive } from "./drive.ts";
import { Exploration } from "./exploration.ts";
import type { GateRules } from "./gate.ts";
import { newsOf, readEarlier } from "./history.ts";
import { byCurriculum, byList, type Planner } from "./planners.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { DEFAULTS } from "./settings.ts";

export interface ExploreOptions extends RunOptions, Partial<GateRules> {
  goal?: string;
  /** Tasks whose words are looked for in notes and projects. No role sees them. */
  heldOut?: readonly Task[];
  /** Starts the workspace's branch from this snapshot, or from `empty`. */
  from?: string;
  /** False leaves out the second step of learning. */
  reconcile?: boolean;
  curriculumMemory?: "copy" | "none";
  /** Set in their order, in place of the Curriculum's projects. */
  fixedProjects?: readonly Task[];
  /** Attempts projects that passed earlier again on the new memory, and undoes a confirmed drop. */
  gate?: boolean;
}

export interface BroadOptions extends ExploreOptions {
  /** Where projects run, unless there are practice tasks. */
  environment: Environment;
  /** Practice tasks: the Curriculum sees their instructions, and builds projects in their environments. */
  tasks?: readonly Task[];
  projects?: number;
}

export interface DeepOptions extends ExploreOptions, Partial<DeepRules> {
  targets: readonly Task[];
}

export interface ExploreResult extends RunResult {
  branch: string;
  /** The memory's commit when the run ended. */
  memory: string;
  episodes: {
    id: string;
    task: string;
    verdict: Verdict | null;
    commit: string | null;
    refused?: string[];
    /** The evidence on which the gate undid that commit. */
    undone?: string;
    error?: string;
    suspended?: boolean;
    usage: Usage;
  }[];
  leaks: Leak[];
  /** Null if it was off. Its usage is a part of the run's. */
  gate: {
    rounds: number;
    /** The run stopped within the last round. */
    isOpen: boolean;
    attempts: number;
    checks: (GateCheck & { round: number })[];
    undoings: Undoing[];
    errors: { id: string; error: string }[];
    usage: Usage;
  } | null;
}

interface Course {
  kind: "broad" | "deep";
  tasks: readonly Task[];
  environments: readonly Environment[];
  particulars: object;
  perform(run: Run, exploration: Exploration, history: History): Promise<string | undefined>;
}

async function explore(
  options: ExploreOptions,
  { kind, tasks, environments, particulars, perform }: Course,
): Promise<ExploreResult> {
  const {
    workspace,
    goal = "",
    heldOut = [],
    from,
    fixedProjects,
    reconcile = true,
    curriculumMemory = "copy",
  } = options;
  const { gateSample = DEFAULTS.gateSample, repeats = DEFAULTS.repeats, seed = DEFAULTS.seed } = options;
  const gate = options.gate ? { gateSample, repeats, seed } : undefined;
  const origin = options.resume ? undefined : from;
  if (await isNewBranch(await workspace.on(MAIN).findMemory(), workspace.branch, origin))
    await startBranch(await workspace.on(MAIN).createMemory(), workspace.branch, origin as string);

  return conduct(options, {
    kind,
    memory: "notes",
    learns: true,
    tasks: [...tasks, ...(fixedProjects ?? [])],
    particulars: {
      goal,
      ...particulars,
      from,
      reconcile,
      curriculumMemory,
      fixedProjects: fixedProjects?.length,
      gate,
    },
    async perform(run) {
      const earlier = await readEarlier(run);
      const learning = { reconciles: reconcile, diagnoses: kind === "deep" && !fixedProjects };
      await using exploration = new Exploration(run, {
        heldOut: { tasks: heldOut, goal, environments },
        earlier,
        learning,
        gate,
      });
      return await perform(run, exploration, {
        episodes: earlier.episodes.map(newsOf),
        hypotheses: earlier.hypotheses,
      });
    },
    report: (run) => report(run, Boolean(gate)),
  });
}

async function report({ memory, tally }: Run, isGated: boolean): Promise<Omit<ExploreResult, keyof RunResult>> {
  const episodes = tally.ownEpisodes.map(({ id, task, verdict, commit, refused, undone, error, suspended }) => ({
    id,
    task,
    verdict,
    commit,
    refused,
    undone,
    error,
    suspended,
    usage: tally.spending.of(id),
  }));
  return {
    branch: memory.branch,
    memory: await memory.head(),
    episodes,
    leaks: tally.leaks,
    gate: isGated ? gateReport(tally) : null,
  };
}

function gateReport({ episodes, gates, spending }: Run["tally"]): ExploreResult["gate"] {
  const attempts = [...episodes.values()].filter(({ gate }) => gate !== undefined);
  return {
    rounds: gates.size,
    isOpen: [...gates.values()].some(({ checks }) => !checks),
    attempts: attempts.length,
    checks: [...gates].flatMap(([round, { checks = [] }]) => checks.map((check) => ({ round, ...check }))),
    undoings: [...gates.values()].flatMap(({ undoings }) => undoings),
    errors: attempts.flatMap(({ id, error }) => (error ? { id, error } : [])),
    usage: sumOf(attempts.map(({ id }) => spending.of(id))),
  };
}

/** Practises in waves of projects that the Curriculum writes for a goal. */
export async function exploreBroad(options: BroadOptions): Promise<ExploreResult> {
  const { goal = "", tasks = [], fixedProjects, projects = fixedProjects?.length ?? DEFAULTS.projects } = options;
  if (!goal.trim() && tasks.length === 0 && !fixedProjects) {
    throw new UserError("A broad exploration needs a goal or practice tasks.", {
      fix: "Say in the goal what to get good at.",
    });
  }
  const environments = tasks.length > 0 ? tasks.map((task) => task.environment) : [options.environment];
  const environmentOf = (project?: Project): Environment =>
    tasks.find(({ name }) => name === project?.environment)?.environment ?? (environments[0] as Environment);

  async function perform(run: Run, exploration: Exploration, history: History): Promise<string | undefined> {
    const { concurrency } = run.settings;
    const waveSize = Math.min(concurrency, projects);
    const surroundings = { environmentOf, tasks, seesMemory: options.curriculumMemory !== "none" };
    const planner = fixedProjects
      ? byList(run, fixedProjects, waveSize)
      : byCurriculum(run, new Curriculum(run, { mode: "broad", goal, history, tasks, waveSize }), surroundings);
    let since: string[] = [];
    const planned: string[] = [];
    const machine = createBroadMachine({
      async plan(remaining) {
        if (planned.length === 0) {
          since = await exploration.enlist((await planner({ remaining, since })).projects);
          planned.push(...since);
        }
        // Each candidate holds its machine until it has learned, so a larger plan makes several waves.
        return planned.splice(0, run.backend.capabilities.machines ?? planned.length);
      },
      async practise(wave) {
        const commit = await run.memory.head();
        const limit = pLimit(concurrency);
        const attempts = wave.map((id) => limit(() => exploration.attempt(id, commit)));
        // Even when one fails, the others are waited for, so that no sandbox outlives the run.
        await Promise.allSettled(attempts);
        // When the budget runs out, those that have a verdict still learn.
        if (!run.budget.spent) await Promise.all(attempts);
        return wave.filter((id) => exploration.isWaiting(id));
      },
      learn: (id) => exploration.learn(id, tasks),
      gate: () => exploration.gate(),
    });
    return (await drive(machine, { projects })).error;
  }
  return explore(options, { kind: "broad", tasks, environments, particulars: { projects }, perform });
}

/** Works on each target in turn, with practice chosen to remove the Actor's bottleneck on it. */
export async function exploreDeep(options: DeepOptions): Promise<ExploreResult> {
  const { goal = "", targets, fixedProjects, cycles = DEFAULTS.cycles, afterPass = DEFAULTS.afterPass } = options;

  async function pursue(
    run: Run,
    exploration: Exploration,
    target: Task,
    planner: Planner,
  ): Promise<string | undefined> {
    let attempts = 0;
    let latest = "";
    async function episode(id: string, task?: Task): Promise<Verdict | null> {
      latest = id;
      const verdict = await exploration.attempt(id, await run.memory.head(), task);
      await exploration.learn(id, [target]);
      return verdict;
    }
    let project = "";
    const machine = createDeepMachine({
      attempt: () => episode(`${target.name}.${++attempts}`, target),
      async consult(remaining) {
        const { decision, projects } = await planner({ remaining, since: [latest] });
        [project = ""] = await exploration.enlist(projects);
        return decision;
      },
      practise: async () => void (await episode(project)),
      gate: () => exploration.gate(),
    });
    return (await drive(machine, { cycles, afterPass })).error;
  }

  async function perform(run: Run, exploration: Exploration, history: History): Promise<string | undefined> {
    const fixed = fixedProjects && byList(run, fixedProjects, 1);
    const errors: (string | undefined)[] = [];
    for (const target of targets) {
      if (run.signal.aborted || run.budget.spent) break;
      const surroundings = { environmentOf: () => target.environment, seesMemory: options.curriculumMemory !== "none" };
      const planner =
        fixed ?? byCurriculum(run, new Curriculum(run, { mode: "deep", goal, history, target, targets }), surroundings);
      errors.push(await pursue(run, exploration, target, planner));
    }
    return errors.find(Boolean);
  }

  const environments = targets.map((target) => target.environment);
  return explore(options, { kind: "deep", tasks: targets, environments, particulars: { cycles, afterPass }, perform });
}
