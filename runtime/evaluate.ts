import type { Task } from "../adapters/tasks/task.ts";
import { exposureBySelection } from "../audits/exposure.ts";
import { investmentIn } from "../audits/payback.ts";
import { type ArmMemory, type Conditions, type Report, reportOn } from "../audits/report.ts";
import { isDecided, MAX_TRIALS, sequentialTail } from "../audits/statistics.ts";
import { UserError } from "../errors.ts";
import type { Snapshot } from "../memory-dir/snapshots.ts";
import type { MemoryStore } from "../memory-dir/store.ts";
import { shuffled } from "../shuffle.ts";
import { type ArmChoice, type Arms, chooseArms } from "./arms.ts";
import { attemptAll, attemptsAt, measuring, unaided } from "./attempts.ts";
import { conduct } from "./conduct.ts";
import type { EpisodeSpec } from "./episode.ts";
import { searchArms, withoutCopies } from "./fairness.ts";
import { requireReset } from "./prerequisites.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { requireMemoryToGive } from "./run-bank.ts";
import type { Scale } from "./scaling.ts";
import { parseScale, scaled } from "./scaling.ts";
import { DEFAULTS } from "./settings.ts";

export interface EvaluateOptions extends RunOptions, ArmChoice, Conditions {
  tasks: readonly Task[];
  trials?: number;
  /** Adds trials beyond `trials` until the headline is decided, or a budget ends. */
  untilClear?: boolean;
  repairs?: number;
  /** False leaves the Verifier out wherever a task has a grader. */
  verifier?: boolean;
  /** Measures even where a task's environment holds the text of a note. */
  acceptSharedNotes?: boolean;
  /** The same in every arm. */
  scale?: Scale;
  /** Decides the order of the attempts. */
  seed?: number;
}

export interface EvaluateResult extends RunResult, Report {
  snapshot: Pick<Snapshot, "name" | "hash" | "commit">;
  seed: number;
  /** With `untilClear`, as many as it took. */
  trials: number;
}

/** Rejects with `UserError` if there can be no such evaluation. */
export async function planEvaluation(options: Omit<EvaluateOptions, "tasks" | "backend" | "models">): Promise<Arms> {
  const fix = "Keep one of them.";
  const comparing = (options.failOnRegression && "--fail-on-regression") || (options.untilClear && "--until-clear");
  if (comparing && options.baseline === false)
    throw new UserError(`${comparing} needs a baseline, and --no-baseline leaves that out.`, { fix });
  if (options.repairs && options.verifier === false)
    throw new UserError("--repairs needs the Verifier's report, and --no-verifier leaves that out.", { fix });
  const memory = await options.workspace.findMemory();
  const arms = await chooseArms(memory, options);
  await requireMemoryToGive(memory as MemoryStore, arms.snapshot.commit, options.settings);
  return arms;
}

/** Measures snapshots against empty memory or other snapshots, with the same models, prompts and budgets. It never learns. */
export async function evaluate(given: EvaluateOptions): Promise<EvaluateResult> {
  const options = await unaided(given);
  const { scale, failUnder, failOnRegression, repairs, untilClear, verifier = true } = options;
  const { trials = DEFAULTS.trials, seed = DEFAULTS.seed } = options;
  const { snapshot, memories, measured, references, exposed } = await planEvaluation(options);
  const tasks = withoutCopies(options.tasks);
  if (memories.length > 1) requireReset(tasks, options);
  const { leaks, sharedNotes } = await searchArms(memories, tasks, options);
  const { name, hash, commit } = snapshot;
  const { tries } = parseScale(scale);
  const numbers = Array.from({ length: trials }, (_, index) => index + 1);

  function specOf(run: Run, task: Task, { arm, commit: memory, without }: ArmMemory, trial: number): EpisodeSpec {
    const rules = { ...measuring(run, task, repairs), isVerified: verifier || !task.grade };
    return scaled({ episode: `${task.name}.${arm}.${trial}`, task, arm, trial, memory, without, rules }, scale);
  }

  /** The arms of a task run next to each other, so that a drift of the provider touches all, and none is always first. */
  function specsOf(run: Run, trial: number): EpisodeSpec[] {
    return shuffled(tasks, `${seed} ${trial}`, (task) => task.name).flatMap((task) =>
      shuffled(memories, `${seed} ${trial} ${task.name}`, ({ arm }) => arm).map((memory) =>
        specOf(run, task, memory, trial),
      ),
    );
  }

  async function needsTrial(run: Run): Promise<boolean> {
    const effect = untilClear && numbers.length < MAX_TRIALS && (await report(run)).effect;
    // No trial mends errors in every pair, or arms that are served by different models.
    return Boolean(effect && effect.tasks > 0 && effect.withheld !== "models" && !isDecided(effect));
  }

  async function perform(run: Run): Promise<undefined> {
    await attemptAll(
      run,
      numbers.flatMap((trial) => specsOf(run, trial)),
    );
    while (await needsTrial(run)) await attemptAll(run, specsOf(run, numbers.push(numbers.length + 1)));
  }

  async function report(run: Run): Promise<Omit<EvaluateResult, keyof RunResult>> {
    const known = [
      ...exposed,
      ...leaks.map(({ digest }) => ({ digest, through: "leak" as const })),
      ...(await exposureBySelection(run.workspace, run.id)),
    ];
    const exposures = tasks.flatMap((task) => {
      const through = [...new Set(known.filter(({ digest }) => digest === task.digest).map((one) => one.through))];
      return through.length > 0 ? { task: task.name, through } : [];
    });
    const specs = tasks.flatMap((task) =>
      numbers.flatMap((trial) => memories.map((memory) => specOf(run, task, memory, trial))),
    );
    const withCosts = memories.map(async (memory) => ({
      ...memory,
      exploration: await investmentIn(run.workspace, run.memory, memory.commit),
    }));
    const findings = {
      attempts: attemptsAt(run, specs),
      memories: await Promise.all(withCosts),
      measured,
      references,
      exposures,
      tail: untilClear ? sequentialTail(numbers.length) : undefined,
    };
    const copies = options.tasks.flatMap((task) => (tasks.includes(task) ? [] : task.name));
    const modelWritten = tasks.flatMap((task) => (task.writtenBy ? task.name : []));
    const design = { planned: specs.length, copies, modelWritten, leaks, sharedNotes };
    return {
      snapshot: { name, hash, commit },
      seed,
      trials: numbers.length,
      ...reportOn({ ...findings, design, failUnder, failOnRegression }),
    };
  }

  const exposes = memories.some(({ without }) => without) ? "ablation" : undefined;
  return conduct(options, {
    kind: "eval",
    grades: true,
    tries,
    memory: "both",
    tasks: options.tasks,
    exposes,
    particulars: { memories, trials, untilClear, repairs, verifier, seed, scale },
    perform,
    report,
  });
}
