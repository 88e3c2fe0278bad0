import { folderOf } from "../../memory-dir/bank/lesson.ts";
import { type MemoryCommit, readLog } from "../../memory-dir/log.ts";
import type { Run } from "../run/run.ts";
import { usesBank, usesNotes } from "../run/settings.ts";

/**
 * The memories that one run has made, by position: 0 is the one that it began with, and each commit that changed the
 * memory adds one. What a person committed while the run was stopped is a new beginning.
 */
export class MemoryLine {
  readonly changes: MemoryCommit[] = [];
  readonly #base: string;
  readonly #positions = new Map<string, number>();

  private constructor(base: string) {
    this.#base = base;
  }

  static async read(run: Run, head: string): Promise<MemoryLine> {
    const start = run.startCommit;
    const all = await readLog(run.memory, ["--first-parent", "--reverse", head, `^${start}`]);
    const foreign = all.findLastIndex((entry) => isForeign(entry, run));
    const memories = new MemoryLine(all[foreign]?.commit ?? start);
    for (const entry of all.slice(foreign + 1))
      memories.add(entry.trailers.Run?.[0] === run.id ? entry : { ...entry, files: [] });
    return memories;
  }

  get last(): number {
    return this.changes.length;
  }

  add(entry: MemoryCommit): void {
    if (entry.files.length > 0) this.changes.push(entry);
    this.#positions.set(entry.commit, this.last);
  }

  commitAt(position: number): string {
    return this.changes[position - 1]?.commit ?? this.#base;
  }

  positionOf(commit: string | null): number {
    return this.#positions.get(commit ?? "") ?? 0;
  }

  /**
   * The positions that a search may go through, oldest first. A memory that holds a commit which the gate has since undone
   * is left out. The list begins at `first` or, if that is left out, at the nearest position before it.
   */
  unrevertedSince(first: number): number[] {
    const tainted = this.changes.flatMap(({ trailers }, index) =>
      (trailers.Reverts ?? []).map((commit) => ({ from: this.positionOf(commit), to: index })),
    );
    const sound = Array.from({ length: this.last + 1 }, (_, position) => position).filter(
      (position) => !tainted.some(({ from, to }) => from <= position && position <= to),
    );
    return sound.slice(sound.findLastIndex((position) => position <= first));
  }
}

/** Whether someone else made this commit, in a part of the memory that the run uses. */
export function isForeign({ trailers, files }: MemoryCommit, { id, settings }: Run): boolean {
  const isUsed = (path: string): boolean =>
    path.startsWith("bank:")
      ? usesBank(settings) && path.startsWith(`bank:${folderOf(settings.namespace)}/`)
      : usesNotes(settings);
  return trailers.Run?.[0] !== id && files.some(({ path }) => isUsed(path));
}
