import { type MemoryCommit, readLog } from "../../memory-dir/log.ts";
import { type MemoryStore, statementsAt } from "../../memory-dir/store.ts";
/** The commits in which the Actor followed a statement, newest first, without those that were undone. */
export async function mendingCommits(memory: MemoryStore, head: string): Promise<MemoryCommit[]> {
  const commits = await readLog(memory, [head, "--grep=^Follows: ", "--grep=^Reverts: "]);
  const undone = new Set(commits.flatMap(({ trailers }) => trailers.Reverts ?? []));
  return commits.filter(({ commit, trailers }) => trailers.Follows && !undone.has(commit));
}

/** The ids of the statements that the other notes have not been mended for. */
export async function unmendedStatements(memory: MemoryStore): Promise<string[]> {
  const head = await memory.head();
  const followed = new Set((await mendingCommits(memory, head)).flatMap(({ trailers }) => trailers.Follows));
  return (await statementsAt(memory, head)).map(({ id }) => id).filter((id) => !followed.has(id));
}
