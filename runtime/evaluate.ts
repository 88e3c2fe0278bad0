import type { Task } from "../adapters/tasks/task.ts";
import { exposureBySelection } from "../audits/exposure.ts";
import { investmentIn } from "../audits/payback.ts";
import { type ArmMemory, type Conditions, type Report, reportOn } from "../audits/report.ts";
import { UserError } from "../errors.ts";
import type { Snapshot } from "../memory-dir/snapshots.ts";
import type { MemoryStore } from "../memory-dir/store.ts";
import { shuffled } from "../shuffle.ts";
import { type ArmChoice, type Arms, chooseArms } from "./arms.ts";
import { attemptAll, attemptsAt, measuring } from "./attempts.ts";
import { conduct } from "./conduct.ts";
import type { EpisodeSpec } from "./episode.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";
import { requireMemoryToGive } from "./run-bank.ts";
import type { Scale } from "./scaling.ts";
import { parseScale, scaled } from "./scaling.ts";
import { DEFAULTS } from "./settings.ts";

export interface EvaluateOptions extends RunOptions, ArmChoice, Conditions {
  tasks: readonly Task[];
  trials?: number;
  repairs?: number;
  /** The same in every arm. */
  scale?: Scale;
  /** Decides the order of the attempts. */
  seed?: number;
}

export interface EvaluateResult extends RunResult, Report {
  snapshot: Pick<Snapshot, "name" | "hash" | "commit">;
  seed: number;
}

/** Rejects with `UserError` if there can be no such evaluation. */
export async function planEvaluation(
  options: ArmChoice & Conditions & Pick<RunOptions, "workspace" | "settings">,
): Promise<Arms> {
  if (options.failOnRegression && options.baseline === false) {
    throw new UserError("--fail-on-regression needs a baseline, and --no-baseline leaves that out.", {
      fix: "Keep one of them.",
    });
  }
  const memory = await options.workspace.findMemory();
  const arms = await chooseArms(memory, options);
  await requireMemoryToGive(memory as MemoryStore, arms.snapshot.commit, options.settings);
  return arms;
}

/** Measures snapshots against empty memory or other snapshots, with the same models, prompts and budgets. It never learns. */
export async function evaluate(options: EvaluateOptions): Promise<EvaluateResult> {
  const { tasks, scale, failUnder, failOnRegression } = options;
  const { trials = DEFAULTS.trials, repairs = DEFAULTS.repairs, seed = DEFAULTS.seed } = options;
  const { snapshot, memories, measured, references, exposed } = await planEvaluation(options);
  const { name, hash, commit } = snapshot;
  const { tries } = parseScale(scale);
  const numbers = Array.from({ length: trials }, (_, index) => index + 1);

  function specOf(run: Run, task: Task, { arm, commit: memory, without }: ArmMemory, trial: number): EpisodeSpec {
    return scaled(
      {
        episode: `${task.name}.${arm}.${trial}`,
        task,
        arm,
        trial,
        memory,
        without,
        rules: measuring(run, task, repairs),
      },
      scale,
    );
  }

  /** The arms of a task run next to each other, so that a drift of the provider touches all, and none is always first. */
  async function perform(run: Run): Promise<undefined> {
    const order = numbers.flatMap((trial) =>
      shuffled(tasks, `${seed} ${trial}`, (task) => task.name).flatMap((task) =>
        shuffled(memories, `${seed} ${trial} ${task.name}`, ({ arm }) => arm).map((memory) =>
          specOf(run, task, memory, trial),
        ),
      ),
    );
    await attemptAll(run, order);
  }

  async function report(run: Run): Promise<Omit<EvaluateResult, keyof RunResult>> {
    const known = [...exposed, ...(await exposureBySelection(run.workspace, run.id))];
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
    };
    const firsts = new Map(tasks.toReversed().map((task) => [task.digest, task]));
    const copies = tasks.flatMap((task) => (firsts.get(task.digest) === task ? [] : task.name));
    const modelWritten = tasks.flatMap((task) => (task.writtenBy ? task.name : []));
    const design = { planned: specs.length, copies, modelWritten };
    return {
      snapshot: { name, hash, commit },
      seed,
      ...reportOn({ ...findings, design, failUnder, failOnRegression }),
    };
  }

  const exposes = memories.some(({ without }) => without) ? "ablation" : undefined;
  return conduct(options, {
    kind: "eval",
    grades: true,
    tries,
    memory: "both",
    tasks,
    exposes,
    particulars: { memories, trials, repairs, seed, scale },
    perform,
    report,
  });
}
