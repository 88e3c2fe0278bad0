import { readLog } from "../../memory-dir/log.ts";
import { hashMemory } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { type AuditEntry, toEntry } from "./audit-log.ts";
import { lineSources, type SourceRange } from "./sources.ts";

type Cause = Pick<AuditEntry, "commit" | "date" | "run" | "episode" | "verdict" | "source" | "model" | "person">;

export type Provenance = {
  snapshot: string | null;
  commit: string;
  hash: string;
  /** The commits that changed each file, newest first, and the source of each of its lines. */
  files: { path: string; commits: Cause[]; lines: SourceRange[] }[];
};

export async function provenanceOf(memory: MemoryStore, commit: string): Promise<Provenance> {
  const notes = await memory.notes(commit);
  const history = (await readLog(memory, [commit])).map(toEntry);
  const causes = new Map<string, Cause[]>(notes.map(({ path }) => [path, []]));
  for (const { files, commit, date, run, episode, verdict, source, model, person } of history) {
    for (const { path } of files)
      causes.get(path)?.push({ commit, date, run, episode, verdict, source, model, person });
  }
  const lines = await lineSources(memory, commit);
  const files = [...causes].map(([path, commits]) => ({ path, commits, lines: lines.get(path) ?? [] }));
  return { snapshot: history[0]?.snapshots[0] ?? null, commit, hash: await hashMemory(memory, commit), files };
}
