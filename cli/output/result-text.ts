import { groupBy } from "es-toolkit/array";
import { attemptsSection } from "../../audits/evaluation/report-sections.ts";
import { describeErrors, describeScaling, describeSetup } from "../../audits/evaluation/wording.ts";
import type { EpisodeState } from "../../audits/journal/run-state.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import type { Bisection, BisectResult } from "../../runtime/evaluate/bisect.ts";
import type { RunTasksResult } from "../../runtime/evaluate/run-tasks.ts";
import type { ExploreResult } from "../../runtime/explore/exploration-plan.ts";
import type { RunResult } from "../../runtime/run/run-plan.ts";
import type { HistoryResult } from "../../runtime/tasks/from-git.ts";
import type { GenerateResult } from "../../runtime/tasks/generate.ts";
import type { MendResult } from "../../runtime/teach/mend-plan.ts";
import type { LeftOut } from "../../sandbox/contract.ts";
import { describeCommit } from "./commit-text.ts";
import { describeGate, describeLeaks, describeRun } from "./run-text.ts";
import { toTerminal } from "./sections.ts";

const MAX_DIFFERENCES_SHOWN = 10;

/** The result of any run. `replay` is present if a recording supplied replies. */
export type RunOutput = RunResult & { failures?: string[]; leftOut?: LeftOut[]; replay?: { differences: string[] } };

function whyNoEpisodes({ status, stopReason }: ExploreResult): string {
  if (status !== "finished") return "The run stopped before its first episode.";
  return stopReason
    ? `The Curriculum chose to stop: "${oneLine(stopReason, 600)}" Give it a more specific --goal, or practice tasks with --tasks.`
    : "There were no projects or tasks to attempt.";
}

export function describeExploration(result: ExploreResult): string {
  const { episodes, agreement, leaks, memory, branch, gate } = result;
  const rows = episodes.map(({ id, verdict, source, commit, refused, undone, error, suspended }) => [
    id,
    verdict,
    source,
    commit
      ? `${short(commit)}${undone ? ", undone" : ""}`
      : refused
        ? "refused"
        : error
          ? "error"
          : suspended
            ? "suspended"
            : null,
  ]);
  const refusals = episodes.flatMap(({ id, refused = [] }) => refused.map((reason) => `Refused in ${id}: ${reason}`));
  return toTerminal([
    episodes.length > 0
      ? { rows: [["episode", "verdict", "judge", "commit"], ...rows] }
      : { lines: [`Nothing was practised. ${whyNoEpisodes(result)}`] },
    {
      lines: [
        ...describeErrors(episodes),
        ...refusals,
        ...describeFailedChecks(episodes),
        ...describeOverwritten(episodes),
        ...describeOverruling(agreement),
        ...describeLeaks(leaks),
        ...describeGate(gate),
      ],
    },
    { lines: [`Memory is at ${short(memory)}, on the branch ${branch}.`, describeRun(result)] },
  ]);
}

export function describeGeneration(result: GenerateResult): string {
  const { written, asked, out } = result;
  const rows = written.map(({ task, instruction }) => [task, oneLine(instruction, 100)]);
  const advice =
    "They are model-written and have no grader, so the Verifier scores them. Read them, and name their folder as tasks and held_out in rsi.toml.";
  return toTerminal([
    { rows: [["task", "instruction"], ...rows] },
    {
      lines: [
        `Wrote ${written.length} of ${count(asked, "task")} to ${out}.`,
        ...(written.length > 0 ? [advice] : []),
        describeRun(result),
      ],
    },
  ]);
}

export function describeTasksFromGit(result: HistoryResult): string {
  const { written, skipped, asked, out } = result;
  const byReason = Object.entries(groupBy(skipped, ({ reason }) => reason.split(". ")[0] as string));
  const reasons = byReason.map(
    ([reason, all]) => `  ${all.length} since ${reason}, such as ${short(all[0]?.commit ?? null)}`,
  );
  const isSplit = new Set(written.map(({ part }) => part)).size > 1;
  return toTerminal([
    { rows: [["task", "part"], ...written.map(({ task, part }) => [task, part])] },
    {
      lines: [
        `Wrote ${written.length} of ${count(asked, "task")} to ${out}. The tests of each failed twice without its change, and passed twice with it.`,
        ...(skipped.length > 0
          ? [`Skipped ${count(skipped.length, "change")}; --json has each with its whole reason:`, ...reasons]
          : []),
        ...(isSplit
          ? ["In rsi.toml, name its held-out/ as tasks and held_out, and its practice/ as practice_tasks."]
          : []),
        describeRun(result),
      ],
    },
  ]);
}

