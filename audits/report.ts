import type { Exposure } from "../memory-dir/snapshots.ts";
import { type Agreement, type Attempt, agreementOf } from "./attempts.ts";
import { type ArmSummary, type Comparison, compareArms, mayHurt } from "./comparison.ts";
import type { Arm } from "./events.ts";
import { type Investment, type Payback, paybackOf } from "./payback.ts";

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
  /** The arms' servers reported different model ids. */
  modelsDiffer: boolean;
  payback: Payback | null;
}

export interface Design {
  /** How many attempts there are once the run has finished. */
  planned: number;
  /** The tasks with the same instruction and environment as an earlier one. */
  copies: string[];
  /** The names of the tasks that a model wrote. */
  modelWritten: string[];
}

/** Its own figures are those of the first comparison. */
export interface Report extends Contrast, Design {
  memories: (ArmMemory & { exploration: Investment })[];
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

export interface Findings extends Conditions {
  attempts: Attempt[];
  memories: Report["memories"];
  /** The arms of the snapshots that are measured, oldest first, and those that they are measured against. */
  measured: readonly Arm[];
  references: readonly Arm[];
  exposures: Report["exposures"];
  design: Design;
}

export function reportOn(findings: Findings): Report {
  const { attempts, memories, measured, references, exposures } = findings;
  const memoryOf = (arm: Arm | null) => memories.find((memory) => memory.arm === arm);
  const exposed = exposures.map(({ task }) => task);
  const seen = attempts.filter(({ task }) => exposed.includes(task));
  const heldOut = attempts.filter(({ task }) => !exposed.includes(task));

  function contrast(arm: Arm, against: Arm | null): Contrast {
    const onExposed = seen.length > 0 ? compareArms(seen, arm, against) : null;
    const isExposedOnly = onExposed !== null && heldOut.length === 0;
    const main = isExposedOnly ? withoutCredit(onExposed) : compareArms(heldOut, arm, against);
    const served = (name: Arm): string =>
      `${[...new Set(attempts.flatMap((one) => (one.arm === name ? one.servedBy : [])))].sort()}`;
    const [own, other] = [memoryOf(arm), memoryOf(against)];
    return {
      arm,
      against,
      scope: isExposedOnly ? "exposed" : "held-out",
      ...main,
      onExposed,
      modelsDiffer: against !== null && Boolean(served(arm) && served(against)) && served(arm) !== served(against),
      payback: own && other && !other.without ? paybackOf(main, own.exploration, other.exploration) : null,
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
  const regressions = comparisons.filter(
    ({ arm, effect, onExposed }) => arm === first.arm && [effect, onExposed?.effect ?? null].some(mayHurt),
  );
  return {
    ...first,
    ...findings.design,
    memories,
    comparisons,
    exposed,
    exposures,
    curve: curve.length > 1 ? curve : null,
    agreement: agreementOf(attempts),
    failures: [
      ...shortfall(first.arms.memory, findings.failUnder),
      ...(findings.failOnRegression ? regressions : []).map((found) =>
        regression(found, memoryOf(found.against)?.label),
      ),
    ],
    attempts,
  };
}

/** A gain on practised tasks alone says nothing of others. A loss on them is still a loss. */
function withoutCredit(comparison: Comparison): Comparison {
  const { effect } = comparison;
  return effect?.conclusion === "helps"
    ? { ...comparison, effect: { ...effect, conclusion: "inconclusive", withheld: "exposure" } }
    : comparison;
}

function shortfall({ mean, worstMean }: ArmSummary, least: number | undefined): string[] {
  // A mean of fractions may miss by a rounding error.
  const isUnder = (value: number | null): boolean => least !== undefined && (value === null || value < least - 1e-9);
  const shown = (value: number | null): number => Number(value?.toFixed(4));
  if (isUnder(mean))
    return [`--fail-under ${least}: ${mean === null ? "there is no mean" : `the mean is ${shown(mean)}`}.`];
  return isUnder(worstMean) ? [`--fail-under ${least}: errors may hide a mean as low as ${shown(worstMean)}.`] : [];
}

function regression({ effect, onExposed }: Contrast, label: string | undefined): string {
  const isShown = [effect, onExposed?.effect].some((one) => one?.conclusion === "hurts");
  return `--fail-on-regression: ${isShown ? "the memory hurts" : "errors may hide that the memory hurts"}, against ${label}.`;
}
