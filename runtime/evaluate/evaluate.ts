import { range } from "es-toolkit/math";
import { commandFilesOf } from "../../adapters/agents/builds.ts";
import { type Agent, needsModel, parseAgent, usesModel } from "../../adapters/agents/choice.ts";
import type { Model } from "../../adapters/models/model.ts";
import { environmentsOf, type Task } from "../../adapters/tasks/task.ts";
import { reportAttempt, type Scored } from "../../audits/evaluation/attempts.ts";
import { exposureBySelection } from "../../audits/evaluation/exposure.ts";
import { investmentIn } from "../../audits/evaluation/payback.ts";
import { type ArmMemory, needsTrial, type Report, reportOn } from "../../audits/evaluation/report.ts";
import { MAX_TRIALS, sequentialTail } from "../../audits/evaluation/statistics.ts";
import type { Arm } from "../../audits/journal/events.ts";
import type { RunState } from "../../audits/journal/run-state.ts";
import { requireClean } from "../../audits/memory/edits.ts";
import { countSources } from "../../audits/memory/sources.ts";
import type { Snapshot } from "../../memory-dir/snapshots.ts";
import { UserError } from "../../primitives/errors.ts";
import { shuffled } from "../../primitives/shuffle.ts";
import { count } from "../../primitives/text.ts";
import type { Models } from "../../roles/context.ts";
import { attemptAll } from "../attempt/attempt.ts";
import { attemptAllBestOfK } from "../attempt/best-of-k.ts";
import { type AttemptResult, type AttemptSpec, type MeasuredSpec, measuredSpec, UNAIDED } from "../attempt/spec.ts";
import { tasksSeenInCode } from "../repository/code-news.ts";
import { executeRun } from "../run/execute.ts";
import { requireMemoryToGive } from "../run/lesson-supply.ts";
import type { Run, SandboxHost } from "../run/run.ts";
import { type PlanOptions, type RunOptions, type RunPlan, type RunResult, settingsIn } from "../run/run-plan.ts";
import { parseScale } from "../run/scale.ts";
import { withDefaults } from "../run/settings.ts";
import { type ArmChoice, type Arms, chooseArms } from "./arms.ts";
import { type ArmSearch, searchArms, withoutCopies } from "./fairness.ts";
import { chooseNamedArms } from "./named-arms.ts";
export type EvaluateOptions = EvaluateRequest & RunOptions;

interface EvaluateRequest extends PlanOptions, ArmChoice {
  tasks: readonly Task[];
  /** False leaves the Verifier out wherever a task has a grader. */
  verifier?: boolean;
}

interface EvaluateReport extends Report {
  /** The memory of the first arm. It has no commit if it is empty. */
  snapshot: Pick<Snapshot, "name" | "hash"> & { commit: string | null };
  seed: number;
  /** With `untilClear`, as many as it took. */
  trials: number;
}

export type EvaluateResult = RunResult & EvaluateReport;

/** Measures snapshots against empty memory or other snapshots, with the same models, prompts and budgets. It never learns. */
export async function evaluate(options: EvaluateOptions): Promise<EvaluateResult> {
  return executeRun(await planEvaluation(options), options);
}

