import { codeOf } from "../../adapters/tasks/environment.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { readLog } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { abridge } from "../../primitives/text.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { isAncestor, readGit } from "../../sandbox/files/repository.ts";
import type { Run } from "../run/run.ts";
import { findStaleNotes } from "./stale-notes.ts";

const MAX_COMMITS_TOLD = 40;
const MAX_STALE_TOLD = 40;

/** The code's commits on which this memory's episodes practised, newest first, and then those at which people added to it. */
async function codeBehind(store: MemoryStore, commit: string): Promise<Record<"practised" | "others", string[]>> {
  const commits = await readLog(store, [commit, "--grep=^Code: "]);
  const codes = (isEpisode: boolean): string[] => [
    ...new Set(
      commits.flatMap(({ trailers }) => (Boolean(trailers.Episode) === isEpisode ? (trailers.Code ?? []) : [])),
    ),
  ];
  return { practised: codes(true), others: codes(false) };
}

/** For the Curriculum: how the repository has moved on since the memory last met it. Undefined if it has not. */
export async function describeCodeNews(run: Run, environments: readonly Environment[]): Promise<string | undefined> {
  const { memory: store, startCommit, backend, prompts } = run;
  const codes = environments.flatMap((environment) => codeOf(environment) ?? []);
  const repository = codes[0]?.repository;
  if (!repository) return undefined;
  const newestOf = (commits: readonly string[]): string | undefined =>
    commits.reduce<string | undefined>(
      (newest, one) => (!newest || isAncestor(repository, newest, one) ? one : newest),
      undefined,
    );
  const commit = newestOf(codes.map((code) => code.commit)) as string;
  const { practised, others } = await codeBehind(store, startCommit);
  const last = newestOf(practised) ?? newestOf(others);
  if (!last || last === commit || !isAncestor(repository, last, commit)) return undefined;
  const environment = environments.find((one) => codeOf(one)?.commit === commit) as Environment;
  const subjects = readGit(repository, [
    "log",
    "--first-parent",
    "--format=- %s",
    `--max-count=${MAX_COMMITS_TOLD}`,
    `${last}..${commit}`,
  ]);
  const files = readGit(repository, ["diff-tree", "-r", "--relative", "--find-renames", "--name-status", last, commit]);
  const stale = await findStaleNotes({ store, commit: startCommit, environment, backend: async () => backend });
  return prompts.fill("curriculum-changes", {
    commits: abridge(`${subjects}`.trim(), 4000),
    files: abridge(`${files}`.trim(), 4000),
    stale:
      stale
        .slice(0, MAX_STALE_TOLD)
        .map(({ path, reason }) => `- ${path}: ${reason}`)
        .join("\n") || "None was found.",
  });
}

/** The tasks from history whose change is in the code on which an episode of this memory practised. */
export async function tasksSeenInCode(store: MemoryStore, commit: string, tasks: readonly Task[]): Promise<Task[]> {
  if (!tasks.some(({ change }) => change)) return [];
  const { practised } = await codeBehind(store, commit);
  return tasks.filter((task) => practised.some((code) => isAnsweredAt(task, code)));
}

export function isAnsweredAt({ change, environment }: Task, commit: string): boolean {
  const code = codeOf(environment);
  return Boolean(change && code && isAncestor(code.repository, change, commit));
}

/** The commit at which the oldest of these tasks from history starts. No later code is free of their answers. */
export function commitBefore(tasks: readonly Task[]): string | undefined {
  const starts = tasks.flatMap(({ change, environment }) => (change && codeOf(environment)) || []);
  return starts.find(({ commit }) => !tasks.some((task) => isAnsweredAt(task, commit)))?.commit;
}
