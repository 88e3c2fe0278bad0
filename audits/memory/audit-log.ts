import {
  type FileChange,
  type MemoryCommit,
  readDiff,
  readLog,
  searchPatches,
  storedPath,
} from "../../memory-dir/log.ts";
import type { Trailers } from "../../memory-dir/message.ts";
import { type Exposure, parseExposure } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import type { Finding } from "../journal/events.ts";
import { addFeedback, type Feedback } from "../journal/feedback.ts";
import { readJournal } from "../journal/journal.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { searched } from "./patches.ts";

/** A commit, or a refused write, with its cause. */
export interface AuditEntry {
  commit: string;
  parent: string | null;
  date: string;
  subject: string;
  summary: string;
  run: string | null;
  episode: string | null;
  task: string | null;
  verdict: string | null;
  /** What decided: `verifier`, `check`, `grader` or `person`, or else the bank's judge. Null where that is unknown, as for a person's revert. */
  source: string | null;
  /** The source is a person, but a model wrote the words. */
  isReworded: boolean;
  model: string | null;
  /** The commit of the repository for which it was written. */
  code: string | null;
  /** Set where a person, and not an episode, made the change. */
  person: string | null;
  snapshots: string[];
  exposed: Exposure[];
  dropped: string[];
  /** The notes in which an episode changed lines that a person had written. */
  overwrote: string[];
  /** The commits that this one undoes, for a person or for the gate. */
  reverts: string[];
  /** The later commits that undid this one, and were not themselves undone. */
  undoneBy?: string[];
  /** After a search: the lines that it added or removed and that hold the text, each with its sign. */
  matches?: string[];
  /** Why the write was refused. Empty for a commit of the history. */
  refused: string[];
  files: FileChange[];
}

export interface LogFilter {
  run?: string;
  episode?: string;
  verdict?: string;
  /** A file or a folder. */
  file?: string;
  /** Text in any case, in the commit's subject or summary or in a line that it added or removed. */
  grep?: string;
  /** The commit to go back from, if not the latest. */
  at?: string;
  limit?: number;
}

export function toEntry({
  commit,
  parent,
  date,
  author,
  subject,
  remark,
  trailers,
  snapshots,
  files,
}: MemoryCommit): AuditEntry {
  const one = (key: string): string | null => trailers[key]?.[0] ?? null;
  return {
    commit,
    parent,
    date,
    subject,
    summary: remark,
    run: one("Run"),
    episode: one("Episode"),
    task: one("Task"),
    verdict: one("Verdict"),
    source: sourceOf(trailers),
    isReworded: sourceOf(trailers) === "person" && Boolean(trailers.Episode ?? trailers.Worded),
    model: one("Model"),
    code: one("Code"),
    person: one("Person") ?? (one("Episode") ? null : author),
    snapshots,
    exposed: (trailers.Exposed ?? []).map(parseExposure),
    dropped: trailers.Dropped ?? [],
    overwrote: trailers.Overwrote ?? [],
    reverts: trailers.Reverts ?? [],
    refused: trailers.Refused ?? [],
    files,
  };
}

/** Release 0.1.0 named no judge where the Verifier decided. A revert or an upkeep of the bank brings in lines that are not its author's. */
function sourceOf({ Judge, Episode, Reverts, Namespace }: Trailers): string | null {
  return Judge?.[0] ?? (Episode ? "verifier" : Reverts || Namespace ? null : "person");
}