export async function planEvaluation(options: EvaluateRequest): Promise<RunPlan<EvaluateReport>> {
  const { workspace, verifier = true } = options;
  const settings = settingsIn(options, UNAIDED);
  const { trials, untilClear, failOnRegression, repairs } = withDefaults(settings);
  const fix = "Keep one of them.";
  const comparing = (failOnRegression && "--fail-on-regression") || (untilClear && "--until-clear");
  if (comparing && (options.baseline === false || options.arms?.length === 1))
    throw new UserError(`${comparing} needs a baseline, and there is none.`, {
      fix: "Leave out --no-baseline, or add a second --arm.",
    });
  if (repairs && !verifier)
    throw new UserError("--repairs needs the Verifier's report, and --no-verifier leaves that out.", { fix });
  const store = await workspace.findMemory();
  const arms = await (options.arms?.length ? chooseNamedArms(workspace, options) : chooseArms(store, options));
  const { memories } = arms;
  for (const { commit } of options.arms?.length ? memories : memories.slice(0, 1))
    if (commit) await requireMemoryToGive(store, commit, withDefaults(settings));
  const evaluation = new Evaluation(options, arms);
  const { tasks } = evaluation;
  const unsolved =
    memories.some(({ arm }) => evaluation.agentOf(arm) === "oracle") && !tasks.some(({ solve }) => solve) && tasks[0];
  if (unsolved)
    throw new UserError(`The task ${unsolved.name} has no solution for the oracle to run.`, {
      fix: "Add solution/solve.sh to it.",
    });
  const labels = memories.map(({ label }) => label).join(", ");
  const attempters = memories.map(({ arm, model }) => ({ agent: evaluation.agentOf(arm), model }));
  const verifies = tasks.some(({ grade }) => !grade) || (verifier && attempters.some(({ agent }) => usesModel(agent)));
  const more = untilClear ? ", and more until the effect is decided" : "";
  return {
    kind: "eval",
    summary: `Evaluate ${count(tasks.length, "task")} in ${count(memories.length, "arm")} (${labels}) of ${count(trials, "trial")}${more}. An attempt that the infrastructure spoils is made once more.`,
    settings,
    size: { episodes: tasks.length * memories.length * (untilClear ? MAX_TRIALS : trials) },
    tasks: options.tasks,
    environments: options.tasks.flatMap((task) => environmentsOf(task, true)),
    attempters,
    does: {
      usesModels: true,
      mayLackModels: !verifies && !settings.scale && !attempters.some(({ agent }) => needsModel(agent)),
      solves: attempters.some(({ agent }) => agent === "oracle"),
      verifies,
      grades: true,
      compares: memories.length > 1,
    },
    exposes: memories.some(({ without }) => without) ? "ablation" : undefined,
    recorded: { memories, verifier },
    prepare: (host) => evaluation.prepare(host, Boolean(settings.acceptSharedNotes || options.resume)),
    perform: (run) => evaluation.perform(run),
    report: (run, state) => evaluation.report(run, state),
  };
}

class Evaluation {
  /** Those that are attempted: copies are left out. */
  readonly tasks: Task[];
  readonly #options: EvaluateRequest;
  readonly #arms: Arms;
  #found: ArmSearch = { leaks: [], sharedNotes: [] };
  #trials = 0;

  constructor(options: EvaluateRequest, arms: Arms) {
    this.tasks = withoutCopies(options.tasks);
    this.#options = options;
    this.#arms = arms;
  }

