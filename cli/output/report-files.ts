import { statSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "csv-stringify/sync";
import { rewardNames } from "../../audits/evaluation/attempts.ts";
import { tokensOf } from "../../audits/journal/spending.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import type { EvaluateResult } from "../../runtime/evaluate/evaluate.ts";
import { describeReplay, type RunOutput } from "./result-text.ts";
import { evaluationSections } from "./run-text.ts";
import { toMarkdown } from "./sections.ts";
import { remark, toJson } from "./terminal.ts";

function toCsv({ attempts, memories, exposed, modelWritten }: EvaluateResult): string {
  const heading =
    "task,arm,memory,trial,exposed,model_written,score,scored_by,reward,first_verdict,verdict,ending,steps,tokens,cost_usd,seconds,served_by,error,notes_offered,notes_opened";
  const names = rewardNames(attempts);
  const rows = attempts.map((one) => [
    ...[
      one.task,
      one.arm,
      memories.find(({ arm }) => arm === one.arm)?.label,
      one.trial,
      exposed.includes(one.task),
      modelWritten.includes(one.task),
    ],
    ...[one.score, one.scoredBy, one.reward, one.firstVerdict, one.verdict, one.ending],
    ...[one.steps, tokensOf(one.usage), one.usage.costUsd, one.seconds, one.servedBy.join(" "), one.error],
    ...[one.uptake?.offered, one.uptake?.opened],
    ...names.map((name) => one.rewards?.[name]),
  ]);
  const columns = [...heading.split(","), ...names.map((name) => oneLine(`reward_${name}`))];
  const cast = { boolean: String, string: (text: string) => oneLine(text) };
  return stringify(rows, { header: true, columns, cast, escape_formulas: true, quoted_match: ";" });
}

export function requireFolderOrNothing(path: string): void {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  throw new UserError(`The report cannot go to ${path}, which is not a folder.`, {
    fix: "Give --out a folder, or a new name.",
  });
}

/** A report that cannot be written is worth a warning, but not the loss of the result. */
export async function writeReport(outcome: RunOutput, folders: readonly string[], isQuiet = false): Promise<void> {
  const result = outcome as EvaluateResult;
  const lines = [...result.failures, ...(outcome.replay ? describeReplay(outcome.replay.differences).split("\n") : [])];
  const files = {
    "report.json": `${toJson(result)}\n`,
    "report.csv": toCsv(result),
    "report.md": toMarkdown(`Evaluation of ${result.snapshot.name}`, [...evaluationSections(result), { lines }]),
  };
  try {
    for (const folder of folders) {
      await mkdir(folder, { recursive: true });
      for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
    }
    if (!isQuiet) remark(`The report is in ${folders.at(-1)}, as ${Object.keys(files).join(", ")}.`);
  } catch (error) {
    remark(`Warning: the report's files could not be written: ${messageOf(error)}`);
  }
}
