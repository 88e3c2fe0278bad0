import type { Undoing } from "../../audits/journal/events.ts";
import type { FeedbackSource, Verdict } from "../../audits/journal/feedback.ts";
import type { Hypothesis } from "../../audits/journal/plan.ts";
import { abridge, oneLine } from "../../primitives/text.ts";
import type { Prompts } from "../prompts.ts";

const MAX_EARLIER = 40;

/** All that the Curriculum hears of an episode. */
export interface EpisodeNews {
  id: string;
  instruction: string;
  verdict: Verdict | null;
  source?: FeedbackSource;
  report?: string;
  diagnosis?: string;
  /** The evidence on which the gate undid what it learned. */
  undone?: string;
}

export interface History {
  /** The episodes of earlier explorations, oldest first. */
  episodes: readonly EpisodeNews[];
  hypotheses: readonly Hypothesis[];
  /** What has changed in the repository since then. */
  codeNews?: string;
}

function listed(hypotheses: readonly Hypothesis[]): string[] {
  return hypotheses.map(
    ({ id, status, claim, evidence }) =>
      `- ${id} (${status}): ${claim}${evidence.length > 0 ? ` Evidence: ${evidence.join("; ")}` : ""}`,
  );
}

export function withGuide(prompts: Prompts, opening: string, guide: string | undefined): string {
  return guide ? `${opening}\n\n${prompts.fill("guide", { guide })}` : opening;
}

export function describeHypotheses(hypotheses: readonly Hypothesis[]): string {
  return hypotheses.length === 0 ? "" : ["Your hypotheses, to be revisited:", ...listed(hypotheses)].join("\n");
}

export function describeOutcomes(news: readonly EpisodeNews[], maxLength: number): string {
  const share = Math.max(300, Math.floor(maxLength / Math.max(1, news.length)));
  const described = news.map(({ id, verdict, source, report = "", diagnosis }) => {
    if (!verdict) return `Episode ${id} ended in an error, with no verdict.`;
    const opinion = diagnosis ? `\n<diagnosis>\n${abridge(diagnosis, share)}\n</diagnosis>` : "";
    return `Episode ${id}: ${verdict}${source && source !== "verifier" ? `, by the ${source}` : ""}\n<report>\n${abridge(report, share)}\n</report>${opinion}`;
  });
  return described.join("\n\n");
}

export function describeUndone(undone: readonly Undoing[]): string[] {
  return undone.map(
    ({ episodes, evidence }) =>
      `The host undid what was learned from ${episodes.join(", ")}, since it made an earlier project fail.\n<evidence>\n${evidence}\n</evidence>`,
  );
}

export function describeHistory({ episodes, hypotheses, codeNews }: History, maxLength: number): string {
  if (episodes.length === 0) return codeNews ?? "";
  const latest = episodes.slice(-MAX_EARLIER);
  const share = Math.min(500, Math.max(60, Math.floor(maxLength / latest.length / 2)));
  return [
    "# Earlier explorations\n\nGo on from these, and do not repeat them.\n",
    ...(latest.length < episodes.length ? [`(${episodes.length - latest.length} older episodes are left out.)`] : []),
    ...latest.map(({ id, verdict, instruction, report, undone }) => {
      const fault = verdict === "fail" && report ? ` The report: ${oneLine(report, share)}` : "";
      const harm = undone ? ` What it learned was undone: ${oneLine(undone, share)}` : "";
      return `- ${id} (${verdict ?? "no verdict"}): ${oneLine(instruction, share)}${fault}${harm}`;
    }),
    ...(hypotheses.length > 0
      ? ["\nThe last of them ended with these hypotheses. Take up those that still matter.\n", ...listed(hypotheses)]
      : []),
    ...(codeNews ? [`\n${codeNews}`] : []),
  ].join("\n");
}

export function describeTasks(tasks: readonly { name: string; instruction: string }[], maxLength: number): string {
  if (tasks.length === 0) return "";
  const share = Math.max(400, Math.floor(maxLength / tasks.length));
  return [
    "# Practice tasks\n\nThese show the kind of work that is wanted. Set none of them again as it is. Each project names, as its `environment`, the task whose environment it starts from. Your sandbox is the first task's, and the plain files of each are in /environments/<name>/.",
    ...tasks.map(({ name, instruction }) => `<task name="${name}">\n${abridge(instruction, share)}\n</task>`),
  ].join("\n\n");
}
