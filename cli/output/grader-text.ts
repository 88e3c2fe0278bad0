import type { EpisodeState } from "../../audits/journal/run-state.ts";
import { oneLine } from "../../primitives/text.ts";
import { indent, paint } from "./terminal.ts";

const MAX_LINES = 20;
const MAX_LENGTH = 4000;

/** The end of what a grader printed last on the candidate. */
export function describeGraderOutputs(title: string, outputs: EpisodeState["graderOutputs"] = []): string[] {
  const output = outputs.findLast(({ on }) => on === "candidate")?.output.trim();
  if (!output) return [];
  const end = output.slice(-MAX_LENGTH).split("\n").slice(-MAX_LINES).join("\n");
  const remark = end.length < output.length ? " (its end; --json has all)" : "";
  return [`${paint("bold", oneLine(`The grader's output for ${title}${remark}`))}\n${indent(end)}`];
}
