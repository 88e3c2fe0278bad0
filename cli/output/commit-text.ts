import type { AuditEntry, CommitDetail } from "../../audits/memory/audit-log.ts";
import { basisOf, describeSource } from "../../audits/memory/source-text.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { indent, paint, paintDiff, paintVerdict } from "./terminal.ts";

const MAX_FILES_SHOWN = 40;
const MAX_MATCHES_SHOWN = 5;

export function describeEntry(entry: AuditEntry, { full = false } = {}): string {
  const {
    commit,
    date,
    subject,
    summary,
    run,
    task,
    model,
    verdict,
    source,
    overwrote = [],
    person,
    snapshots,
    refused,
    dropped,
    exposed,
    files,
    undoneBy = [],
    matches = [],
  } = entry;
  const shown = full ? files : files.slice(0, MAX_FILES_SHOWN);
  const tags = snapshots.length > 0 ? paint("cyan", ` (${snapshots.join(", ")})`) : "";
  const judge =
    source && (!person || basisOf(entry) !== "person") ? oneLine(`, resting on ${describeSource(basisOf(entry))}`) : "";
  const episode = task ? `${oneLine(`task ${task}, verdict`)} ${paintVerdict(verdict)}` : "by the Actor";
  const cause = person
    ? `${oneLine(`by ${person}`)}${judge}`
    : `${episode}${judge}, ${oneLine(`run ${run}${full ? `, model ${model}` : ""}`)}`;
  return [
    `${paint(refused.length > 0 ? "red" : "yellow", short(commit) ?? "")}${tags} ${paint("bold", oneLine(subject))}`,
    `    ${date.slice(0, 16).replace("T", " ")}, ${cause}${entry.code ? oneLine(`, code ${short(entry.code)}`) : ""}`,
    ...(summary ? [full ? `\n${indent(summary)}\n` : `    ${paint("dim", oneLine(summary, 200))}`] : []),
    ...refused.map((reason) => `    ${paint("red", "refused")}  ${oneLine(reason)}`),
    ...shown.map(({ path, change }) => `    ${change.padEnd(8)} ${oneLine(path)}`),
    ...(shown.length < files.length ? [`    and ${count(files.length - shown.length, "more file")}`] : []),
    ...matches.slice(0, MAX_MATCHES_SHOWN).map((line) => `    ${paintDiff(oneLine(line, 200))}`),
    ...(matches.length > MAX_MATCHES_SHOWN
      ? [`    and ${count(matches.length - MAX_MATCHES_SHOWN, "more line")}`]
      : []),
    ...undoneBy.map((revert) => `    ${paint("red", "reverted")} by ${short(revert)}`),
    ...(files.length + refused.length === 0 ? ["    no change to the memory"] : []),
    ...overwrote.map((path) => `    ${paint("yellow", "changed a person's lines")} in ${oneLine(path)}`),
    ...dropped.map((path) => `    dropped  ${oneLine(path)}`),
    ...exposed.filter(({ through }) => through === "leak").map((leak) => `    leak     ${oneLine(leak.task)}`),
  ].join("\n");
}

/** A commit with its task, its verdict, the evidence and the diff. */
export function describeCommit(detail: CommitDetail): string {
  const { instruction, finding, feedback = [], diff, run } = detail;
  const section = (title: string, text: string): string => `${paint("bold", title)}\n${indent(text)}`;
  return [
    describeEntry(detail, { full: true }),
    ...(instruction ? [section("Task", instruction)] : []),
    ...(finding
      ? [
          section(
            `The Verifier's verdict: ${finding.verdict}, from a ${finding.view} view${finding.outsideRollback ? "; changes on a service are outside rollback" : ""}`,
            finding.report,
          ),
        ]
      : []),
    ...(finding?.evidence ?? []).map(({ number, action, result }) =>
      section(`Evidence: probe ${number}`, `${action}\n\n${result}`),
    ),
    ...feedback.map(({ source, verdict, report }) => section(`The ${source}'s verdict: ${verdict}`, report)),
    ...(run && !instruction
      ? ["The task and the evidence are in the run's journal, which this workspace does not have."]
      : []),
    ...(diff ? [paintDiff(diff)] : []),
  ].join("\n\n");
}
