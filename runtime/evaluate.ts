import type { Model } from "../adapters/models/model.ts";
import type { Task } from "../adapters/tasks/task.ts";
import { type Attempt, attemptsOf, type Comparison, compareArms } from "../audits/comparison.ts";
import type { Arm } from "../audits/events.ts";
import { UserError } from "../errors.ts";
import { readSnapshot, type Snapshot } from "../memory-dir/snapshots.ts";
import type { Models } from "../roles/context.ts";
import { conduct } from "./conduct.ts";
import { drive } from "./drive.ts";
import { type Agent, Episode } from "./episode.ts";
import { createEvaluationMachine, type Slot } from "./evaluation-machine.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { DEFAULTS } from "./settings.ts";

export interface EvaluateOptions extends RunOptions {
  snapshot: string;
  tasks: readonly Task[];
  trials?: number;
  baseline?: boolean;
  repairs?: number;
}

export interface EvaluateResult extends RunResult, Comparison {
  snapshot: Pick<Snapshot, "name" | "hash" | "commit">;
  /** The names of these tasks that had a part in making the snapshot, and so are not held out. */
  exposed: string[];
  attempts: Attempt[];
}

export interface RunTasksOptions extends Omit<RunOptions, "models"> {
  /** Needed by the agent `actor` alone. */
  models?: Models;
  tasks: readonly Task[];
  agent?: Agent;
  /** Without it, the Actor gets the latest memory. */
  snapshot?: string;
  repairs?: number;
  /** False runs the Actor alone. */
  verifier?: boolean;
}

export interface RunTasksResult extends RunResult {
  attempts: Attempt[];
}

interface Trial {
  tasks: readonly Task[];
  arms: readonly Arm[];
  trials: number;
  commit: string;
  agent: Agent;
  repairs: number;
  isVerified: boolean;
}

async function attemptAll(
  run: Run,
  { tasks, arms, trials, commit, agent, repairs, isVerified }: Trial,
): Promise<string | undefined> {
  async function attempt({ task: name, arm, trial, isRetry }: Slot): Promise<boolean> {
    const task = byName.get(name) as Task;
    const slot = `${name}.${arm}.${trial}`;
    const identity = isRetry ? { episode: `${slot}.retry`, retries: slot } : { episode: slot };
    if (!run.past.episodes.get(identity.episode)?.hasEnded) {
      const isGraded = Boolean(task.grade);
      const rules = {
        isVerified,
        isGraded,
        repairs: isGraded ? repairs : 0,
        evidenceRounds: run.settings.evidenceRounds,
      };
      const memory = arm === "memory" ? commit : null;
      const episode = await Episode.open(run, { ...identity, task, arm, trial, agent, memory, rules });
      await episode.end((await episode.attempt()).error);
    }
    const state = run.tally.episodes.get(identity.episode);
    return !state?.error || state.reward !== null;
  }
  const byName = new Map(tasks.map((task) => [task.name, task]));
  // The two halves of a pair run next to each other, so that a drift of the provider touches both.
  const waiting = Array.from({ length: trials }, (_, index) =>
    tasks.flatMap(({ name }) => arms.map((arm) => ({ task: name, arm, trial: index + 1 }))),
  ).flat();
  const rules = { waiting, concurrency: run.settings.concurrency, retries: run.kind === "eval" };
  return (await drive(createEvaluationMachine({ attempt }), rules)).error;
}

function attemptsIn({ tally }: Run, tasks: readonly Task[]): Attempt[] {
  const graded = new Set(tasks.filter((task) => task.grade).map((task) => task.name));
  return attemptsOf(tally, (name) => graded.has(name));
}

/** Measures a snapshot against empty memory, with the same models, prompts and budgets. It never learns. */
export async function evaluate(options: EvaluateOptions): Promise<EvaluateResult> {
  const { tasks, trials = DEFAULTS.trials, baseline = true, repairs = DEFAULTS.repairs } = options;
  const { exposed, ...snapshot } = await readSnapshot(await options.workspace.findMemory(), options.snapshot);
  const arms: Arm[] = baseline ? ["memory", "baseline"] : ["memory"];
  return conduct(options, {
    kind: "eval",
    tasks,
    particulars: { snapshot, trials, baseline, repairs },
    perform: (run) =>
      attemptAll(run, { tasks, arms, trials, repairs, commit: snapshot.commit, agent: "actor", isVerified: true }),
    async report(run) {
      const attempts = attemptsIn(run, tasks);
      const seen = tasks.filter((task) => exposed.some(({ digest }) => digest === task.digest));
      return { snapshot, exposed: seen.map(({ name }) => name), ...compareArms(attempts, baseline), attempts };
    },
  });
}

export function requireSolutions(tasks: readonly Task[]): void {
  const unsolved = tasks.find((task) => !task.solve);
  if (unsolved) {
    throw new UserError(`The task ${unsolved.name} has no solution for the oracle to run.`, {
      fix: "Add solution/solve.sh to it.",
    });
  }
}

/** One attempt at each task, with no learning. */
export async function runTasks(options: RunTasksOptions): Promise<RunTasksResult> {
  const { tasks, agent = "actor", repairs = 0, verifier = true, workspace } = options;
  if (agent === "oracle") requireSolutions(tasks);
  if (agent === "actor" && !options.models)
    throw new UserError("The agent actor needs a model.", { fix: "Give one, or choose oracle or nop." });
  const snapshot =
    options.snapshot === undefined ? undefined : await readSnapshot(await workspace.findMemory(), options.snapshot);
  const models = options.models ?? ({} as { actor: Model });
  return conduct(
    { ...options, models },
    {
      kind: "run",
      tasks,
      particulars: { agent, snapshot: snapshot?.name, repairs, verifier },
      perform(run) {
        const commit = snapshot?.commit ?? (run.tally.start?.memory as string);
        return attemptAll(run, {
          tasks,
          arms: ["memory"],
          trials: 1,
          repairs,
          commit,
          agent,
          isVerified: verifier && agent === "actor",
        });
      },
      report: async (run) => ({ attempts: attemptsIn(run, tasks) }),
    },
  );
}
