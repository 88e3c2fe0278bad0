import pLimit from "p-limit";
import { nameOfAgent, needsModel, usesModel } from "../../adapters/agents/choice.ts";
import { environmentsOf, type Task } from "../../adapters/tasks/task.ts";
import { type Attempt, reportAttempt } from "../../audits/evaluation/attempts.ts";
import type { EpisodeState } from "../../audits/journal/run-state.ts";
import { isNewBranch } from "../../memory-dir/branches.ts";
import { readSnapshot } from "../../memory-dir/snapshots.ts";
import { UserError } from "../../primitives/errors.ts";
import { count } from "../../primitives/text.ts";
import { Attempts, attemptAll, requireEnded } from "../attempt/attempt.ts";
import { attemptAllBestOfK, endWaiting, tryAndChoose } from "../attempt/best-of-k.ts";
import { type AttemptResult, type AttemptSpec, measuredSpec, withJudges } from "../attempt/spec.ts";
import { planFeedback, requireRoomToLearn } from "../learning/feedback-plan.ts";
import { learn } from "../learning/learner.ts";
import { executeRun } from "../run/execute.ts";
import { requireMemoryToGive } from "../run/lesson-supply.ts";
import type { Run } from "../run/run.ts";
import {
  agentIn,
  type PlanOptions,
  type RunOptions,
  type RunPlan,
  type RunResult,
  settingsIn,
} from "../run/run-plan.ts";
import { parseScale } from "../run/scale.ts";
import { usesNotes, withDefaults } from "../run/settings.ts";

export type RunTasksOptions = RunTasksRequest & RunOptions;

interface RunTasksRequest extends PlanOptions {
  tasks: readonly Task[];
  /** Without it, the Actor gets the latest memory. */
  snapshot?: string;
  /** False runs the Actor alone. */
  verifier?: boolean;
  /** Takes the tasks as a stream, and learns from each before the next. */
  learn?: boolean;
  /** Tasks whose words are looked for in what it learns. */
  heldOut?: readonly Task[];
}

interface TasksReport {
  attempts: (Attempt & Partial<Pick<EpisodeState, "commit" | "refused" | "source" | "overwritten">>)[];
  /** With `learn`: the memory's commit when the run ended. */
  memory?: string;
}

export type RunTasksResult = RunResult & TasksReport;

/** One attempt at each task. */
export async function runTasks(options: RunTasksOptions): Promise<RunTasksResult> {
  return executeRun(await planTasks(options), options);
}

