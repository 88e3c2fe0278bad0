import { groupBy } from "es-toolkit/array";
import { pathOf } from "../../memory-dir/bank/lesson.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import { readLog } from "../../memory-dir/log.ts";
import { isWithin } from "../../primitives/files.ts";
import { mean } from "../evaluation/statistics.ts";
import { readUse } from "../journal/bank-journal.ts";
import { isLearningRun } from "../journal/events.ts";
import { type EpisodeState, RunState } from "../journal/run-state.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** The attempts that opened a file, and how they ended. */
export interface Outcomes {
  reads: number;
  pass: number;
  fail: number;
  /** Over those that were graded. */
  meanReward: number | null;
}

export interface FileUsage {
  path: string;
  /** The observed attempts whose memory held it. */
  offered: number;
  /** For a lesson, the attempts that were given it. */
  reads: number;
  /** For a lesson: how often it was retrieved, by other agents too, evaluations aside. */
  retrievals?: number;
  practice: Outcomes;
  /** From `eval`, `run` and `audit bisect`. These figures never reach a role. */
  evaluation: Outcomes;
}

export interface MemoryUsage {
  commit: string;
  /** How many attempts with this memory or an earlier one had their reads observed, and how many had not. */
  observed: number;
  unknown: number;
  files: FileUsage[];
  /** The files that were offered to an observed attempt, and opened by none. */
  neverRead: string[];
}

/** An attempt, as far as its reads are concerned. */
export type NoteReader = Pick<EpisodeState, "reads" | "verdict"> & { reward?: number | null };

export function readersByFile<One extends NoteReader>(attempts: readonly One[]): Map<string, One[]> {
  const readers = new Map<string, One[]>();
  for (const attempt of attempts) {
    for (const path of attempt.reads ?? []) {
      if (!readers.get(path)?.push(attempt)) readers.set(path, [attempt]);
    }
  }
  return readers;
}

export function outcomesOf(readers: readonly NoteReader[]): Outcomes {
  const rewards = readers.flatMap(({ reward }) => reward ?? []);
  return {
    reads: readers.length,
    pass: readers.filter(({ verdict }) => verdict === "pass").length,
    fail: readers.filter(({ verdict }) => verdict === "fail").length,
    meanReward: rewards.length > 0 ? mean(rewards) : null,
  };
}

/** How each file of a commit was used, since it was last added, by the attempts on that commit's history. */
export async function auditUsage(workspace: Workspace, revision?: string): Promise<MemoryUsage> {
  const memory = await workspace.requireMemory();
  const commit = await memory.resolve(revision);
  const history = await readLog(memory, ["--reverse", commit]);
  const positions = new Map(history.map((entry, position) => [entry.commit, position]));
  const addedAt = new Map(
    history.flatMap(({ files }, position) =>
      files.filter(({ change }) => change === "added").map(({ path }) => [path, position] as const),
    ),
  );

  const attempts = (await attemptsIn(workspace)).flatMap((attempt) => {
    const position = positions.get(attempt.memory ?? "");
    return position === undefined ? [] : { ...attempt, position };
  });
  type Observed = typeof attempts;
  function usageOf(paths: readonly string[], observed: Observed): FileUsage[] {
    const readers = readersByFile(observed);
    return paths.map((path) => {
      const wasOffered = ({ position, without }: Observed[number]): boolean =>
        position >= (addedAt.get(path) ?? 0) && !(without && isWithin(path, without));
      const own = readers.get(path)?.filter(wasOffered) ?? [];
      return {
        path,
        offered: observed.filter(wasOffered).length,
        reads: own.length,
        practice: outcomesOf(own.filter(({ isPractice }) => isPractice)),
        evaluation: outcomesOf(own.filter(({ isPractice }) => !isPractice)),
      };
    });
  }

  const files = usageOf(
    (await memory.notes(commit)).map(({ path }) => path),
    attempts.filter(({ reads }) => reads),
  );
  const { retrievals } = await readUse(workspace);
  for (const [namespace, lessons] of Object.entries(
    groupBy(await lessonsAt(memory, commit), (lesson) => lesson.namespace),
  )) {
    const given = attempts.flatMap((one) =>
      one.lessons && one.namespace === namespace ? { ...one, reads: one.lessons } : [],
    );
    for (const usage of usageOf(
      lessons.map((lesson) => `bank:${pathOf(lesson)}`),
      given,
    ))
      files.push({ ...usage, retrievals: retrievals.get(usage.path.slice("bank:".length))?.count ?? 0 });
  }
  const neverRead = files
    .filter(({ offered, reads, retrievals }) => offered > 0 && reads === 0 && !retrievals)
    .map(({ path }) => path);
  const observed = attempts.filter(({ reads, lessons }) => reads || (lessons && reads === undefined)).length;
  return { commit, observed, unknown: attempts.filter(({ reads }) => reads === null).length, files, neverRead };
}

async function attemptsIn(
  workspace: Workspace,
): Promise<(EpisodeState & { isPractice: boolean; namespace?: string })[]> {
  const attempts = [];
  for (const run of workspace.runs()) {
    const { start, episodes, bank } = await RunState.read(workspace.journalOf(run));
    const isPractice = Boolean(start && isLearningRun(start));
    for (const episode of episodes.values())
      if (episode.ending) attempts.push({ ...episode, isPractice, namespace: bank?.namespace });
  }
  return attempts;
}
