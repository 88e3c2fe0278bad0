import type { MemoryChange, MemoryStore } from "../../memory-dir/store.ts";
import { TAUGHT } from "../../memory-dir/taught.ts";
import { hashTree } from "../../primitives/files.ts";
import type { Journal } from "../journal/journal.ts";

/** Of what a commit writes: all its notes if it writes those, and the files of the bank that it changes. A person may teach meanwhile, so that file is left out. */
export function hashChange({ files = [], bank }: Pick<MemoryChange, "files" | "bank">): string {
  const lessons = [...(bank ?? [])].map(([path, content]) => ({
    path: `bank:${path}`,
    content: content ?? Buffer.alloc(0),
    executable: false,
  }));
  return hashTree([...files.filter(({ path }) => path !== TAUGHT), ...lessons]);
}

/** The one way into memory. The journal knows of a commit before it exists, so that a crash leaves none unexplained. */
export async function commitAttested(
  memory: MemoryStore,
  journal: Journal,
  episode: string | null,
  change: MemoryChange,
): Promise<string> {
  const hash = hashChange(change);
  journal.append({ type: "memory.committing", episode, hash });
  const { subject, remark } = change.message;
  const message = {
    ...change.message,
    subject: journal.secrets.mask(subject),
    remark: remark && journal.secrets.mask(remark),
  };
  const commit = await memory.commit({ ...change, message });
  journal.append({ type: "memory.committed", episode, commit, hash });
  return commit;
}
