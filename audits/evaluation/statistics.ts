import jStat from "jstat";

const TAIL = 0.025;
const POWER = 0.8;
/** The least effect that is worth more trials or tasks. */
const LEAST_EFFECT = 0.1;
export const MAX_TRIALS = 1000;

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

/** A sample of this size misses such a share of all cases with probability `tail`. It is the Clopper-Pearson bound. */
function unseenShare(size: number, tail = TAIL): number {
  return 1 - tail ** (1 / size);
}

const NO_EFFECT: Effect = { difference: null, low: null, high: null, conclusion: "inconclusive", tasks: 0 };

function effectWithin(difference: number, low: number, high: number, tasks: number): Effect {
  return { difference, low, high, conclusion: low > 0 ? "helps" : high < 0 ? "hurts" : "inconclusive", tasks };
}

/** One task's scores, from 0 to 1, with as many trials in each arm. */
export interface TaskScores {
  memory: readonly number[];
  baseline: readonly number[];
}

export function differenceOn({ memory, baseline }: TaskScores): number {
  return mean(memory) - mean(baseline);
}

/** The variance that one trial's difference would have if the task's scores were dealt to the arms at random. */
function exchangeVariance({ memory, baseline }: TaskScores): number {
  return 2 * variance([...memory, ...baseline]);
}

/**
 * The tail for an interval that is looked at after every trial, and holds at all looks together. It is Robbins' normal
 * mixture boundary, with a prior that weighs as much as one trial.
 */
export function sequentialTail(trials: number): number {
  const critical = Math.sqrt((1 + 1 / trials) * (Math.log(1 + trials) - 2 * Math.log(2 * TAIL)));
  return jStat.normal.cdf(-critical, 0, 1);
}

/**
 * The effect on these very tasks, where chance lies in the attempts alone.
 *
 * The margin is Student's, from the variance of exchanging the arms within each task. It is widened where needed to allow
 * for outcomes that no attempt has shown yet, so scores that never vary still get an interval of some width.
 */
export function effectOnTheseTasks(tasks: readonly TaskScores[], tail = TAIL): Effect {
  if (tasks.length === 0) return NO_EFFECT;
  const pairs = tasks.reduce((sum, { memory }) => sum + memory.length, 0);
  const [memory, baseline] = [
    mean(tasks.map((task) => mean(task.memory))),
    mean(tasks.map((task) => mean(task.baseline))),
  ];
  const difference = mean(tasks.map(differenceOn));
  const error = Math.sqrt(mean(tasks.map((task) => exchangeVariance(task) / task.memory.length)) / tasks.length);
  const margin = jStat.studentt.inv(1 - tail, 2 * pairs - tasks.length) * error;
  const unseen = unseenShare(pairs, tail);
  const low = difference - Math.max(margin, unseen * Math.hypot(memory, 1 - baseline));
  const high = difference + Math.max(margin, unseen * Math.hypot(1 - memory, baseline));
  return effectWithin(difference, Math.max(-1, low), Math.min(1, high), tasks.length);
}

/** Whether the interval shows a gain, a loss, or that any effect is small. */
export function isDecided({ low, high }: Interval): boolean {
  return low !== null && high !== null && (low > 0 || high < 0 || Math.max(-low, high) < LEAST_EFFECT);
}

/** About how many trials of these tasks would show, four times in five, an effect of the size that was seen or else a small one. */
export function trialsNeeded(tasks: readonly TaskScores[]): { trials: number; toShow: number } {
  const toShow = Math.max(LEAST_EFFECT, Math.abs(mean(tasks.map(differenceOn))));
  // A few attempts may show no spread by luck, so take at least that of all-or-nothing scores with this effect.
  const spread = Math.max(mean(tasks.map(exchangeVariance)), toShow);
  const critical = jStat.normal.inv(1 - TAIL, 0, 1) + jStat.normal.inv(POWER, 0, 1);
  const made = Math.max(...tasks.map(({ memory }) => memory.length));
  return { trials: Math.max(made + 1, Math.ceil((spread * (critical / toShow) ** 2) / tasks.length)), toShow };
}

/**
 * The effect on other tasks like these, from per-task differences that lie within `span` of zero. The task is the unit.
 *
 * The interval is Student's, widened where needed to allow for tasks unlike any that were seen, which could lie at
 * either extreme. So equal differences give an exact bound, and never an interval of no width.
 */
export function pairedEffect(differences: readonly number[], span = 1): Effect {
  const tasks = differences.length;
  if (tasks === 0) return NO_EFFECT;
  const difference = mean(differences);
  const margin = studentMargin(variance(differences), tasks);
  const low = Math.max(-span, difference - Math.max(margin, unseenShare(tasks) * (span + difference)));
  const high = Math.min(span, difference + Math.max(margin, unseenShare(tasks) * (span - difference)));
  return effectWithin(difference, low, high, tasks);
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
export function tasksNeeded(differences: readonly number[]): { tasks: number; toShow: number } | null {
  const effect = pairedEffect(differences);
  if (effect.difference === null || isDecided(effect)) return null;
  const toShow = Math.max(LEAST_EFFECT, Math.abs(effect.difference));
  // A few tasks may show no spread by luck, so take at least that of all-or-nothing scores with this effect.
  const spread = Math.max(variance(differences), toShow * (1 - toShow));
  const isEnough = (tasks: number): boolean =>
    Math.max(studentMargin(spread, tasks), unseenShare(tasks) * (1 + toShow)) +
      jStat.normal.inv(POWER, 0, 1) * Math.sqrt(spread / tasks) <
    toShow;
  let tasks = differences.length + 1;
  while (!isEnough(tasks)) tasks++;
  return { tasks, toShow };
}
