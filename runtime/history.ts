import type { Hypothesis } from "../audits/events.ts";
import { readStart } from "../audits/journal.ts";
import { type EpisodeState, Tally } from "../audits/tally.ts";
import { runsBehind } from "../memory-dir/log.ts";
import type { EpisodeNews } from "../roles/briefing.ts";
import type { Run } from "./run.ts";

/** What earlier explorations did. */
export interface Earlier {
  /** Oldest first, and without those of the gate. */
  episodes: (EpisodeState & { run: string })[];
  hypotheses: readonly Hypothesis[];
}

const TYPES = [
  "episode.started",
  "attempt.ended",
  "verdict.given",
  "plan.made",
  "memory.committed",
  "gate.undid",
] as const;

/** Reads the explorations of this branch, and those that made the memory it started from. Evaluations are never read. */
export async function readEarlier({ id, workspace, memory, tally }: Run): Promise<Earlier> {
  const earlier: Earlier = { episodes: [], hypotheses: [] };
  const runs = workspace.runs().filter((run) => run < id && /-(broad|deep)-/.test(run));
  const behind = new Set(runs.length > 0 ? await runsBehind(memory, tally.start?.memory as string) : []);
  for (const run of runs) {
    if (!behind.has(run) && (await readStart(workspace.journalOf(run)))?.branch !== memory.branch) continue;
    const { ownEpisodes, plans } = await Tally.read(workspace.journalOf(run), TYPES);
    earlier.episodes.push(...ownEpisodes.map((episode) => ({ ...episode, run })));
    earlier.hypotheses = plans.at(-1)?.hypotheses ?? earlier.hypotheses;
  }
  return earlier;
}

/** Leaves out all that the Curriculum may not hear. */
export function newsOf({ id, instruction, verdict, report, diagnosis, undone }: EpisodeState): EpisodeNews {
  return { id, instruction, verdict, report, diagnosis, undone };
}
