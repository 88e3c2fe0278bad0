import { existsSync } from "node:fs";
import { loadTask } from "../../adapters/tasks/harbor/task-folder.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { isExploration } from "../../audits/journal/events.ts";
import { readStart } from "../../audits/journal/journal.ts";
import type { Hypothesis } from "../../audits/journal/plan.ts";
import { type EpisodeState, RunState } from "../../audits/journal/run-state.ts";
import { runsBehind } from "../../memory-dir/log.ts";
import { UserError } from "../../primitives/errors.ts";
import type { EpisodeNews } from "../../roles/curriculum/briefing.ts";
import type { Run } from "../run/run.ts";

/** What earlier explorations did. */
export interface Earlier {
  /** Oldest first, and without those of the gate. */
  episodes: (EpisodeState & { run: string })[];
  hypotheses: readonly Hypothesis[];
}

/** Reads the explorations of this branch, and those that made the memory it started from. Evaluations are never read. */
export async function readEarlier({ id, workspace, memory, startCommit }: Run): Promise<Earlier> {
  const earlier: Earlier = { episodes: [], hypotheses: [] };
  const runs = workspace.runs().filter((run) => run < id);
  const behind = new Set(runs.length > 0 ? await runsBehind(memory, startCommit) : []);
  for (const run of runs) {
    const start = await readStart(workspace.journalOf(run));
    if (!isExploration(start?.kind) || !(behind.has(run) || start?.branch === memory.branch)) continue;
    const { ownEpisodes, plans } = await RunState.read(workspace.journalOf(run));
    earlier.episodes.push(...ownEpisodes.map((episode) => ({ ...episode, run })));
    earlier.hypotheses = plans.at(-1)?.hypotheses ?? earlier.hypotheses;
  }
  return earlier;
}

/** The task of an earlier episode, from its saved project or its own folder. Undefined if it is gone or has changed. */
export async function loadEarlierTask(
  { workspace, backend }: Run,
  { run, task: name, digest, folder }: Earlier["episodes"][number],
): Promise<Task | undefined> {
  if (!folder) return undefined;
  try {
    const saved = workspace.projectFolder(run, name);
    const task = await loadTask(existsSync(saved) ? saved : folder);
    await backend.prepare(task.environment);
    return task.digest === digest ? task : undefined;
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/** Leaves out all that the Curriculum may not hear. */
export function newsOf({ id, instruction, verdict, report, diagnosis, undone }: EpisodeNews): EpisodeNews {
  return { id, instruction, verdict, report, diagnosis, undone };
}