/** Commits and refused writes, newest first. */
export async function auditLog(
  memory: MemoryStore,
  { run, episode, verdict, file, grep, at = memory.ref, limit }: LogFilter = {},
): Promise<AuditEntry[]> {
  const literal = (text: string): string => text.replace(/[.*[\]^$\\]/g, "\\$&");
  const selection = [
    ...["--all-match", at],
    ...(run ? [`--grep=^Run: .*${literal(run)}`] : []),
    ...(episode ? [`--grep=^Episode: ${literal(oneLine(episode))}$`] : []),
    ...(verdict ? [`--grep=^Verdict: ${literal(verdict)}$`] : []),
  ];
  const paths = file ? ["--", storedPath(file)] : [];
  // Git would walk the whole history to put the refusals in order, so they are read apart.
  const [commits, beside, patches] = await Promise.all([
    readLog(memory, [...selection, ...(limit && !grep ? [`--max-count=${limit}`] : []), ...paths]),
    file ? [] : readLog(memory, [...selection, `--glob=${memory.refusals}`, "--no-walk"]),
    grep ? searchPatches(memory, grep, [...selection, ...paths]) : undefined,
  ]);
  for (const refusal of beside.filter(({ trailers }) => trailers.Refused)) {
    const isOlder = ({ commit, date }: MemoryCommit): boolean =>
      commit === refusal.parent || Date.parse(date) < Date.parse(refusal.date);
    const index = commits.findIndex(isOlder);
    commits.splice(index < 0 ? commits.length : index, 0, refusal);
  }
  const entries = commits.map(toEntry).flatMap((entry) => {
    return grep ? (searched(entry, patches?.get(entry.commit) ?? "", grep) ?? []) : entry;
  });
  // An unfiltered log has every later commit, so git need not be asked for the reverts.
  const isWhole = at === memory.ref && !(run || episode || verdict || file || grep);
  return isWhole
    ? withUndoers(entries, commits).slice(0, limit)
    : markUndone(memory, entries.slice(0, limit), memory.ref);
}

/** Gives entries, newest first, their `undoneBy`. `within` is the branch to look in, or `--branches` for all. */
export async function markUndone(memory: MemoryStore, entries: AuditEntry[], within: string): Promise<AuditEntry[]> {
  const oldest = entries.at(-1)?.parent;
  return withUndoers(entries, await readLog(memory, ["--grep=^Reverts: ", within, ...(oldest ? [`^${oldest}`] : [])]));
}

/** `later` is newest first, so a revert that was itself undone is known as such when it is reached. */
function withUndoers(entries: readonly AuditEntry[], later: readonly MemoryCommit[]): AuditEntry[] {
  const undoers = new Map<string, string[]>();
  for (const { commit, trailers } of later) {
    if (undoers.has(commit)) continue;
    for (const undone of trailers.Reverts ?? []) undoers.set(undone, [...(undoers.get(undone) ?? []), commit]);
  }
  return entries.map((entry) => ({ ...entry, undoneBy: undoers.get(entry.commit) }));
}

export interface CommitDetail extends AuditEntry {
  /** These two come from the run's journal, and are null if it is not in this workspace. */
  instruction: string | null;
  finding: Finding | null;
  /** What the sources other than the Verifier said. */
  feedback: Feedback[];
  diff: string;
}

export async function auditShow(workspace: Workspace, revision: string): Promise<CommitDetail> {
  const memory = await workspace.requireMemory();
  const [commit] = await readLog(memory, ["-1", await memory.resolve(revision)]);
  if (!commit)
    throw new UserError(`${revision} is the empty start of the memory.`, {
      fix: "Choose a commit from `rsi audit log`.",
    });
  const diff = await readDiff(memory, commit.parent, commit.commit);
  const [entry] = await markUndone(memory, [toEntry(commit)], "--branches");
  const detail: CommitDetail = { ...(entry as AuditEntry), instruction: null, finding: null, feedback: [], diff };
  if (!detail.run || !workspace.runs().includes(detail.run)) return detail;
  for await (const event of readJournal(workspace.journalOf(detail.run), [
    "episode.started",
    "verdict.given",
    "feedback.given",
  ])) {
    if (event.episode !== detail.episode) continue;
    if (event.type === "episode.started") detail.instruction = event.instruction;
    else if (event.type === "feedback.given") detail.feedback = addFeedback(detail.feedback, event);
    else
      detail.finding = {
        verdict: event.verdict,
        report: event.report,
        evidence: event.evidence,
        view: event.view,
        outsideRollback: event.outsideRollback,
      };
  }
  return detail;
}