function describeBisection({ task, outcome, commit, detail, range, tested }: Bisection, branch: string): string {
  const rows = tested.map(({ commit, scores, judged }) => [
    short(commit),
    judged,
    scores.map((score) => score ?? "error").join(" "),
  ]);
  const bounds = range ? ` It began after ${short(range.good)}, and by ${short(range.bad)}.` : "";
  const conclusion = {
    found: `It began to fail at ${short(commit)}. \`rsi audit revert ${short(commit)}${branch === "main" ? "" : ` --branch ${branch}`}\` undoes that commit.`,
    "no-drop": "The repeats show no drop between the two ends.",
    undecided: `A commit stayed undecided. Mend any errors, or try more --repeats.${bounds}`,
    unfinished: "The run stopped before this search ended.",
  }[outcome];
  const head = toTerminal([{ title: task, rows: [["commit", "judged", "scores"], ...rows], lines: [conclusion] }]);
  return detail ? `${head}\n\n${describeCommit(detail)}` : head;
}

export function describeReplay(found: readonly string[]): string {
  if (found.length === 0) return "This was a replay. Every program and grader ended as it did in the recording.";
  return [
    `This was a replay, and it differs from the recording in ${count(found.length, "place")}. Later replies did not take that into account.`,
    ...found.slice(0, MAX_DIFFERENCES_SHOWN).map((difference) => `  ${oneLine(difference)}`),
  ].join("\n");
}

export function describeBisect(result: BisectResult): string {
  const { tasks, branch, errors } = result;
  const closing = [
    ...describeErrors(errors),
    ...describeSetup(result).map((line) => oneLine(line)),
    describeRun(result),
  ];
  return [...tasks.map((task) => describeBisection(task, branch)), closing.join("\n")].join("\n\n");
}

export function describeAttempts(result: RunTasksResult): string {
  const { attempts, memory } = result;
  const refusals = attempts.flatMap(({ id, refused = [] }) => refused.map((reason) => `Refused in ${id}: ${reason}`));
  const learned = memory
    ? [`Memory is at ${short(memory)}, after ${count(attempts.filter(({ commit }) => commit).length, "commit")}.`]
    : [];
  return toTerminal([
    attemptsSection(attempts),
    {
      lines: [
        ...refusals,
        ...describeFailedChecks(attempts),
        ...describeOverwritten(attempts),
        ...describeScaling(attempts),
        ...learned,
        ...describeSetup(result, attempts),
        describeRun(result),
      ],
    },
  ]);
}

export function describeMending(result: MendResult): string {
  const { commit, refused = [] } = result.mended;
  const lines = [
    ...(commit
      ? [`The Actor's changes are the commit ${short(commit)}. \`rsi audit show ${short(commit)}\` has them.`]
      : []),
    ...refused.map((reason) => `Refused: ${reason}`),
    ...describeOverwritten([{ id: "The Actor", ...result.mended }]),
    describeRun(result),
  ];
  return toTerminal([{ lines }]);
}

function describeFailedChecks(episodes: readonly { id: string; failedCheck?: string }[]): string[] {
  return episodes.flatMap(({ id, failedCheck }) =>
    failedCheck ? oneLine(`A check failed in ${id}: ${failedCheck}`, 200) : [],
  );
}

function describeOverwritten(episodes: readonly Pick<EpisodeState, "id" | "overwritten">[]): string[] {
  return episodes.flatMap(({ id, overwritten = [] }) =>
    overwritten.map(({ path, lines }) =>
      oneLine(
        `${id} changed or deleted what a person wrote in ${path}: ${lines.map((line) => `"${line}"`).join(", ")}`,
        600,
      ),
    ),
  );
}

function describeOverruling(agreement: ExploreResult["agreement"] | undefined): string[] {
  if (!agreement?.compared) return [];
  const { compared, falsePasses, falseFails } = agreement;
  const kinds = `${count(falsePasses, "false pass", "false passes")} and ${count(falseFails, "false fail")}`;
  return [
    `A grader or a check overruled the Verifier in ${falsePasses + falseFails} of ${count(compared, "verdict")}: ${kinds}.`,
  ];
}
