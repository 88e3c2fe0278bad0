import { type AuditEntry, auditLog, auditShow, type LogFilter } from "../../audits/memory/audit-log.ts";
import { auditBlame } from "../../audits/memory/blame.ts";
import { basisOf } from "../../audits/memory/source-text.ts";
import { readDiff } from "../../memory-dir/log.ts";
import { count, oneLine, printable, short } from "../../primitives/text.ts";
import { describeCommit, describeEntry } from "../output/commit-text.ts";
import { type OutputFlags, paint, paintDiff, paintVerdict, present } from "../output/terminal.ts";
import { type BranchFlag, workspaceAt, workspaceFor } from "../wiring/workspaces.ts";

const PAGED = { paged: true };

export async function log(flags: OutputFlags & BranchFlag & LogFilter & { patch?: boolean }): Promise<void> {
  const workspace = workspaceFor(flags);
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
  present(flags, detail, () => describeCommit(detail), PAGED);
}

export async function diff(
  older: string,
  newer: string | undefined,
  flags: OutputFlags & BranchFlag & { file?: string },
): Promise<void> {
  const memory = await workspaceFor(flags).requireMemory();
  const [from, to] = [await memory.resolve(older), await memory.resolve(newer)];
  const patch = await readDiff(memory, from, to, flags.file);
  present(flags, { from, to, diff: patch }, () => (patch ? paintDiff(patch) : "The two are the same."), PAGED);
}

export async function blame(file: string, flags: OutputFlags & BranchFlag & { at?: string }): Promise<void> {
  const memory = await workspaceFor(flags).requireMemory();
  const lines = await auditBlame(memory, file, await memory.resolve(flags.at));
  const causes = lines.map(({ episode, verdict, source, isReworded, person }) =>
    oneLine(
      `${person ? `by ${person}` : episode} (${[verdict, basisOf({ source, isReworded })].filter(Boolean).join(", ")})`,
    ),
  );
  const width = causes.reduce((widest, cause) => Math.max(widest, cause.length), 0);
  const described = lines.map(({ commit, verdict, line, text }, index) => {
    const cause = paintVerdict(verdict, causes[index]?.padEnd(width));
    return `${short(commit)} ${cause} ${`${line}`.padStart(`${lines.length}`.length)}  ${printable(text)}`;
  });
  present(flags, { file, lines }, () => described.join("\n"), PAGED);
}

export async function verify(flags: OutputFlags): Promise<void> {
  const result = await (await import("../../audits/memory/verify.ts")).verify(workspaceAt());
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

export async function revert(revision: string, flags: OutputFlags & BranchFlag & { reason?: string }): Promise<void> {
  const [{ revertCommit }, { personAt }] = await Promise.all([
    import("../../audits/memory/edits.ts"),
    import("../wiring/host.ts"),
  ]);
  const workspace = workspaceFor(flags);
  const commit = await revertCommit(workspace, revision, await personAt(workspace), flags.reason);
  present(flags, { commit }, () => oneLine(`Reverted ${revision} with the new commit ${short(commit)}.`));
}