export async function planTasks(options: RunTasksRequest): Promise<RunPlan<TasksReport>> {
  const { workspace, tasks, snapshot, learn: learns = false, verifier = true, heldOut = [] } = options;
  const asked = settingsIn(options, learns ? { memory: "bank", feedback: "verifier" } : {});
  const environments = tasks.map(({ environment }) => environment);
  const feedback = learns ? planFeedback(asked, { tasks, environments, resume: options.resume }) : undefined;
  const given = feedback?.settings ?? { ...asked, feedback: undefined, check: undefined, rules: undefined };
  const settings = withDefaults(given);
  const agent = agentIn(options);
  const [isWorking, { scale }] = [usesModel(agent), settings];
  const unsolved = agent === "oracle" && !tasks.some(({ solve }) => solve) && tasks[0];
  if (unsolved)
    refuse(`The task ${unsolved.name} has no solution for the oracle to run.`, "Add solution/solve.sh to it.");
  if (!isWorking && (learns || scale))
    refuse(`The agent ${agent} neither learns nor scales.`, "Leave out --learn and --scale.");
  if (learns && snapshot !== undefined)
    refuse("A snapshot never changes, so --frozen cannot learn.", "Keep one of --frozen and --learn.");
  if (learns && !verifier && usesNotes(settings) && !(feedback?.byGrader && tasks.every(({ grade }) => grade)))
    refuse("To write notes, the Actor needs the Verifier's report.", "Leave out --no-verifier, or pass --memory bank.");
  const store = await workspace.findMemory();
  await isNewBranch(store, workspace.branch);
  const frozen = snapshot === undefined ? undefined : (await readSnapshot(store, snapshot)).commit;
  if (isWorking && !learns && !options.resume)
    await requireMemoryToGive(store, frozen ?? (await store?.head()), settings);

  const specsOf = (run: Run): AttemptSpec[] =>
    tasks.map((task) =>
      measuredSpec(run, {
        task,
        // The oracle and nop read no memory, so their attempts carry their own names.
        arm: isWorking ? "memory" : nameOfAgent(agent),
        trial: 1,
        memory: frozen ?? run.startCommit,
        isVerified: verifier && isWorking,
      }),
    );
  return {
    kind: "run",
    summary: `Attempt ${count(tasks.length, "task")} once each, with the agent ${nameOfAgent(agent)}${scale ? `, scaled as ${scale}` : ""}${learns ? ", and learn from each before the next" : ""}.`,
    settings: given,
    size: { episodes: tasks.length },
    tasks,
    environments: tasks.flatMap((task) => environmentsOf(task, true)),
    attempters: [{ agent }],
    does: {
      usesModels: isWorking,
      mayLackModels: !needsModel(agent) && !verifier && !learns && !scale,
      verifies: verifier && isWorking,
      grades: true,
      solves: agent === "oracle",
      learns,
    },
    recorded: { agent: settings.agent ?? "actor", snapshot, verifier, learns, standard: feedback?.standard },
    async prepare(host) {
      if (learns && usesNotes(settings))
        requireRoomToLearn(host, tasks, "Pass --memory bank, or practise with `rsi explore`.");
      await feedback?.prepare(host);
    },
    perform: async (run) =>
      learns
        ? learnFromEach(run, specsOf(run), heldOut)
        : void (await (parseScale(scale).tries > 1 ? attemptAllBestOfK : attemptAll)(run, specsOf(run))),
    async report(run, state) {
      const attempts = specsOf(run).flatMap(
        ({ id, rules }) => reportAttempt(state, id, { ...rules, ...parseScale(scale) }) ?? [],
      );
      if (!learns) return { attempts };
      const withCommits = attempts.map((attempt) => {
        const {
          commit = null,
          refused,
          source,
          overwritten,
        } = state.episodes.get(attempt.scaling?.chosen ?? attempt.id) ?? {};
        return { ...attempt, commit, refused, source, overwritten };
      });
      return { attempts: withCommits, memory: await run.memory.head() };
    },
  };
}

/** Attempts each task on the latest memory, and learns from it before the next. A try with a fault or no clear verdict teaches nothing. */
async function learnFromEach(
  run: Run,
  specs: readonly AttemptSpec[],
  heldOutTasks: readonly Task[],
): Promise<undefined> {
  await using attempts = new Attempts(run);
  const limit = pLimit(run.settings.concurrency);
  const heldOut = { tasks: heldOutTasks, environments: specs.map(({ task }) => task.environment) };
  const teaches = ({ status, fault, decision }: AttemptResult): boolean =>
    status === "waiting" && !fault && decision?.verdict !== "unverified";
  for (const spec of specs) {
    const [chosen, ...rest] = await tryAndChoose(
      attempts,
      withJudges(run, { ...spec, memory: await run.memory.head(), waitsTo: "learn" }),
      limit,
    );
    const others = rest.filter(teaches).map(({ id }) => attempts.workOf(id).learningInput());
    const ended = teaches(chosen)
      ? await learn(run, { ...attempts.workOf(chosen.id).learningInput(), others, heldOut })
      : chosen;
    await endWaiting(attempts, requireEnded([ended, ...rest]));
  }
}

function refuse(problem: string, fix: string): never {
  throw new UserError(problem, { fix });
}
