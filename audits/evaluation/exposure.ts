import type { Exposure } from "../../memory-dir/snapshots.ts";
import { readStart } from "../journal/journal.ts";
import type { Workspace } from "../workspace/workspace.ts";

/**
 * The tasks of this workspace's bisects and ablations, or of those before the run `before`. Whoever has seen
 * their results may have picked a note or a snapshot by them, so they count as exposed to every snapshot.
 */
export async function exposureBySelection(workspace: Workspace, before?: string): Promise<Exposure[]> {
  const exposed = new Map<string, Exposure>();
  for (const run of workspace.runs().filter((run) => before === undefined || run < before)) {
    const { exposes: through, tasks = {} } = (await readStart(workspace.journalOf(run))) ?? {};
    if (!through) continue;
    for (const [task, digest] of Object.entries(tasks)) exposed.set(`${through} ${digest}`, { task, digest, through });
  }
  return [...exposed.values()];
}
