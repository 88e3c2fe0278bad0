import { basename } from "node:path";
import { describeEffect, intervalCells, score } from "../../audits/evaluation/wording.ts";
import type { CommitDetail } from "../../audits/memory/audit-log.ts";
import { patchesOf } from "../../audits/memory/patches.ts";
import { packagePath } from "../../primitives/installation.ts";
import { count, oneLine, printable } from "../../primitives/text.ts";
import type { EvaluateResult } from "../../runtime/evaluate/evaluate.ts";
import { quote } from "../../sandbox/channel.ts";
import { paint, table } from "./terminal.ts";

const MAX_DIFF_LINES = 4;

interface Story {
  lesson: CommitDetail | undefined;
  evaluation: EvaluateResult;
  isReplay: boolean;
  folder: string;
}

/** Lines are cut to the terminal's width, so that the whole story fits 24 of them. */
const fitted = (text: string): string => `  ${oneLine(text, Math.max(80, process.stdout.columns || 120) - 2)}`;

function describeLesson({ instruction, verdict, finding, feedback, files, diff }: CommitDetail): string[] {
  const [changed = []] = patchesOf(diff);
  const lines = changed.filter(({ sign, text }) => "+-".includes(sign) && text.trim()).slice(0, MAX_DIFF_LINES);
  const said = feedback.filter((one) => one.verdict === verdict).at(-1);
  return [
    paint("bold", verdict === "fail" ? "1. The mistake: in practice, the agent got this task wrong" : "1. The task"),
    ...(instruction ?? "").trim().split("\n").slice(0, 2).map(fitted),
    paint("bold", "2. The feedback"),
    ...(finding ? [fitted(`The Verifier, which is the same model, said: ${finding.verdict}.`)] : []),
    ...(said ? [fitted(`The ${said.source} said: ${said.report.trim().split("\n").at(-1)}`)] : []),
    paint("bold", oneLine(`3. The note: ${files[0]?.path}`)),
    ...lines.map(({ sign, text }) => paint(sign === "+" ? "green" : "red", fitted(`${sign} ${text}`))),
  ];
}

function describeDifference({ arms: { memory, baseline }, effect, byTask }: EvaluateResult): string[] {
  const means = [memory.mean, baseline?.mean].map((mean) => (typeof mean === "number" ? score(mean) : null));
  const rows = [
    ["", "with notes", "without", "difference", "95% interval"],
    ["mean score", ...means, ...(effect ? intervalCells(effect) : [])],
  ];
  return [
    paint("bold", `4. The measured difference, on ${count(byTask.length, "task")} that it never practised`),
    table(rows).replace(/^/gm, "  "),
    ...(effect ? describeEffect(effect).slice(0, 1).map(fitted) : []),
  ];
}

export function describeDemo({ lesson, evaluation, isReplay, folder }: Story): string {
  const word = (path: string): string => printable(/^[\w/.-]+$/.test(path) ? path : quote(path));
  const rsi = basename(process.argv[1] ?? "") === "rsi" ? "rsi" : `node ${word(packagePath("dist/cli/main.js"))}`;
  return [
    "",
    ...(lesson ? describeLesson(lesson) : ["No notes were written."]),
    ...describeDifference(evaluation),
    "",
    ...(isReplay
      ? [
          "This was a replay: a language model wrote the replies, and the programs and",
          "graders really ran. The example was built so that notes can matter.",
        ]
      : []),
    "To see every note, question and transcript:",
    `  cd ${word(folder)} && ${rsi} view`,
  ].join("\n");
}
