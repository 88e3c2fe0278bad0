import { groupBy } from "es-toolkit/array";
import type { Exposure } from "../../memory-dir/snapshots.ts";
import type { Arm, Leak } from "../journal/events.ts";
import type { Sources } from "../memory/source-text.ts";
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
  /** The arms of the snapshots that are measured, oldest first, and those that they are measured against. */
  measured: readonly Arm[];
  references: readonly Arm[];
  exposures: Report["exposures"];
  design: Design;
  /** That of the effects' intervals, if not the usual one. */
  tail?: number;
}

export function reportOn(findings: ReportInput): Report {
  const { attempts, memories, measured, references, exposures, design, tail } = findings;
  const memoryOf = (arm: Arm | null) => memories.find((memory) => memory.arm === arm);
  const exposed = exposures.map(({ task }) => task);
  const seen = attempts.filter(({ task }) => exposed.includes(task));
  const heldOut = attempts.filter(({ task }) => !exposed.includes(task));

  const isUnfinished = attempts.filter(({ suspended }) => !suspended).length < design.planned;

  function contrast(arm: Arm, against: Arm | null): Contrast {
    const modelsDiffer = against !== null && areServedDifferently(attempts, arm, against);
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

  const comparisons = measured
    .toReversed()
    .flatMap((arm) =>
      (references.length > 0 ? references : [null])
        .filter((against) => against !== arm)
        .map((against) => contrast(arm, against)),
    );
  const curve = measured.map((arm) => {
    const { label, exploration } = memoryOf(arm) as Report["memories"][number];
    const { arms, effect } = contrast(arm, references[0] === arm ? null : (references[0] ?? null));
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
  { exposed, against, tail }: { exposed: readonly string[]; against: Arm; tail: number },
): boolean {
  const heldOut = attempts.filter(({ task }) => !exposed.includes(task));
  const effect = effectOfScores(heldOut.length > 0 ? heldOut : attempts, ["memory", against], tail);
  return effect.tasks > 0 && !isDecided(effect) && !areServedDifferently(attempts, "memory", against);
}

/** The Verifier's model counts only where its verdict is the score. */
function areServedDifferently(attempts: readonly Scored[], ...arms: Arm[]): boolean {
  const compared = attempts.filter(({ arm }) => arms.includes(arm));
  return Object.values(groupBy(compared, ({ task, trial }) => `${trial} ${task}`)).some((pair) =>
    (["actor", "verifier"] as const).some((role) => {
      const ids = pair.map(({ servedByRole }) => `${servedByRole[role]?.toSorted() ?? ""}`).filter(Boolean);
      return new Set(ids).size > 1 && (role === "actor" || pair[0]?.scoredBy === "verifier");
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
