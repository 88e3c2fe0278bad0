import { once } from "es-toolkit/function";
import { filesAt } from "../../memory-dir/bank/tree.ts";
import { type FileChange, type MemoryCommit, readDiff, readLog, storedPath } from "../../memory-dir/log.ts";
import type { Trailers } from "../../memory-dir/message.ts";
import { type Exposure, parseExposure } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import type { Finding } from "../journal/events.ts";
import { addFeedback, type Feedback } from "../journal/feedback.ts";
import { readJournal } from "../journal/journal.ts";
import type { Workspace } from "../workspace/workspace.ts";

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
  { run, episode, verdict, file, limit }: LogFilter = {},
): Promise<AuditEntry[]> {
  const literal = (text: string): string => text.replace(/[.*[\]^$\\]/g, "\\$&");
  const selection = [
    ...["--all-match", memory.ref],
    ...(run ? [`--grep=^Run: .*${literal(run)}`] : []),
    ...(episode ? [`--grep=^Episode: ${literal(oneLine(episode))}$`] : []),
    ...(verdict ? [`--grep=^Verdict: ${literal(verdict)}$`] : []),
  ];
  // Git would walk the whole history to put the refusals in order, so they are read apart.
  const [commits, beside] = await Promise.all([
    readLog(memory, [
      ...selection,
      ...(limit ? [`--max-count=${limit}`] : []),
      ...(file ? ["--", storedPath(file)] : []),
    ]),
    file ? [] : readLog(memory, [...selection, `--glob=${memory.refusals}`, "--no-walk"]),
  ]);
  for (const refusal of beside.filter(({ trailers }) => trailers.Refused)) {
    const isOlder = ({ commit, date }: MemoryCommit): boolean =>
      commit === refusal.parent || Date.parse(date) < Date.parse(refusal.date);
    const index = commits.findIndex(isOlder);
    commits.splice(index < 0 ? commits.length : index, 0, refusal);
  }
  return commits.slice(0, limit).map(toEntry);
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
  const detail: CommitDetail = { ...toEntry(commit), instruction: null, finding: null, feedback: [], diff };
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

export interface BlamedLine
  extends Pick<AuditEntry, "commit" | "run" | "episode" | "verdict" | "source" | "isReworded" | "person"> {
  line: number;
  text: string;
}

export async function auditBlame(memory: MemoryStore, path: string, commit: string): Promise<BlamedLine[]> {
  await requireNote(memory, path, commit);
  return blameLines(memory, path, commit);
}

/** The same for a file that is known to be there. */
export async function blameLines(memory: MemoryStore, path: string, commit: string): Promise<BlamedLine[]> {
  const porcelain = await memory.git.text(["blame", "--line-porcelain", commit, "--", storedPath(path)]);
  const lines: { commit: string; text: string }[] = [];
  let header: string | undefined;
  for (const line of porcelain.split("\n")) {
    header ??= line.split(" ")[0] ?? "";
    if (!line.startsWith("\t")) continue;
    lines.push({ commit: header, text: line.slice(1) });
    header = undefined;
  }
  if (lines.length === 0) return [];
  const commits = await readLog(memory, ["--no-walk", ...new Set(lines.map((line) => line.commit))]);
  const causes = new Map(commits.map((cause) => [cause.commit, toEntry(cause)]));
  return lines.map(({ commit, text }, index) => blamedOn(causes.get(commit) as AuditEntry, text, index));
}

/** Blames many files of one commit. A file that only one commit has touched needs no process of its own. */
export function blamerAt(
  memory: MemoryStore,
  commit: string,
): (path: string, content: Buffer) => Promise<BlamedLine[]> {
  const onlyWriters = once(async () => {
    const writers = new Map<string, AuditEntry | undefined>();
    for (const entry of (await readLog(memory, [commit])).map(toEntry))
      for (const { path } of entry.files) writers.set(path, writers.has(path) ? undefined : entry);
    return writers;
  });
  return async (path, content) => {
    const writer = (await onlyWriters()).get(path);
    if (!writer) return blameLines(memory, path, commit);
    const texts = content.length > 0 ? content.toString().replace(/\n$/, "").split("\n") : [];
    return texts.map((text, index) => blamedOn(writer, text, index));
  };
}

function blamedOn(
  { commit, run, episode, verdict, source, isReworded, person }: AuditEntry,
  text: string,
  index: number,
): BlamedLine {
  return { line: index + 1, text, commit, run, episode, verdict, source, isReworded, person };
}

export async function requireNote(memory: MemoryStore, path: string, commit: string): Promise<Buffer> {
  const note = (await memory.notes(commit)).find((file) => `notes/${file.path}` === storedPath(path));
  const [lesson] = path.startsWith("bank:") ? (await filesAt(memory, commit, [path.slice(5)])).values() : [];
  const content = note?.content ?? lesson;
  if (content) return content;
  throw new UserError(`The memory has no file ${path}.`, { fix: "`rsi memory ls` lists its files." });
}
