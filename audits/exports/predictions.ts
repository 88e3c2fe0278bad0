import { groupBy } from "es-toolkit/array";
import { predictionOf } from "../../adapters/tasks/swe-bench-grader.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { readJournal } from "../journal/journal.ts";
import { RunState } from "../journal/run-state.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** The patches of a run as SWE-bench's predictions, in a file for each arm and trial. */
export async function toPredictions(workspace: Workspace, run: string): Promise<TreeFile[]> {
  const state = new RunState();
  const patches = new Map<string, string>();
  for await (const event of readJournal(workspace.journalOf(run))) {
    state.add(event);
    if (event.type === "reward.given" && event.submission !== undefined) patches.set(event.episode, event.submission);
  }
  // Of parallel tries, the chosen one counts.
  const episodes = [...state.episodes.values()];
  const passedOver = new Set(
    episodes.flatMap(({ choice }) => choice?.tries.filter((id) => id !== choice.chosen) ?? []),
  );
  const counted = episodes.filter(({ id }) => patches.has(id) && !passedOver.has(id));
  return Object.entries(groupBy(counted, ({ arm, trial }) => `${arm}.${trial}`)).map(([name, group]) => {
    const lines = group.map(({ id, task }) => predictionOf(task, `rsi.${name}`, patches.get(id) as string));
    return { path: `${name}.jsonl`, content: Buffer.from(lines.join("")), executable: false };
  });
}
