import { environmentsOf, type Task } from "../../adapters/tasks/task.ts";
import { auditShow, type CommitDetail } from "../../audits/memory/audit-log.ts";
import { readLog } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { count } from "../../primitives/text.ts";
import { attemptAll } from "../attempt/attempt.ts";
import { measuredSpec, UNAIDED } from "../attempt/spec.ts";
import { executeRun } from "../run/execute.ts";
import type { Run } from "../run/run.ts";
import {
  type PlanOptions,
  type RunOptions,
  type RunPlan,
  type RunResult,
  settingsIn,
  workingAgentIn,
} from "../run/run-plan.ts";
import { withDefaults } from "../run/settings.ts";
import { type Judgement, PATIENCE, Search, type SearchEnd } from "./search.ts";

export type BisectOptions = BisectRequest & RunOptions;

interface BisectRequest extends PlanOptions {
  tasks: readonly Task[];
  /** Commits or snapshots. `good` may be `empty`, and lies in the history of `bad`. */
  good: string;
  bad: string;
}

export interface Bisection {
  task: string;
  /** `undecided`: a commit was too noisy to judge. `unfinished`: the run stopped. */
  outcome: "found" | "no-drop" | "undecided" | "unfinished";
  /** The first bad commit, and its cause and diff. */
  commit: string | null;
  detail: CommitDetail | null;
  /** With a drop, the last commit known to be good and the first known to be bad. */
  range: { good: string; bad: string } | null;
  tested: { commit: string; scores: (number | null)[]; judged: Judgement | null }[];
}

export type BisectResult = RunResult & BisectReport;

interface BisectReport {
  branch: string;
  errors: { id: string; error: string }[];
  good: string;
  bad: string;
  /** That of the first task for which one was found. */
  commit: string | null;
  tasks: Bisection[];
}

/** `good`, and then each commit up to `bad` that changed the memory. */
async function lineBetween(memory: MemoryStore, good: string, bad: string): Promise<string[]> {
  const [first, last] = [await memory.resolve(good), await memory.resolve(bad)];
  const between = await readLog(memory, ["--first-parent", "--reverse", last, `^${first}`]);
  const changes = between.filter(({ files }) => files.length > 0);
  if (between[0]?.parent === first && changes.length > 0) return [first, ...changes.map(({ commit }) => commit)];
  const problem =
    first === last || between[0]?.parent === first
      ? "have the same memory"
      : "are not an older and a newer commit of one history";
  throw new UserError(`--good ${good} and --bad ${bad} ${problem}.`, {
    fix: "Choose them from `rsi audit log`, the older as --good. `empty` is the start of every history.",
  });
}

/** Finds, for each task, the commit at which it began to fail. */
export async function bisect(options: BisectOptions): Promise<BisectResult> {
  return executeRun(await planBisect(options), options);
}

export async function planBisect(options: BisectRequest): Promise<RunPlan<BisectReport>> {
  const { workspace, tasks } = options;
  const settings = settingsIn(options, UNAIDED);
  const line = await lineBetween(await workspace.requireMemory(), options.good, options.bad);
  const at = (position: number): string => line[position] as string;
  const ends = { good: 0, bad: line.length - 1 };
  const searches = new Map<Task, { search: Search; end?: SearchEnd }>();

  async function perform(run: Run): Promise<undefined> {
    for (const task of tasks) {
      const search = new Search(async (position, trials) => {
        const specs = trials.map((trial) =>
          measuredSpec(run, { task, arm: `commit-${position}`, trial, memory: at(position) }),
        );
        return (await attemptAll(run, specs)).map(({ score }) => score);
      }, run.settings.repeats);
      searches.set(task, { search });
      searches.set(task, { search, end: await search.find(ends) });
    }
  }

  async function describe(task: Task): Promise<Bisection> {
    const { search, end } = searches.get(task) ?? {};
    const commit = end?.isDrop && end.bad - end.good === 1 ? at(end.bad) : null;
    const tested = [...(search?.tested ?? [])].sort(([one], [other]) => one - other);
    const isUnscored = tested.some(([, { scores }]) => scores.every((score) => score === null));
    const isUndecided = end?.isDrop || isUnscored || tested.some(([, { judged }]) => judged === "undecided");
    return {
      task: task.name,
      outcome: !end ? "unfinished" : commit ? "found" : isUndecided ? "undecided" : "no-drop",
      commit,
      detail: commit ? await auditShow(workspace, commit) : null,
      range: end?.isDrop ? { good: at(end.good), bad: at(end.bad) } : null,
      tested: tested.map(([position, { scores, judged = null }]) => ({ commit: at(position), scores, judged })),
    };
  }

  const range = { good: at(ends.good), bad: at(ends.bad) };
  const between = Math.ceil(Math.log2(ends.bad));
  return {
    kind: "bisect",
    summary: `Search ${count(ends.bad, "commit")} for each of ${count(tasks.length, "task")}: both ends, and at most ${between} between them.`,
    settings,
    size: { episodes: tasks.length * (between + 2) * withDefaults(settings).repeats * PATIENCE },
    tasks,
    environments: tasks.flatMap((task) => environmentsOf(task, true)),
    attempters: [{ agent: workingAgentIn(options, "a bisection") }],
    does: { usesModels: true, verifies: true, grades: true, compares: true },
    exposes: "bisect",
    recorded: range,
    perform,
    async report(_run, state) {
      const errors = [...state.episodes.values()].flatMap(({ id, error }) => (error ? { id, error } : []));
      const found = await Promise.all(tasks.map(describe));
      return {
        branch: workspace.branch,
        errors,
        ...range,
        commit: found.find(({ commit }) => commit)?.commit ?? null,
        tasks: found,
      };
    },
  };
}
