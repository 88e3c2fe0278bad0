import { reportSections, type Section } from "../../audits/evaluation/report-sections.ts";
import { describeErrors, describeUsage } from "../../audits/evaluation/wording.ts";
import type { Leak } from "../../audits/journal/events.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import type { EvaluateResult } from "../../runtime/evaluate/evaluate.ts";
import type { ExploreResult } from "../../runtime/explore/exploration-plan.ts";
import type { RunResult } from "../../runtime/run/run-plan.ts";

export function describeLeaks(leaks: readonly Leak[]): string[] {
  return leaks.map(({ place, task, words }) =>
    oneLine(`Leak: ${place} shares with the held-out task ${task} the words "${words}".`),
  );
}

export function describeGate(gate: ExploreResult["gate"] | undefined): string[] {
  if (!gate) return [];
  const { undoings, checks, errors, attempts, rounds, isOpen, usage } = gate;
  const outcomes = ["passed", "unconfirmed", "unchecked", "undone"].map(
    (name) => `${checks.filter(({ outcome }) => outcome === name).length} ${name}`,
  );
  return [
    ...describeErrors(errors),
    ...undoings.map(({ episodes, commit, evidence }) =>
      oneLine(`The gate undid ${episodes.join(", ")} with ${short(commit)}. ${evidence}`, 600),
    ),
    `The gate made ${count(attempts, "attempt")} in ${count(rounds, "round")}. Its checks: ${outcomes.join(", ")}.${isOpen ? " The last round is unfinished." : ""}`,
    `The gate's part of the spending: ${describeUsage(usage)}.`,
  ];
}

export function describeRun({ run, status, sandbox, usage, bank }: RunResult): string {
  const lost =
    usage.lostCalls > 0
      ? ` Not counted: ${count(usage.lostCalls, "call")} that broke off and may have been billed.`
      : "";
  return `Run ${run} on ${sandbox}: ${status === "budget" ? "stopped by a budget" : status}; ${describeUsage(usage)}.${lost}${bank ? ` Lessons from ${bank.namespace}, ranking: ${bank.ranking}.` : ""}`;
}

export function evaluationSections(result: EvaluateResult): Section[] {
  const { attempts, cautions, figures } = reportSections(result);
  return [attempts, cautions, ...figures, { lines: [describeRun(result)] }];
}
