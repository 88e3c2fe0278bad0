import { UserError } from "../primitives/errors.ts";
import { requireFreeName } from "./names.ts";
import { readSnapshot } from "./snapshots.ts";
import { EMPTY, MAIN, type MemoryStore, missingBranch } from "./store.ts";

/**
 * Checks, and changes nothing, that an exploration can work on `branch`: it exists or, with `from`, can start there.
 * Resolves to whether it has yet to be made.
 */
export async function isNewBranch(store: MemoryStore | undefined, branch: string, from?: string): Promise<boolean> {
  const branches = store ? await store.namesIn("refs/heads") : [MAIN];
  if (from === undefined) {
    if (branches.includes(branch)) return false;
    throw missingBranch(branch, branches);
  }
  requireFreeName(branch, "branch");
  const origin = from === EMPTY ? await store?.resolve(EMPTY) : (await readSnapshot(store, from)).commit;
  if (!store || !branches.includes(branch)) return true;
  if ((await store.resolve(`refs/heads/${branch}`)) === origin) return false;
  throw new UserError(`The branch "${branch}" exists already, and history is never rewritten.`, {
    fix: "Leave out --from to go on with it, or choose another name.",
  });
}

/** `from` is a snapshot, or `empty`. */
export async function startBranch(store: MemoryStore, branch: string, from: string): Promise<void> {
  const commit = await store.resolve(from === EMPTY ? from : `refs/tags/${from}`);
  await store.git.createRef(`refs/heads/${branch}`, commit);
}
