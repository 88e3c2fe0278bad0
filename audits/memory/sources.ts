import { countBy } from "es-toolkit/array";
import pLimit from "p-limit";
import { pathOf } from "../../memory-dir/bank/lesson.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { readLog } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { oneLine } from "../../primitives/text.ts";
import type { Overwritten } from "../journal/events.ts";
import { toEntry } from "./audit-log.ts";
import { blameLines } from "./blame.ts";
import { basisOf, type Sources } from "./source-text.ts";

const BLAMES_AT_ONCE = 4;
const MAX_LINES_KEPT = 20;

/** Lines of a note, counted from 1, that have one source. */
export interface SourceRange {
  from: number;
  to: number;
  source: string;
}

/** The sources of the commits that changed each file, newest first. */
async function sourcesByFile(memory: MemoryStore, commit: string): Promise<Map<string, string[]>> {
  const byFile = new Map<string, string[]>();
  for (const entry of (await readLog(memory, [commit])).map(toEntry))
    for (const { path } of entry.files) if (!byFile.get(path)?.push(basisOf(entry))) byFile.set(path, [basisOf(entry)]);
  return byFile;
}

/** The source of every line of the notes. Only a note whose commits differ in that needs a blame. */
export async function lineSources(
  memory: MemoryStore,
  commit: string,
  known?: Map<string, string[]>,
): Promise<Map<string, SourceRange[]>> {
  const byFile = known ?? (await sourcesByFile(memory, commit));
  const ranged = await pLimit(BLAMES_AT_ONCE).map(await memory.notes(commit), async ({ path, content }) => {
    const [only, ...others] = new Set(byFile.get(path));
    const lines = content.includes(0) ? 0 : linesOf(content).length;
    if (lines === 0 || others.length === 0)
      return [path, lines > 0 ? [{ from: 1, to: lines, source: only ?? "unknown" }] : []] as const;
    const ranges: SourceRange[] = [];
    for (const blamed of await blameLines(memory, path, commit)) {
      const [last, source] = [ranges.at(-1), basisOf(blamed)];
      if (last?.source === source) last.to = blamed.line;
      else ranges.push({ from: blamed.line, to: blamed.line, source });
    }
    return [path, ranges] as const;
  });
  return new Map(ranged.map(([path, ranges]) => [path, [...ranges]]));
}

export async function countSources(memory: MemoryStore, commit: string | null): Promise<Sources> {
  const lines: Sources["lines"] = {};
  if (!commit) return { lines, lessons: {} };
  const byFile = await sourcesByFile(memory, commit);
  for (const { from, to, source } of [...(await lineSources(memory, commit, byFile)).values()].flat())
    lines[source] = (lines[source] ?? 0) + to - from + 1;
  // Later commits only tend a lesson.
  const lessons = countBy(
    await lessonsAt(memory, commit),
    (lesson) => byFile.get(`bank:${pathOf(lesson)}`)?.at(-1) ?? "unknown",
  );
  return { lines, lessons };
}

/** The lines that a person had written at `base`, and that `files` no longer have. A line that was only moved is not among them. */
export async function findOverwritten(
  memory: MemoryStore,
  { base, before }: { base: string; before: readonly TreeFile[] },
  files: readonly TreeFile[],
): Promise<Overwritten[]> {
  const after = new Map(files.map(({ path, content }) => [path, content]));
  const overwritten: Overwritten[] = [];
  for (const { path, content } of before) {
    if (after.get(path)?.equals(content)) continue;
    const kept = new Set(["", ...linesOf(after.get(path)).map((line) => line.trim())]);
    const isGone = (text: string): boolean => !kept.has(text.trim());
    const blamed = linesOf(content).some(isGone) ? await blameLines(memory, path, base) : [];
    const lines = blamed.flatMap(({ text, person, source }) =>
      person && source === "person" && isGone(text) ? oneLine(text, 300) : [],
    );
    if (lines.length > 0)
      overwritten.push({
        path,
        lines:
          lines.length > MAX_LINES_KEPT
            ? [...lines.slice(0, MAX_LINES_KEPT), `and ${lines.length - MAX_LINES_KEPT} more`]
            : lines,
      });
  }
  return overwritten;
}

function linesOf(content: Buffer | undefined): string[] {
  return content?.length ? content.toString().replace(/\n$/, "").split("\n") : [];
}
