import { type AuditEntry, auditBlame, auditLog, auditShow, type LogFilter } from "../../audits/history.ts";
import { readDiff } from "../../memory-dir/log.ts";
import { count, oneLine, printable } from "../../text.ts";
import { workspaceAt } from "../here.ts";
import { indent, type OutputFlags, paint, paintDiff, paintVerdict, present, short } from "../terminal.ts";

const PAGED = { paged: true };

function describeEntry(entry: AuditEntry, { full = false } = {}): string {
  const {
    commit,
    date,
    subject,
    summary,
    run,
    task,
    model,
    verdict,
    person,
    snapshots,
    refused,
    dropped,
    exposed,
    files,
  } = entry;
  const tags = snapshots.length > 0 ? paint("cyan", ` (${snapshots.join(", ")})`) : "";
  const cause = person
    ? oneLine(`by ${person}`)
    : `${oneLine(`task ${task}, verdict`)} ${paintVerdict(verdict)}, ${oneLine(`run ${run}${full ? `, model ${model}` : ""}`)}`;
  return [
    `${paint(refused.length > 0 ? "red" : "yellow", short(commit) ?? "")}${tags} ${paint("bold", oneLine(subject))}`,
    `    ${date.slice(0, 16).replace("T", " ")}, ${cause}`,
    ...(summary ? [full ? `\n${indent(summary)}\n` : `    ${paint("dim", oneLine(summary, 200))}`] : []),
    ...refused.map((reason) => `    ${paint("red", "refused")}  ${oneLine(reason)}`),
    ...files.map(({ path, change }) => `    ${change.padEnd(8)} ${oneLine(path)}`),
    ...(files.length + refused.length === 0 ? ["    no change to the notes"] : []),
    ...dropped.map((path) => `    dropped  ${oneLine(path)}`),
    ...exposed.filter(({ through }) => through === "leak").map((leak) => `    leak     ${oneLine(leak.task)}`),
  ].join("\n");
}

export async function log(flags: OutputFlags & LogFilter & { patch?: boolean }): Promise<void> {
  const workspace = workspaceAt();
  const memory = await workspace.findMemory();
  const run = flags.run === "last" ? workspace.findRun("last") : flags.run;
  const entries: (AuditEntry & { diff?: string })[] = memory ? await auditLog(memory, { ...flags, run }) : [];
  if (memory && flags.patch) {
    for (const entry of entries) entry.diff = await readDiff(memory, entry.parent, entry.commit, flags.file);
  }
  const result = {
    commits: entries.filter(({ refused }) => refused.length === 0),
    refusals: entries.filter(({ refused }) => refused.length > 0),
  };
  const describe = (entry: (typeof entries)[number]): string =>
    describeEntry(entry) + (entry.diff ? `\n\n${paintDiff(entry.diff)}` : "");
  present(flags, result, () => entries.map(describe).join("\n\n") || "There are no such commits.", PAGED);
}

export async function show(revision: string, flags: OutputFlags): Promise<void> {
  const detail = await auditShow(workspaceAt(), revision);
  const { instruction, finding, diff, run } = detail;
  const section = (title: string, text: string): string => `${paint("bold", title)}\n${indent(text)}`;
  const describe = (): string =>
    [
      describeEntry(detail, { full: true }),
      ...(instruction ? [section("Task", instruction)] : []),
      ...(finding ? [section(`Verdict: ${finding.verdict}, from a ${finding.view} view`, finding.report)] : []),
      ...(finding?.evidence ?? []).map(({ number, action, result }) =>
        section(`Evidence: probe ${number}`, `${action}\n\n${result}`),
      ),
      ...(run && !finding
        ? ["The task and the evidence are in the run's journal, which this workspace does not have."]
        : []),
      ...(diff ? [paintDiff(diff)] : []),
    ].join("\n\n");
  present(flags, detail, describe, PAGED);
}

export async function diff(
  older: string,
  newer: string | undefined,
  flags: OutputFlags & { file?: string },
): Promise<void> {
  const memory = await workspaceAt().requireMemory();
  const [from, to] = [await memory.resolve(older), await memory.resolve(newer ?? "main")];
  const patch = await readDiff(memory, from, to, flags.file);
  present(flags, { from, to, diff: patch }, () => (patch ? paintDiff(patch) : "The notes are the same."), PAGED);
}

export async function blame(file: string, flags: OutputFlags & { at?: string }): Promise<void> {
  const memory = await workspaceAt().requireMemory();
  const lines = await auditBlame(memory, file, await memory.resolve(flags.at ?? "main"));
  const causes = lines.map(({ episode, verdict, person }) =>
    oneLine(person ? `by ${person}` : `${episode} (${verdict})`),
  );
  const width = causes.reduce((widest, cause) => Math.max(widest, cause.length), 0);
  const described = lines.map(({ commit, verdict, line, text }, index) => {
    const cause = paintVerdict(verdict, causes[index]?.padEnd(width));
    return `${short(commit)} ${cause} ${`${line}`.padStart(`${lines.length}`.length)}  ${printable(text)}`;
  });
  present(flags, { file, lines }, () => described.join("\n"), PAGED);
}

export async function verify(flags: OutputFlags): Promise<void> {
  const result = await (await import("../../audits/verify.ts")).verify(workspaceAt());
  const { ok, attested, unattested, snapshots, problems } = result;
  present(flags, result, () =>
    [
      ...problems.map((problem) => `${paint("red", "problem")}  ${printable(problem)}`),
      ...unattested.map((commit) => `unattested  ${short(commit)} came from elsewhere: no journal here has it`),
      `${count(attested, "commit")} attested, ${unattested.length} unattested, ${count(snapshots, "snapshot")} intact, ${count(problems.length, "problem")}.`,
    ].join("\n"),
  );
  if (!ok) process.exitCode = 1;
}

export async function revert(revision: string, flags: OutputFlags & { reason?: string }): Promise<void> {
  const [{ revertCommit }, { personAt }] = await Promise.all([import("../../audits/edits.ts"), import("../host.ts")]);
  const workspace = workspaceAt();
  const commit = await revertCommit(workspace, revision, personAt(workspace), flags.reason);
  present(flags, { commit }, () => oneLine(`Reverted ${revision} with the new commit ${short(commit)}.`));
}
