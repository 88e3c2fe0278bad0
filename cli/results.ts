import type { Attempt, Comparison } from "../audits/comparison.ts";
import type { Leak } from "../audits/events.ts";
import type { Usage } from "../audits/spending.ts";
import type { EvaluateResult, RunTasksResult } from "../runtime/evaluate.ts";
import type { ExploreResult } from "../runtime/explore.ts";
import type { RunResult } from "../runtime/run.ts";
import { count, oneLine } from "../text.ts";
import { paint, short, table } from "./terminal.ts";

const MAX_DIFFERENCES_SHOWN = 10;

/** The result of any run. `replay` is present if a recording supplied replies. */
export type Outcome = RunResult & { replay?: { differences: string[] } };

export function describeUsage({ calls, inputTokens, outputTokens, costUsd, unmeasuredCalls }: Usage): string {
  if (calls === 0) return "no model calls";
  if (unmeasuredCalls === calls) return `${count(calls, "call")}, tokens and cost not measured`;
  const tokens = `${unmeasuredCalls > 0 ? "at least " : ""}${inputTokens.toLocaleString("en-US")} tokens in, ${outputTokens.toLocaleString("en-US")} out`;
  return `${count(calls, "call")}, ${tokens}, ${costUsd === null ? "cost unknown" : `$${costUsd.toFixed(costUsd < 1 ? 4 : 2)}`}`;
}

export function describeLeaks(leaks: readonly Leak[]): string[] {
  return leaks.map(({ place, task, words }) =>
    oneLine(`Leak: ${place} shares with the held-out task ${task} the words "${words}".`),
  );
}

function footer({ run, status, sandbox, usage }: RunResult): string {
  const lost =
    usage.lostCalls > 0
      ? ` Not counted: ${count(usage.lostCalls, "call")} that broke off and may have been billed.`
      : "";
  return `Run ${run} on ${sandbox}: ${status === "budget" ? "stopped by a budget" : status}; ${describeUsage(usage)}.${lost}`;
}

function paragraphs(...parts: (string | string[])[]): string {
  return parts
    .map((part) => [part].flat().join("\n"))
    .filter(Boolean)
    .join("\n\n");
}

function errorsOf(episodes: readonly { id: string; error?: string }[]): string[] {
  return episodes.flatMap(({ id, error }) => (error ? oneLine(`Error in ${id}: ${error}`, 600) : []));
}

function describeExploration(result: ExploreResult): string {
  const { episodes, leaks, memory } = result;
  const rows = episodes.map(({ id, verdict, commit, refused, error, suspended }) => [
    id,
    verdict,
    short(commit) ?? (refused ? "refused" : error ? "error" : suspended ? "suspended" : null),
  ]);
  const refusals = episodes.flatMap(({ id, refused = [] }) =>
    refused.map((reason) => oneLine(`Refused in ${id}: ${reason}`)),
  );
  return paragraphs(
    episodes.length > 0 ? table([["episode", "verdict", "commit"], ...rows]) : "There were no episodes.",
    [...errorsOf(episodes), ...refusals, ...describeLeaks(leaks)],
    [`Memory is at ${short(memory)}.`, footer(result)],
  );
}

function describeAttempts(attempts: readonly Attempt[]): string {
  const rows = attempts.map(
    ({ task, arm, trial, verdict, firstVerdict, reward, steps, ending, error, gradedInPlace, suspended }) => {
      const remarks = [
        ending !== "done" && ending,
        gradedInPlace && "graded in place",
        error && "error",
        suspended && "suspended",
      ].filter(Boolean);
      const verdicts =
        firstVerdict && firstVerdict !== verdict ? `${firstVerdict}, then ${verdict ?? "none"}` : verdict;
      return [task, arm, trial, verdicts, reward, steps, remarks.join(", ")];
    },
  );
  return table([["task", "arm", "trial", "verdict", "reward", "steps", ""], ...rows]);
}

function figure(value: number | null, { signed = false } = {}): string {
  return value === null ? "unknown" : `${signed && value > 0 ? "+" : ""}${value.toFixed(2)}`;
}

function describeComparison({ arms, effect }: Comparison): string[] {
  const lines = Object.entries(arms).flatMap(([name, arm]) =>
    arm
      ? `${name.padEnd(8)}  mean ${figure(arm.mean)}${arm.errors > 0 ? `, ${count(arm.errors, "error")} left out` : ""}`
      : [],
  );
  if (!effect) return lines;
  const [difference, low, high] = [effect.difference, effect.low, effect.high].map((value) =>
    figure(value, { signed: true }),
  );
  const interval =
    effect.tasks > 0
      ? `${difference}, 95% interval ${low} to ${high}, over ${count(effect.tasks, "task")}`
      : "no whole pair";
  return [...lines, `effect    ${interval}: ${paint("bold", effect.conclusion)}`];
}

function describeEvaluation(result: EvaluateResult): string {
  const { attempts, exposed, snapshot } = result;
  const judged = new Set(attempts.filter(({ scoredBy }) => scoredBy === "verifier").map(({ task }) => task));
  return paragraphs(describeAttempts(attempts), errorsOf(attempts), describeComparison(result), [
    ...(exposed.length > 0
      ? [oneLine(`Not held out, since the snapshot was exposed to them: ${exposed.join(", ")}.`)]
      : []),
    ...(judged.size > 0 ? [oneLine(`Scored by the Verifier, for want of a grader: ${[...judged].join(", ")}.`)] : []),
    `Snapshot ${snapshot.name} (${short(snapshot.hash)}).`,
    footer(result),
  ]);
}

function describeAttemptsRun(result: RunTasksResult): string {
  return paragraphs(describeAttempts(result.attempts), errorsOf(result.attempts), footer(result));
}

export function describeReplay(found: readonly string[]): string {
  if (found.length === 0) return "This was a replay. Every program and grader ended as it did in the recording.";
  return [
    `This was a replay, and it differs from the recording in ${count(found.length, "place")}. Later replies did not take that into account.`,
    ...found.slice(0, MAX_DIFFERENCES_SHOWN).map((difference) => `  ${oneLine(difference)}`),
  ].join("\n");
}

export function describeResult(result: Outcome): string {
  const body =
    "episodes" in result
      ? describeExploration(result as ExploreResult)
      : "arms" in result
        ? describeEvaluation(result as EvaluateResult)
        : describeAttemptsRun(result as RunTasksResult);
  return result.replay ? `${body}\n${describeReplay(result.replay.differences)}` : body;
}
