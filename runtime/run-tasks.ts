import type { Task } from "../adapters/tasks/task.ts";
import type { Attempt } from "../audits/attempts.ts";
import { UserError } from "../errors.ts";
import { readSnapshot } from "../memory-dir/snapshots.ts";
import type { Models } from "../roles/context.ts";
import { attemptAll, attemptsAt, measuring } from "./attempts.ts";
import { conduct } from "./conduct.ts";
import type { Agent, EpisodeSpec } from "./episode.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { requireMemoryToGive } from "./run-bank.ts";
import type { Scale } from "./scaling.ts";
import { parseScale, scaled } from "./scaling.ts";
import { stream } from "./stream.ts";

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
  scale?: Scale;
  /** Takes the tasks as a stream, and learns from each before the next. */
  learn?: boolean;
  /** Tasks whose words are looked for in what it learns. */
  heldOut?: readonly Task[];
}

export interface RunTasksResult extends RunResult {
  attempts: (Attempt & { commit?: string | null; refused?: string[] })[];
  /** With `learn`: the memory's commit when the run ended. */
  memory?: string;
}

/** Rejects with `UserError` if there can be no such run. Resolves to the commit of its snapshot, if it has one. */
export async function planTasks(options: Omit<RunTasksOptions, "backend">): Promise<string | undefined> {
  const { workspace, tasks, agent = "actor", snapshot, learn, scale, verifier = true, settings } = options;
  const refuse = (problem: string, fix: string): never => {
    throw new UserError(problem, { fix });
  };
  const unsolved = agent === "oracle" && tasks.find((task) => !task.solve);
  if (unsolved)
    refuse(`The task ${unsolved.name} has no solution for the oracle to run.`, "Add solution/solve.sh to it.");
  parseScale(scale);
  if (agent !== "actor" && (learn || scale))
    refuse(`The agent ${agent} neither learns nor scales.`, "Leave out --learn and --scale.");
  if (learn && snapshot !== undefined)
    refuse("A snapshot never changes, so --frozen cannot learn.", "Keep one of --frozen and --learn.");
  if (learn && !verifier && (settings?.memory ?? "bank") !== "bank")
    refuse("Notes are written on the Verifier's report.", "Leave out --no-verifier, or pass --memory bank.");
  const memory = await workspace.findMemory();
  const frozen = snapshot === undefined ? undefined : (await readSnapshot(memory, snapshot)).commit;
  if (agent === "actor" && !learn && !options.resume)
    await requireMemoryToGive(memory, frozen ?? (await memory?.head()), settings);
  return frozen;
}

/** One attempt at each task. */
export async function runTasks(options: RunTasksOptions): Promise<RunTasksResult> {
  const { tasks, agent = "actor", repairs = 0, verifier = true, snapshot, scale, learn: learns = false } = options;
  if (agent === "actor" && !options.models)
    throw new UserError("The agent actor needs a model.", { fix: "Give one, or choose oracle or nop." });
  const frozen = await planTasks(options);
  const sealed = tasks.find(({ grade, grader }) => grade && !grader?.staysOutside);
  if (sealed && learns && (options.settings?.memory ?? "bank") !== "bank" && options.backend.capabilities.machines) {
    throw new UserError(`The Actor would write its notes on a machine that has held the grader of ${sealed.name}.`, {
      fix: "Pass --memory bank, or practise with `rsi explore`.",
    });
  }

  function specsOf(run: Run): EpisodeSpec[] {
    const memory = frozen ?? (run.tally.start?.memory as string);
    return tasks.map((task) => {
      const rules = { ...measuring(run, task, repairs), isVerified: verifier && agent === "actor" };
      return scaled(
        { episode: `${task.name}.memory.1`, task, arm: "memory", trial: 1, agent, memory, rules, learns },
        scale,
      );
    });
  }

  async function report(run: Run): Promise<Omit<RunTasksResult, keyof RunResult>> {
    const attempts = attemptsAt(run, specsOf(run));
    if (!learns) return { attempts };
    const withCommits = attempts.map((attempt) => {
      const { commit = null, refused } = run.tally.episodes.get(attempt.scaling?.chosen ?? attempt.id) ?? {};
      return { ...attempt, commit, refused };
    });
    return { attempts: withCommits, memory: await run.memory.head() };
  }

  return conduct(
    { ...options, models: options.models ?? ({} as Models) },
    {
      kind: "run",
      tasks,
      learns,
      memory: learns ? "bank" : "both",
      report,
      grades: true,
      solves: agent === "oracle",
      tries: parseScale(scale).tries,
      particulars: { agent, snapshot, repairs, verifier, scale, learns },
      perform: async (run) =>
        learns
          ? stream(run, specsOf(run), options.heldOut)
          : void (await attemptAll(run, specsOf(run), { retries: false })),
    },
  );
}
