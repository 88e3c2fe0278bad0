import { count, oneLine } from "../../primitives/text.ts";
import type { RunStart } from "../journal/events.ts";
import { sumOf, type Usage } from "../journal/spending.ts";
import type { Outcomes } from "../memory/note-usage.ts";
import { describeSources } from "../memory/source-text.ts";
import type { Attempt } from "./attempts.ts";
import type { JudgedEffect } from "./comparison.ts";
import type { Payback } from "./payback.ts";
import type { Report } from "./report.ts";
import type { Interval } from "./statistics.ts";
import { REASONS } from "./withholding.ts";

// Figures in words, for the terminal, the report's files and the review page alike.

export type Format = (value: number) => string;
export const score: Format = (value) => value.toFixed(2);
export const percent: Format = (value) => `${Math.round(Number(score(value)) * 100)}%`;
export const whole: Format = (value) => Math.round(value).toLocaleString("en-US");

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

export function describeUsage(usage: Usage): string {
  // A result that release 0.1.0 stored has no count of estimates.
  const { calls, inputTokens, outputTokens, costUsd, unmeasuredCalls, estimatedCalls = 0 } = usage;
  const unknownCalls = unmeasuredCalls - estimatedCalls;
  if (calls === 0) return "no model calls";
  if (unknownCalls === calls) return `${count(calls, "call")}, tokens and cost not measured`;
  const tokens = `${unknownCalls > 0 ? "at least " : ""}${whole(inputTokens)} tokens in, ${whole(outputTokens)} out`;
  const estimates = estimatedCalls > 0 ? ` (estimated for ${count(estimatedCalls, "call")})` : "";
  return `${count(calls, "call")}, ${tokens}, ${costUsd === null ? "cost unknown" : dollars(costUsd)}${estimates}`;
}

export function describeErrors(episodes: readonly { id: string; error?: string }[]): string[] {
  return episodes.flatMap(({ id, error }) => (error ? oneLine(`Error in ${id}: ${error}`, 600) : []));
}

export function intervalCells({ difference, low, high }: Interval, format = score): string[] {
  if (difference === null) return ["unknown", "unknown"];
  const signed = (value: number | null): string => `${(value ?? 0) < 0 ? "-" : "+"}${format(Math.abs(value ?? 0))}`;
  return [signed(difference), `${signed(low)} to ${signed(high)}`];
}

function reasonFor({ conclusion, tasks, withheld, needed, isAtCeiling }: JudgedEffect): string | undefined {
  if (withheld) return REASONS[withheld];
  if (conclusion !== "inconclusive") return undefined;
  if (isAtCeiling) return "the baseline already passes nearly everything";
  if (!needed) return "any effect is small";
  const size = score(needed.toShow);
  return needed.trials
    ? `the attempts are too few to tell. About ${count(needed.trials, "trial")} of each task would show an effect of ${size}; --until-clear adds them as needed`
    : `${count(tasks, "task")} ${tasks === 1 ? "is" : "are"} too few to tell. About ${needed.tasks} would show an effect of ${size}`;
}

export function describeEffect(effect: JudgedEffect): string[] {
  const { conclusion, tasks, withheld, ifErrors, general, isAtCeiling } = effect;
  if (tasks === 0) return ["Conclusion: inconclusive, since no task has a whole pair."];
  const reason = reasonFor(effect);
  const extremes =
    ifErrors && [ifErrors.against, ifErrors.for].map((one) => `${intervalCells(one)[0]} (${one.conclusion})`);
  return [
    `Conclusion: ${conclusion}${reason ? `, since ${reason}` : ""}.`,
    ...(isAtCeiling && conclusion !== "helps"
      ? [
          "The baseline leaves next to nothing to gain, so notes can only save steps here. To measure a gain in score, use tasks that it fails.",
        ]
      : []),
    ...(general && !withheld
      ? [
          `That conclusion is about the measured tasks. On other tasks like them: ${intervalCells(general)[1]}, ${general.conclusion}.`,
        ]
      : []),
    ...(extremes
      ? [
          `Pairs with an error are left out. Their worst scoring would give ${extremes[0]}, and their best ${extremes[1]}.`,
        ]
      : []),
  ];
}

export function describePayback({ unit, invested, saving, isCertain, tasks, solvedTasks }: Payback): string {
  const amount: Format = (value) => (unit === "costUsd" ? dollars(value) : `${whole(value)} tokens`);
  const change = saving === 0 ? "the same" : `${amount(Math.abs(saving))} ${saving > 0 ? "less" : "more"}`;
  const perAttempt = `With this memory an attempt takes ${change}${isCertain || saving === 0 ? "" : ", which may be noise"}.`;
  if (invested <= 0) return perAttempt;
  const repayments = [
    tasks === null ? "Savings do not repay that." : `Savings repay that after ${count(tasks, "task")}.`,
    ...(solvedTasks && solvedTasks !== tasks
      ? [`Counting the cost of failed attempts too, it is repaid after ${count(solvedTasks, "solved task")}.`]
      : []),
  ];
  return [perAttempt, `Exploring took ${amount(invested)}.`, ...repayments].join(" ");
}

function describeAgreement({
  judged,
  agreed,
  passes,
  falsePasses,
  falseFails,
  unverified,
}: Report["agreement"]): string[] {
  if (judged + unverified === 0) return [];
  return [
    `The Verifier agreed with the grader on ${agreed} of ${count(judged, "verdict")}${unverified > 0 ? `, and left ${unverified} unverified` : ""}. False passes: ${falsePasses.length} of ${passes}. False fails: ${falseFails.length} of ${judged - passes}.`,
  ];
}

