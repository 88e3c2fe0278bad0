import { type MemoryCommit, readLog } from "../memory-dir/log.ts";
import type { MemoryStore } from "../memory-dir/store.ts";

/**
 * The memories that one run has made, by position: 0 is the one that it began with, and each commit that changed the
 * notes adds one. What a person committed while the run was stopped is a new beginning.
 */
export class RunMemories {
  readonly changes: MemoryCommit[] = [];
  readonly #base: string;
  readonly #positions = new Map<string, number>();

  private constructor(base: string) {
    this.#base = base;
  }

  static async read(memory: MemoryStore, run: string, start: string, head: string): Promise<RunMemories> {
    const all = await readLog(memory, ["--first-parent", "--reverse", head, `^${start}`]);
    const foreign = all.findLastIndex(({ trailers }) => trailers.Run?.[0] !== run);
    const memories = new RunMemories(all[foreign]?.commit ?? start);
    for (const entry of all.slice(foreign + 1)) memories.add(entry);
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

  /** The positions of the memories that hold no lesson which was undone later, from the last one up to `first`. */
  soundFrom(first: number): number[] {
    const tainted = this.changes.flatMap(({ trailers }, index) =>
      (trailers.Reverts ?? []).map((commit) => ({ from: this.positionOf(commit), to: index })),
    );
    const sound = Array.from({ length: this.last + 1 }, (_, position) => position).filter(
      (position) => !tainted.some(({ from, to }) => from <= position && position <= to),
    );
    return sound.slice(sound.findLastIndex((position) => position <= first));
  }
}
