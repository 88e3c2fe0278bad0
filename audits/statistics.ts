import jStat from "jstat";

const TAIL = 0.025;

export interface Effect {
  /** The mean over tasks of memory's score less the baseline's. These three are null with no whole pair. */
  difference: number | null;
  low: number | null;
  high: number | null;
  conclusion: "helps" | "hurts" | "inconclusive";
  tasks: number;
}

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * A 95% interval for the mean of per-task differences, which lie within `span` of zero.
 *
 * It is Student's interval, widened where needed to allow for tasks unlike any that were seen. A sample of n misses
 * a share `1 - TAIL^(1/n)` of all tasks with probability TAIL, and those could lie at either extreme. So a few equal
 * differences give an exact bound, and never an interval of no width.
 */
export function pairedEffect(differences: readonly number[], span = 1): Effect {
  const tasks = differences.length;
  if (tasks === 0) return { difference: null, low: null, high: null, conclusion: "inconclusive", tasks };
  const difference = mean(differences);
  const variance = mean(differences.map((value) => (value - difference) ** 2)) / Math.max(1, tasks - 1);
  const margin = tasks > 1 ? jStat.studentt.inv(1 - TAIL, tasks - 1) * Math.sqrt(variance) : 0;
  const unseen = 1 - TAIL ** (1 / tasks);
  const low = Math.max(-span, difference - Math.max(margin, unseen * (span + difference)));
  const high = Math.min(span, difference + Math.max(margin, unseen * (span - difference)));
  return { difference, low, high, conclusion: low > 0 ? "helps" : high < 0 ? "hurts" : "inconclusive", tasks };
}
