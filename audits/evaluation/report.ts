import { groupBy } from "es-toolkit/array";
import type { Exposure } from "../../memory-dir/snapshots.ts";
import type { Arm, Leak } from "../journal/events.ts";
import type { Sources } from "../memory/source-text.ts";
import { type ArmTally, tallyArm } from "./arm-tally.ts";
import { type Agreement, type Attempt, agreementOf, type Scored } from "./attempts.ts";
import { type ArmSummary, type Comparison, compareArms, effectOfScores, mayHurt, withhold } from "./comparison.ts";
import { type Investment, type Payback, paybackOf } from "./payback.ts";
import { isDecided } from "./statistics.ts";
import { REASONS, type Withholding } from "./withholding.ts";

/** The memory of one arm. */
export interface ArmMemory {
  arm: Arm;
  /** For people: `v1`, `empty` or `v1 without a.md`. */
  label: string;
  /** Null for empty memory. */
  commit: string | null;
  without?: string;
  /** Of an arm that the user has labelled: its memory's name, and its model and its agent if those are not the run's. */
  name?: string;
  model?: string;
  agent?: string;
}

export interface Contrast extends Comparison {
  arm: Arm;
  against: Arm | null;
  /** Which tasks the figures are of. It is `exposed` only if none is held out. */
  scope: "held-out" | "exposed";
  /** The same figures for the exposed tasks, if there are any. */
  onExposed: Comparison | null;
  /** In some pair, the servers reported different ids for a model that decides the score. */
  modelsDiffer: boolean;
  payback: Payback | null;
}

export interface SharedNote {
  task: string;
  /** The environment's file, and the note or lesson whose text it has. */
  file: string;
  note: string;
}

export interface Design {
  /** How many attempts there are once the run has finished. */
  planned: number;
  /** The tasks with the same instruction and environment as an earlier one. They are not attempted. */
  copies: string[];
  /** Where an arm's memory has the words of a task's solution, grader or instruction. */
  leaks?: Leak[];
  /** Notes that a task's environment holds too, so that every arm could read them. */
  sharedNotes?: SharedNote[];
  /** The names of the tasks that a model wrote. */
  modelWritten: string[];
}

/** Its own figures are those of the first comparison. */
export interface Report extends Contrast, Design {
  /** A result of release 0.1.0 has no sources. */
  memories: (ArmMemory & { exploration: Investment; sources?: Sources })[];
  comparisons: Contrast[];
  /** The names of the tasks that had a part in making or picking some arm's memory, and so are not held out. */
  exposed: string[];
  exposures: { task: string; through: Exposure["through"][] }[];
  /** With several snapshots, each against the baseline, in the order given. */
  curve: ({ snapshot: string; commits: number; mean: number | null } & Pick<Contrast, "arm" | "effect">)[] | null;
  /** Absent in results of release 0.1.0. */
  byArm?: ArmTally[];
  agreement: Agreement;
  /** The `--fail-*` conditions that were met, in words. */
  failures: string[];
  attempts: Attempt[];
}

export interface Conditions {
  /** The least mean of the memory arm. */
  failUnder?: number;
  failOnRegression?: boolean;
}

export interface ReportInput extends Conditions {
  attempts: Attempt[];
  memories: Report["memories"];
  /** The comparisons, the headline first, and the arms of a learning curve, oldest first. */
  pairs: readonly [Arm, Arm | null][];
  curve?: readonly Arm[];
  exposures: Report["exposures"];
  design: Design;
  /** That of the effects' intervals, if not the usual one. */
  tail?: number;
}