function describeMemory(
  { label, arm, commit, without, sources, exploration: { runs, usage } }: Report["memories"][number],
  attempts: readonly Attempt[],
  isServedOddly: boolean,
): string[] {
  const ids = [...new Set(attempts.flatMap((one) => (one.arm === arm ? one.servedBy : [])))];
  const cost = usage ? describeUsage(usage) : "an unknown amount, since this workspace lacks their journals";
  return [
    ...(commit && !without
      ? [
          runs.length > 0
            ? `Exploring for ${label} took ${count(runs.length, "run")}: ${cost}.`
            : `No exploration made ${label}.`,
        ]
      : []),
    ...(sources && describeSources(sources) ? [`What ${label} rests on: ${describeSources(sources)}.`] : []),
    ...(isServedOddly ? [`${label} was served by ${ids.join(", ") || "no known model"}.`] : []),
  ];
}

export function describeOutcomes({ reads, pass, fail, meanReward }: Outcomes): string | null {
  return reads === 0
    ? null
    : `${pass} pass, ${fail} fail${meanReward === null ? "" : `, mean reward ${meanReward.toFixed(2)}`}`;
}

export function describeScaling(attempts: readonly Attempt[]): string[] {
  const extras = attempts.flatMap(({ scaling }) => scaling?.extra ?? []);
  return extras.length > 0
    ? [`Scaling took, beyond plain attempts: ${describeUsage(sumOf(extras))}. The other figures include that.`]
    : [];
}

/** The settings that shape a score, by their names in a result and as flags. */
const SHOWN_SETTINGS = {
  agent: "agent",
  trials: "trials",
  untilClear: "until-clear",
  repairs: "repairs",
  evidenceRounds: "evidence-rounds",
  verifier: "verifier",
  verifierView: "verifier-view",
  maxSteps: "max-steps",
  stepTimeoutSeconds: "step-timeout",
  contextTokens: "context-tokens",
  memory: "memory",
  scale: "scale",
  reward: "reward",
  rewardRange: "reward-range",
};

/** A result of release 0.1.0 has only its sandbox. */
export type Setup = Pick<RunStart, "sandbox"> & Partial<Pick<RunStart, "models" | "agents" | "settings">>;

export function describeSetup(
  { sandbox, models, agents = [], settings }: Setup,
  attempts: readonly Attempt[] = [],
): string[] {
  if (!models || !settings) return [];
  const roles = Object.entries(models).flatMap(([role, model]) => (role === "curriculum" ? [] : `${role} ${model}`));
  const values = Object.entries(SHOWN_SETTINGS).flatMap(([key, flag]) => {
    const value = settings[key];
    const isForModels = !["agent", "reward", "rewardRange"].includes(key);
    return value === undefined || (isForModels && roles.length === 0)
      ? []
      : `${flag} ${typeof value === "boolean" ? (value ? "on" : "off") : value}`;
  });
  const networks = (["roles", "grader"] as const).flatMap((who) => {
    const known = attempts.flatMap(({ network }) => network[who] ?? []);
    const online = known.filter(Boolean).length;
    const words =
      online === 0 ? "offline" : online === known.length ? "online" : `online in ${online} of ${known.length} attempts`;
    return known.length > 0 ? `${who === "grader" ? "graders" : who} ${words}` : [];
  });
  return [
    `Models: ${roles.join(", ") || "none"}. Sandbox: ${[sandbox, ...networks].join(", ")}.`,
    ...agents.flatMap(({ name, version }) => (version ? `Agent: ${name} ${version}.` : [])),
    `Settings: ${values.join(", ")}.`,
  ];
}

/** `cautions` are what a reader has to know before the figures. */
export function describeNotes(report: Report & Setup): { cautions: string[]; notes: string[] } {
  const { attempts, planned, copies, modelWritten, memories, comparisons, exposures } = report;
  const { leaks = [], sharedNotes = [], settings } = report;
  const ended = attempts.filter(({ suspended }) => !suspended).length;
  const judged = new Set(attempts.filter(({ scoredBy }) => scoredBy === "verifier").map(({ task }) => task));
  const isServedOddly = comparisons.some(({ modelsDiffer }) => modelsDiffer);
  const listing = (title: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`${title}: ${names.join(", ")}.`] : [];
  const cautions = [
    ...(ended < planned
      ? [
          `Warning: only ${ended} of ${planned} attempts have ended, and slow ones are the likeliest to be missing. Resume the run before you rely on this.`,
        ]
      : []),
    ...(isServedOddly
      ? ["Warning: the arms were served by different model ids, so this may not be the memory's effect."]
      : []),
    ...listing(
      "Warning: every arm could read these notes, which a task's environment holds too",
      sharedNotes.map(({ task, file, note }) => `${note} (${file} in ${task})`),
    ),
  ];
  const notes = [
    ...listing(
      settings
        ? "Counted once, and so not attempted, since they are copies of another task"
        : "The intervals are too narrow, since these are copies of another task",
      copies,
    ),
    ...leaks.map(({ place, task, words }) => `Leak: ${place} shares with the task ${task} the words "${words}".`),
    ...listing(
      "Exposed, and so not held out",
      exposures.map(({ task, through }) => `${task} (${through.join(", ")})`),
    ),
    ...listing("Model-written", modelWritten),
    ...listing("Scored by the Verifier, since they have no grader", [...judged]),
    ...describeScaling(attempts),
    ...describeAgreement(report.agreement),
    ...memories.flatMap((memory) => describeMemory(memory, attempts, isServedOddly)),
    ...(comparisons.length > 1
      ? [`Each interval stands alone: none is widened for there being ${comparisons.length} comparisons.`]
      : []),
    ...describeSetup(report, attempts),
  ];
  return { cautions, notes };
}