  agentOf(arm: Arm): Agent {
    const own = this.#options.arms?.find(({ label }) => label === arm);
    const usual = settingsIn(this.#options).agent;
    const agent = own?.agent ?? usual;
    // The run's program is for its own agent or, if it names none, for whichever the arms do.
    return parseAgent(agent, own?.program ?? (agent === usual || !usual ? this.#options.agentProgram : undefined));
  }

  /** Audits and keeps the arms that are folders, and searches every memory for what would make the comparison unfair. */
  async prepare({ backend, secrets }: SandboxHost, acceptsSharedNotes: boolean): Promise<void> {
    const store = await this.#options.workspace.createMemory();
    for (const memory of this.#arms.memories) {
      const folder = this.#arms.folders?.get(memory.arm);
      if (folder) memory.commit = await store.keepAside(requireClean(folder.entries, secrets, folder.path).files);
    }
    const programs = this.#arms.memories.flatMap(({ arm }) => commandFilesOf(this.agentOf(arm)));
    this.#found = await searchArms(this.#arms.memories, this.tasks, { programs, store, backend, acceptsSharedNotes });
  }

  async perform(run: Run): Promise<undefined> {
    const { trials, untilClear, scale } = run.settings;
    const scored: Scored[] = [];
    const exposed = (await this.#exposures(run)).map(({ task }) => task);
    const { pairs, memories } = this.#arms;
    do {
      const next = range(this.#trials + 1, Math.max(trials, this.#trials + 1) + 1);
      const specs = next.flatMap((trial) => this.#specsInOrder(run, trial));
      this.#trials += next.length;
      const results = await (parseScale(scale).tries > 1 ? attemptAllBestOfK : attemptAll)(run, specs);
      scored.push(...specs.map((spec, index) => scoredOf(spec, results[index] as AttemptResult)));
    } while (
      untilClear &&
      this.#trials < MAX_TRIALS &&
      needsTrial(scored, { exposed, memories, arms: pairs[0] as [Arm, Arm], tail: sequentialTail(this.#trials) })
    );
  }

  async report(run: Run, state: RunState): Promise<EvaluateReport> {
    const { snapshot, memories, pairs, curve } = this.#arms;
    const { seed, scale, untilClear, failUnder, failOnRegression } = run.settings;
    const trials = Math.max(this.#trials, run.settings.trials);
    const { tasks } = this;
    const specs = tasks.flatMap((task) =>
      range(1, trials + 1).flatMap((trial) => memories.map((memory) => this.#specOf(run, task, memory, trial))),
    );
    const withCosts = memories.map(async (memory) => ({
      ...memory,
      exploration: await investmentIn(run.workspace, run.memory, memory.commit),
      sources: memory.without ? undefined : await countSources(run.memory, memory.commit),
    }));
    const report = reportOn({
      attempts: specs.flatMap(({ id, rules }) => reportAttempt(state, id, { ...rules, ...parseScale(scale) }) ?? []),
      memories: await Promise.all(withCosts),
      pairs,
      curve,
      exposures: await this.#exposures(run),
      tail: untilClear ? sequentialTail(trials) : undefined,
      design: {
        planned: specs.length,
        copies: this.#options.tasks.flatMap((task) => (tasks.includes(task) ? [] : task.name)),
        modelWritten: tasks.flatMap((task) => (task.writtenBy ? task.name : [])),
        ...this.#found,
      },
      failUnder,
      failOnRegression,
    });
    return {
      snapshot: { name: snapshot.name, hash: snapshot.hash, commit: memories[0]?.commit ?? null },
      seed,
      trials,
      ...report,
    };
  }

  #specOf(run: Run, task: Task, { arm, commit: memory, without, model }: ArmMemory, trial: number): MeasuredSpec {
    const agent = this.agentOf(arm);
    return measuredSpec(run, {
      task,
      arm,
      trial,
      memory,
      without,
      agent,
      models: model ? withActor(run, model) : run.models,
      isVerified: (this.#options.verifier !== false && usesModel(agent)) || !task.grade,
    });
  }

  /** The arms of a task run next to each other, so that a drift of the provider touches all, and none is always first. */
  #specsInOrder(run: Run, trial: number): MeasuredSpec[] {
    const { seed } = run.settings;
    return shuffled(this.tasks, `${seed} ${trial}`, (task) => task.name).flatMap((task) =>
      shuffled(this.#arms.memories, `${seed} ${trial} ${task.name}`, ({ arm }) => arm).map((memory) =>
        this.#specOf(run, task, memory, trial),
      ),
    );
  }

  async #exposures({ workspace, id, memory }: Run): Promise<Report["exposures"]> {
    const leaked = this.#found.leaks.map(({ digest }) => ({ digest, through: "leak" as const }));
    const seen = await Promise.all(
      this.#arms.memories.map(({ commit }) => (commit ? tasksSeenInCode(memory, commit, this.tasks) : [])),
    );
    const practised = seen.flat().map(({ digest }) => ({ digest, through: "exploration" as const }));
    const known = [...this.#arms.exposed, ...leaked, ...practised, ...(await exposureBySelection(workspace, id))];
    return this.tasks.flatMap((task) => {
      const through = [...new Set(known.filter(({ digest }) => digest === task.digest).map((one) => one.through))];
      return through.length > 0 ? { task: task.name, through } : [];
    });
  }
}

function scoredOf({ task, arm = "memory", trial = 1 }: AttemptSpec, { score, servedBy = {} }: AttemptResult): Scored {
  return { task: task.name, arm, trial, score, scoredBy: task.grade ? "grader" : "verifier", servedByRole: servedBy };
}

/** The run's models with another for the Actor. Those that judge stay the same in every arm. */
function withActor({ models, armModels }: Run, name: string): Models {
  const { actor, verifier = actor, bank = actor } = models;
  return { ...models, verifier, bank, actor: armModels.find((model) => model.name === name) as Model };
}