export function reportOn(findings: ReportInput): Report {
  const { attempts, memories, pairs, exposures, design, tail } = findings;
  const memoryOf = (arm: Arm | null) => memories.find((memory) => memory.arm === arm);
  const exposed = exposures.map(({ task }) => task);
  const seen = attempts.filter(({ task }) => exposed.includes(task));
  const heldOut = attempts.filter(({ task }) => !exposed.includes(task));

  const isUnfinished = attempts.filter(({ suspended }) => !suspended).length < design.planned;

  function contrast(arm: Arm, against: Arm | null): Contrast {
    const modelsDiffer = against !== null && areServedDifferently(attempts, memories, [arm, against]);
    const withheld = isUnfinished ? "unfinished" : modelsDiffer ? "models" : undefined;
    function compare(some: readonly Attempt[]): Comparison {
      const comparison = compareArms(some, arm, against, tail);
      return withheld ? withhold(comparison, withheld) : comparison;
    }
    const onExposed = seen.length > 0 ? compare(seen) : null;
    const isExposedOnly = onExposed !== null && heldOut.length === 0;
    const main = isExposedOnly ? withoutCredit(onExposed) : compare(heldOut);
    const [own, other] = [memoryOf(arm), memoryOf(against)];
    return {
      arm,
      against,
      scope: isExposedOnly ? "exposed" : "held-out",
      ...main,
      onExposed,
      modelsDiffer,
      payback: own && other && !other.without && !withheld ? paybackOf(main, own.exploration, other.exploration) : null,
    };
  }

  const comparisons = pairs.map(([arm, against]) => contrast(arm, against));
  const baseline = pairs[0]?.[1] ?? null;
  const curve = (findings.curve ?? []).map((arm) => {
    const { label, exploration } = memoryOf(arm) as Report["memories"][number];
    const { arms, effect } = contrast(arm, baseline === arm ? null : baseline);
    return { arm, snapshot: label, commits: exploration.commits, mean: arms.memory.mean, effect };
  });
  const first = comparisons[0] as Contrast;
  const headlines = comparisons.filter(({ arm }) => arm === first.arm);
  const doubt = isUnfinished ? "unfinished" : headlines.some(({ modelsDiffer }) => modelsDiffer) ? "models" : undefined;
  return {
    ...first,
    ...design,
    memories,
    comparisons,
    exposed,
    exposures,
    curve: curve.length > 1 ? curve : null,
    byArm: memories.map(({ arm }) => tallyArm(arm, heldOut.length > 0 ? heldOut : attempts)),
    agreement: agreementOf(attempts),
    failures: doubt
      ? unproven(findings, doubt)
      : [
          ...shortfall(first.arms.memory, findings.failUnder),
          ...(findings.failOnRegression ? headlines : []).flatMap((one) =>
            regression(one, memoryOf(one.against)?.label),
          ),
        ],
    attempts,
  };
}

/** Whether another trial could decide the headline. None mends errors in every pair, or arms that are served by different models. */
export function needsTrial(
  attempts: readonly Scored[],
  {
    exposed,
    memories,
    arms,
    tail,
  }: { exposed: readonly string[]; memories: readonly ArmMemory[]; arms: [Arm, Arm]; tail: number },
): boolean {
  const heldOut = attempts.filter(({ task }) => !exposed.includes(task));
  const effect = effectOfScores(heldOut.length > 0 ? heldOut : attempts, arms, tail);
  return effect.tasks > 0 && !isDecided(effect) && !areServedDifferently(attempts, memories, arms);
}

/** The Actor's model counts only where the arms are meant to share it, and the Verifier's where its verdict is the score. */
function areServedDifferently(attempts: readonly Scored[], memories: readonly ArmMemory[], arms: Arm[]): boolean {
  const sharesModel = new Set(memories.flatMap(({ arm, model }) => (arms.includes(arm) ? [model] : []))).size === 1;
  const compared = attempts.filter(({ arm }) => arms.includes(arm));
  return Object.values(groupBy(compared, ({ task, trial }) => `${trial} ${task}`)).some((pair) =>
    (["actor", "verifier"] as const).some((role) => {
      const ids = pair.map(({ servedByRole }) => `${servedByRole[role]?.toSorted() ?? ""}`).filter(Boolean);
      return new Set(ids).size > 1 && (role === "actor" ? sharesModel : pair[0]?.scoredBy === "verifier");
    }),
  );
}

/** A gain on practised tasks alone says nothing of others. A loss on them is still a loss. */
function withoutCredit(comparison: Comparison): Comparison {
  const { conclusion, general } = comparison.effect ?? {};
  return [conclusion, general?.conclusion].includes("helps") ? withhold(comparison, "exposure") : comparison;
}

/** A `--fail-*` condition is met where the figures can show nothing. */
function unproven({ failUnder, failOnRegression }: Conditions, doubt: Withholding): string[] {
  const flags = [failUnder !== undefined && `--fail-under ${failUnder}`, failOnRegression && "--fail-on-regression"];
  return flags.flatMap((flag) => (flag ? `${flag}: nothing is shown, since ${REASONS[doubt]}.` : []));
}

function shortfall({ mean, worstMean }: ArmSummary, least: number | undefined): string[] {
  // A mean of fractions may miss by a rounding error.
  const isUnder = (value: number | null): boolean => least !== undefined && (value === null || value < least - 1e-9);
  const shown = (value: number | null): number => Number(value?.toFixed(4));
  if (isUnder(mean))
    return [`--fail-under ${least}: ${mean === null ? "there is no mean" : `the mean is ${shown(mean)}`}.`];
  return isUnder(worstMean) ? [`--fail-under ${least}: errors may hide a mean as low as ${shown(worstMean)}.`] : [];
}

function regression({ effect, onExposed }: Contrast, label: string | undefined): string[] {
  const effects = [effect, onExposed?.effect ?? null];
  const finding = effects.some((one) => one?.conclusion === "hurts")
    ? "the memory hurts"
    : (effects.some(mayHurt) || effect?.tasks === 0) && "errors may hide that the memory hurts";
  return finding ? [`--fail-on-regression: ${finding}, against ${label}.`] : [];
}
