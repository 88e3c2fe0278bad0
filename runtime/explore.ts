import pLimit from "p-limit";
import type { Task } from "../adapters/tasks/task.ts";
import type { Leak, Project, Verdict } from "../audits/events.ts";
import { LeakFinder } from "../audits/leaks.ts";
import type { Usage } from "../audits/spending.ts";
import { UserError } from "../errors.ts";
import { Curriculum } from "../roles/curriculum.ts";
import type { Environment } from "../sandbox/contract.ts";
import { createBroadMachine } from "./broad-machine.ts";
import { conduct } from "./conduct.ts";
import { createDeepMachine, type DeepRules } from "./deep-machine.ts";
import { drive } from "./drive.ts";
import { Exploration, readHistory } from "./exploration.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { DEFAULTS } from "./settings.ts";

interface ExploreOptions extends RunOptions {
  goal?: string;
  /** Tasks whose words are looked for in notes and projects. No role sees them. */
  heldOut?: readonly Task[];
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
  /** The memory's commit when the run ended. */
  memory: string;
  episodes: {
    id: string;
    task: string;
    verdict: Verdict | null;
    commit: string | null;
    refused?: string[];
    error?: string;
    suspended?: boolean;
    usage: Usage;
  }[];
  leaks: Leak[];
}

async function report({ memory, tally }: Run): Promise<Omit<ExploreResult, keyof RunResult>> {
  const episodes = [...tally.episodes.values()].map(({ id, task, verdict, commit, refused, error, suspended }) => ({
    ...{ id, task, verdict, commit, refused, error, suspended },
    usage: tally.spending.of(id),
  }));
  return { memory: await memory.head(), episodes, leaks: tally.leaks };
}

/** Practises in waves of projects that the Curriculum writes for a goal. */
export async function exploreBroad(options: BroadOptions): Promise<ExploreResult> {
  const { goal = "", tasks = [], heldOut = [], projects = DEFAULTS.projects } = options;
  if (!goal.trim() && tasks.length === 0) {
    throw new UserError("A broad exploration needs a goal or practice tasks.", {
      fix: "Say in the goal what to get good at.",
    });
  }
  const environments = tasks.length > 0 ? tasks.map((task) => task.environment) : [options.environment];
  const environmentOf = (project?: Project): Environment =>
    tasks.find(({ name }) => name === project?.environment)?.environment ?? (environments[0] as Environment);
  const leakFinder = await LeakFinder.of(heldOut, goal, environments);

  async function perform(run: Run): Promise<string | undefined> {
    const { concurrency } = run.settings;
    const history = await readHistory(run);
    const curriculum = new Curriculum(run, {
      mode: "broad",
      goal,
      history,
      tasks,
      waveSize: Math.min(concurrency, projects),
    });
    await using exploration = new Exploration(run, leakFinder, history.unlearned);
    let since: string[] = [];
    const machine = createBroadMachine({
      async plan(remaining) {
        since = (await exploration.plan(curriculum, { remaining, since, environmentOf, tasks })).projects.map(
          ({ id }) => id,
        );
        return since;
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
    });
    return (await drive(machine, { projects })).error;
  }
  return conduct(options, {
    kind: "broad",
    tasks,
    particulars: { goal, projects },
    perform,
    report,
  });
}

/** Works on each target in turn, with practice chosen to remove the Actor's bottleneck on it. */
export async function exploreDeep(options: DeepOptions): Promise<ExploreResult> {
  const { goal = "", targets, heldOut = [], cycles = DEFAULTS.cycles, afterPass = DEFAULTS.afterPass } = options;
  const leakFinder = await LeakFinder.of(
    heldOut,
    goal,
    targets.map((target) => target.environment),
  );

  async function pursue(
    run: Run,
    exploration: Exploration,
    target: Task,
    curriculum: Curriculum,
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
        const plan = await exploration.plan(curriculum, {
          remaining,
          since: [latest],
          environmentOf: () => target.environment,
        });
        project = plan.projects[0]?.id ?? "";
        return plan.decision;
      },
      practise: async () => void (await episode(project)),
    });
    return (await drive(machine, { cycles, afterPass })).error;
  }

  async function perform(run: Run): Promise<string | undefined> {
    const history = await readHistory(run);
    await using exploration = new Exploration(run, leakFinder, history.unlearned);
    const errors: (string | undefined)[] = [];
    for (const target of targets) {
      if (run.signal.aborted || run.budget.spent) break;
      errors.push(
        await pursue(run, exploration, target, new Curriculum(run, { mode: "deep", goal, history, target, targets })),
      );
    }
    return errors.find(Boolean);
  }

  return conduct(options, { kind: "deep", tasks: targets, particulars: { goal, cycles, afterPass }, perform, report });
}
