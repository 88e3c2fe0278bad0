import jStat from "jstat";

const TAIL = 0.025;
const POWER = 0.8;
/** As a share of the scores' range: the least effect for which more tasks are suggested. */
const LEAST_EFFECT = 0.1;

/** A mean over tasks of one arm's figure less the other's, with its 95% interval. All are null with no whole pair. */
export interface Interval {
  difference: number | null;
  low: number | null;
  high: number | null;
}

export interface Effect extends Interval {
  conclusion: "helps" | "hurts" | "inconclusive";
  tasks: number;
}

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function variance(values: readonly number[]): number {
  const centre = mean(values);
  return values.reduce((sum, value) => sum + (value - centre) ** 2, 0) / Math.max(1, values.length - 1);
}

function studentMargin(spread: number, tasks: number): number {
  return tasks > 1 ? jStat.studentt.inv(1 - TAIL, tasks - 1) * Math.sqrt(spread / tasks) : 0;
}

/** A sample of this size misses such a share of all tasks with probability TAIL. It is the Clopper-Pearson bound. */
function unseenShare(tasks: number): number {
  return 1 - TAIL ** (1 / tasks);
}

/**
 * The effect on scores whose per-task differences lie within `span` of zero.
 *
 * The interval is Student's, widened where needed to allow for tasks unlike any that were seen, which could lie at
 * either extreme. So equal differences give an exact bound, and never an interval of no width.
 */
export function pairedEffect(differences: readonly number[], span = 1): Effect {
  const tasks = differences.length;
  if (tasks === 0) return { difference: null, low: null, high: null, conclusion: "inconclusive", tasks };
  const difference = mean(differences);
  const margin = studentMargin(variance(differences), tasks);
  const low = Math.max(-span, difference - Math.max(margin, unseenShare(tasks) * (span + difference)));
  const high = Math.min(span, difference + Math.max(margin, unseenShare(tasks) * (span - difference)));
  return { difference, low, high, conclusion: low > 0 ? "helps" : high < 0 ? "hurts" : "inconclusive", tasks };
}

/** Student's interval, for a figure with no upper limit. Equal differences get the exact bound, as if `largest` were one. */
export function pairedChange(differences: readonly number[], largest: number): Interval {
  const margin = differences.length > 1 ? studentMargin(variance(differences), differences.length) : 0;
  if (margin > largest * 1e-9) {
    const difference = mean(differences);
    return { difference, low: difference - margin, high: difference + margin };
  }
  const { difference, low, high } = pairedEffect(differences, largest);
  return { difference, low, high };
}

/**
 * About how many tasks would show, four times in five, an effect of the size that was seen or else a small one.
 * Null if the tasks were enough: to conclude, or to rule out even that small effect.
 */
export function tasksNeeded(differences: readonly number[], span = 1): { tasks: number; toShow: number } | null {
  const { difference, low, high, conclusion } = pairedEffect(differences, span);
  const least = LEAST_EFFECT * span;
  if (difference === null || conclusion !== "inconclusive" || Math.max(-(low ?? 0), high ?? 0) < least) return null;
  const toShow = Math.max(least, Math.abs(difference));
  // A few tasks may show no spread by luck, so take at least that of all-or-nothing scores with this effect.
  const spread = Math.max(variance(differences), toShow * (span - toShow));
  const isEnough = (tasks: number): boolean =>
    Math.max(studentMargin(spread, tasks), unseenShare(tasks) * (span + toShow)) +
      jStat.normal.inv(POWER, 0, 1) * Math.sqrt(spread / tasks) <
    toShow;
  let tasks = differences.length + 1;
  while (!isEnough(tasks)) tasks++;
  return { tasks, toShow };
}
