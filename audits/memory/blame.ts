import { once } from "es-toolkit/function";
import { filesAt } from "../../memory-dir/bank/tree.ts";
import { readLog, storedPath } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { type AuditEntry, toEntry } from "./audit-log.ts";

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
