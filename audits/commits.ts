import type { MemoryStore, NotesChange } from "../memory-dir/store.ts";
import { hashTree } from "../sandbox/archive.ts";
import type { Journal } from "./journal.ts";

/** The one way into memory. The journal knows of a commit before it exists, so that a crash leaves none unexplained. */
export async function commitAttested(
  memory: MemoryStore,
  journal: Journal,
  episode: string | null,
  change: NotesChange,
): Promise<string> {
  journal.append({ type: "memory.committing", episode, hash: hashTree(change.files) });
  const remark = change.message.remark && journal.secrets.mask(change.message.remark);
  const commit = await memory.commit({ ...change, message: { ...change.message, remark } });
  journal.append({ type: "memory.committed", episode, commit });
  return commit;
}
