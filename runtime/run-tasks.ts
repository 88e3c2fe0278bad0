import type { Task } from "../adapters/tasks/task.ts";
import type { Attempt } from "../audits/attempts.ts";
import { UserError } from "../errors.ts";
import { readSnapshot } from "../memory-dir/snapshots.ts";
import type { Models } from "../roles/context.ts";
import { attemptAll, attemptsAt, measuring } from "./attempts.ts";
import { conduct } from "./conduct.ts";
import type { Agent, EpisodeSpec } from "./episode.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";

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

  function specsOf(run: Run): EpisodeSpec[] {
    const memory = snapshot?.commit ?? (run.tally.start?.memory as string);
    return tasks.map((task) => ({
      ...{ episode: `${task.name}.memory.1`, task, arm: "memory", trial: 1, agent, memory },
      rules: { ...measuring(run, task, repairs), isVerified: verifier && agent === "actor" },
    }));
  }

  return conduct(
    { ...options, models: options.models ?? ({} as Models) },
    {
      kind: "run",
      tasks,
      particulars: { agent, snapshot: snapshot?.name, repairs, verifier },
      perform: async (run) => void (await attemptAll(run, specsOf(run), { retries: false })),
      report: async (run) => ({ attempts: attemptsAt(run, specsOf(run)) }),
    },
  );
}
