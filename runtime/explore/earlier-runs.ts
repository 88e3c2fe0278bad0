import { existsSync } from "node:fs";
import { loadTask } from "../../adapters/tasks/harbor/task-folder.ts";
import { environmentsOf, type Task, withoutGrader } from "../../adapters/tasks/task.ts";
import { isExploration } from "../../audits/journal/events.ts";
import { addFeedback, decide } from "../../audits/journal/feedback.ts";
import { readStart } from "../../audits/journal/journal.ts";
import type { Hypothesis } from "../../audits/journal/plan.ts";
import { type EpisodeState, RunState } from "../../audits/journal/run-state.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { runsBehind } from "../../memory-dir/log.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import type { EpisodeNews } from "../../roles/curriculum/briefing.ts";
import { requireGraderNetworkChoice } from "../run/prerequisites.ts";
import type { Run } from "../run/run.ts";

/** What earlier explorations did. */
export interface Earlier {
  /** Oldest first, and without those of the gate. */
  episodes: (EpisodeState & { run: string; isHeldOut?: boolean })[];
  hypotheses: readonly Hypothesis[];
}

/** Reads the explorations of this branch, and those that made the memory it started from. Evaluations are never read. */
export async function readEarlier(
  { id, workspace, memory, startCommit, settings }: Run,
  heldOut: readonly Task[],
): Promise<Earlier> {
  const earlier: Earlier = { episodes: [], hypotheses: [] };
  const heldOutDigests = new Set(heldOut.map(({ digest }) => digest));
  const runs = workspace.runs().filter((run) => run < id);
  const behind = new Set(runs.length > 0 ? await runsBehind(memory, startCommit) : []);
  const taught = await statementsAt(memory, startCommit);
  /** An episode as this run is to see it: with any verdict that a person has overruled, and with no grader that the run keeps out. */
  function rejudged(episode: EpisodeState, run: string): EpisodeState {
    const overruling = taught.findLast((one) => one.episode === `${run}/${episode.id}`);
    const hearsGrader = settings.feedback === "grader" && !heldOutDigests.has(episode.digest);
    const own = episode.feedback.filter(({ source }) => source !== "grader" || hearsGrader);
    const feedback = overruling?.verdict
      ? addFeedback(own, { source: "person", verdict: overruling.verdict, report: overruling.text })
      : own;
    return { ...episode, feedback, verdict: null, report: undefined, ...decide(feedback) };
  }
  for (const run of runs) {
    const start = await readStart(workspace.journalOf(run));
    if (!isExploration(start?.kind) || !(behind.has(run) || start?.branch === memory.branch)) continue;
    const { ownEpisodes, plans } = await RunState.read(workspace.journalOf(run));
    earlier.episodes.push(
      ...ownEpisodes.map((episode) => ({
        ...rejudged(episode, run),
        run,
        isHeldOut: heldOutDigests.has(episode.digest),
      })),
    );
    earlier.hypotheses = plans.at(-1)?.hypotheses ?? earlier.hypotheses;
  }
  return earlier;
}

/** The task of an earlier episode, from its saved project or its own folder. Undefined if it is gone or has changed. */
export async function findTaskOf(
  workspace: Workspace,
  { run, task: name, digest, folder }: Earlier["episodes"][number],
): Promise<Task | undefined> {
  const saved = workspace.projectFolder(run, name);
  const task = folder ? await loadTask(existsSync(saved) ? saved : folder).catch(unlessUserError) : undefined;
  return task?.digest === digest ? { ...task, name } : undefined;
}

/** The same, if this run can attempt it. */
export async function loadEarlierTask(run: Run, episode: Earlier["episodes"][number]): Promise<Task | undefined> {
  const { workspace, backend, settings, secretVariables } = run;
  async function prepare(task: Task): Promise<Task> {
    const isGraded = settings.feedback === "grader";
    if (isGraded) requireGraderNetworkChoice([task], settings, secretVariables);
    for (const environment of environmentsOf(task, isGraded)) await backend.prepare(environment);
    return task;
  }
  const task = await findTaskOf(workspace, episode);
  return task && prepare(episode.isHeldOut ? withoutGrader(task) : task).catch(unlessUserError);
}

function unlessUserError(error: unknown): undefined {
  if (!(error instanceof UserError)) throw error;
}

/** Leaves out all that the Curriculum may not hear. */
export function newsOf({ id, instruction, verdict, source, report, diagnosis, undone }: EpisodeNews): EpisodeNews {
  return { id, instruction, verdict, source, report, diagnosis, undone };
}
