import { RECORDING_FORMAT, type RecordedTurn, type Recording } from "../../adapters/models/replay.ts";
import { toWritten } from "../../adapters/models/written.ts";
import { UserError } from "../../primitives/errors.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { readJournal } from "./journal.ts";

export const PROGRAM_WAS_MISSING = ", where a program was missing";

/** The replies of some runs, for `replay`. A conversation's id starts with its run's kind, so kinds can share a file. */
export async function record(workspace: Workspace, runs: readonly string[]): Promise<Required<Recording>> {
  const recording: Required<Recording> = {
    version: RECORDING_FORMAT,
    results: {},
    notes: {},
    rewards: {},
    conversations: {},
  };
  const { conversations, results } = recording;
  for (const run of runs) {
    let kind = "";
    for await (const event of readJournal(workspace.journalOf(run))) {
      if (event.type === "run.started") {
        kind = event.kind;
        if (kind in results)
          throw new UserError(`A recording holds one ${kind} run, not several.`, { fix: "Export them one by one." });
        results[kind] = null;
      }
      if (event.type === "run.ended") results[kind] = event.result;
      if (event.type === "reward.given" && event.reward !== null)
        recording.rewards[`${kind}/${event.episode}`] = event.reward;
      if (event.type === "model.replied" || event.type === "model.failed") {
        const turn: RecordedTurn = event.type === "model.failed" ? { fault: event.fault } : toWritten(event.reply);
        // After a resume, a turn takes the place of the abandoned one and of all that followed it.
        const turns = conversations[event.conversation] ?? [];
        turns.splice(event.turn - 1, turns.length, { ...turn, ...(event.workLog && { workLog: true }) });
        conversations[event.conversation] = turns;
      }
      if (event.type === "tool.answered") {
        const turn = conversations[event.conversation]?.at(-1);
        if (turn) turn.endings = [...(turn.endings ?? []), event.ending];
      }
    }
  }
  const commit = (Object.values(results) as ({ memory?: string } | null)[]).findLast(
    (result) => result?.memory,
  )?.memory;
  const notes = commit ? await (await workspace.requireMemory()).notes(commit) : [];
  for (const { path, content } of notes) if (!content.includes(0)) recording.notes[path] = content.toString();
  return recording;
}

/** Where a replayed run went otherwise than its recording: calls that ended differently, and changed rewards. */
export function differences(original: Recording, replayed: Recording): string[] {
  const calls = Object.entries(replayed.conversations).flatMap(([conversation, turns]) =>
    turns.flatMap(({ endings = [], fault }, index) => {
      const recorded = original.conversations[conversation]?.[index];
      const place = `${conversation}, turn ${index + 1}`;
      if (!recorded) return fault ? [`${place}: the recording has no such turn`] : [];
      const [then, now] = [recorded.endings?.join(", "), endings.join(", ")];
      const remark = then === "exit 127" ? PROGRAM_WAS_MISSING : "";
      return then === undefined || then === now ? [] : [`${place}: ended with ${now}, recorded with ${then}${remark}`];
    }),
  );
  // Tasks that were left out of the replay are no difference, but parts of an episode that it ran are.
  const episodeOf = (id: string): string => id.split("/").slice(0, 2).join("/");
  const episodes = new Set(
    [...Object.keys(replayed.conversations), ...Object.keys(replayed.rewards ?? {})].map(episodeOf),
  );
  const unplayed = Object.entries(original.conversations).flatMap(([id, { length }]) => {
    const played = replayed.conversations[id]?.length ?? 0;
    return episodes.has(episodeOf(id)) && played < length
      ? [`${id}: ${played} of ${length} recorded turns were reached`]
      : [];
  });
  const rewards = [...episodes].flatMap((episode) => {
    const [then, now] = [original.rewards?.[episode], replayed.rewards?.[episode]];
    return !original.rewards || then === now
      ? []
      : [`${episode}: reward ${now ?? "none"}, recorded as ${then ?? "none"}`];
  });
  return [...calls, ...unplayed, ...rewards];
}
