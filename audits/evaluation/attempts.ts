import type { Arm, Choice, Ending, Reads, Uptake } from "../journal/events.ts";
import { failedCheckIn, type Verdict, verdictOf } from "../journal/feedback.ts";
import { type EpisodeState, type RunState, retryOf } from "../journal/run-state.ts";
import { scalingOf, sumOf, type Usage } from "../journal/spending.ts";
import { type Scoring, scoreOfReward } from "./rewards.ts";

export interface Attempt {
  id: string;
  task: string;
  arm: Arm;
  trial: number;
  verdict: Verdict | null;
  firstVerdict: Verdict | null;
  reward: number | null;
  rewards?: EpisodeState["rewards"];
  /** The reward on a scale from 0 to 1 or, for a task with no grader, 1 for a `pass` and otherwise 0. Null after an error. */
  score: number | null;
  scoredBy: "grader" | "verifier";
  steps: number;
  seconds: number;
  ending: Ending | null;
  gradedInPlace: boolean;
  /** Who had the network. Absent for a grader that gave no reward. */
  network: { roles?: boolean; grader?: boolean };
  /** What the Actor broke, so that it got the lowest score. */
  damage?: string;
  failedCheck?: string;
  reads: Reads;
  uptake?: Uptake;
  /** The paths of the lessons that it was given. */
  lessons?: string[];
  /** With `--scale`. `extra` is the part of `usage` that a plain attempt would not have had. */
  scaling?: { extra: Usage } & Partial<Choice>;
  servedBy: string[];
  servedByRole: EpisodeState["servedByRole"];
  error?: string;
  /** The run stopped before this attempt ended. */
  suspended?: boolean;
  usage: Usage;
  /** The error of the episode that this retry replaced. */
  retriedAfter?: string;
}

/** What it takes of an attempt to tell whether more trials are needed. */
export type Scored = Pick<Attempt, "task" | "arm" | "trial" | "score" | "scoredBy" | "servedByRole">;

/** The episode that counts for the slot `id`: a retry stands in for the episode that ended in an error. */
function episodeFor({ episodes }: RunState, id: string): EpisodeState | undefined {
  return episodes.get(retryOf(id)) ?? episodes.get(id);
}

/** What the report says of the attempt `id`, as far as it has got. Undefined if it has not begun. */
export function reportAttempt(
  state: RunState,
  id: string,
  { isGraded, tries = 1, rechecks = 0 }: { isGraded: boolean; tries?: number; rechecks?: number },
): Attempt | undefined {
  const episode = episodeFor(state, id);
  if (!episode) return undefined;
  return tries > 1 || rechecks > 0
    ? toScaledAttempt(state, episode, isGraded, tries > 1)
    : toAttempt(state, episode, isGraded);
}

/** Of several tries, the chosen one gives the result, and all of them the steps and the spending. */
function toScaledAttempt(state: RunState, first: EpisodeState, isGraded: boolean, isParallel: boolean): Attempt {
  const own = toAttempt(state, first, isGraded);
  const spent = state.spending.of(scalingOf(first.id));
  if (!isParallel) return { ...own, scaling: { extra: spent } };
  const { choice } = first;
  if (!choice) return { ...own, verdict: null, reward: null, score: null, suspended: true };
  const tries = choice.tries.map((id) => toAttempt(state, state.episodes.get(id) as EpisodeState, isGraded));
  const chosen = tries.find(({ id }) => id === choice.chosen) as Attempt;
  const total = (key: "steps" | "seconds"): number => tries.reduce((sum, one) => sum + one[key], 0);
  return {
    ...chosen,
    id: first.id,
    retriedAfter: own.retriedAfter,
    steps: total("steps"),
    seconds: total("seconds"),
    usage: sumOf([...tries.map(({ usage }) => usage), spent]),
    scaling: { ...choice, extra: sumOf([...tries.flatMap((one) => (one === chosen ? [] : one.usage)), spent]) },
  };
}

export function scoreOfEpisode(episode: EpisodeState, isGraded: boolean, scoring: Scoring): number | null {
  const { reward, feedback, ending, error, suspended } = episode;
  const verdict = verdictOf(feedback, "verifier");
  if (ending === "wrecked") return 0;
  if (isGraded) return scoreOfReward(reward, scoring);
  return verdict && !error && !suspended ? Number(verdict === "pass") : null;
}

function toAttempt(state: RunState, episode: EpisodeState, isGraded: boolean): Attempt {
  const { id, task, arm = "memory", trial = 1, feedback, firstVerdict, reward, rewards } = episode;
  const { ending, error, retries, suspended, servedBy, lessons, reads = null } = episode;
  return {
    id,
    task,
    arm,
    trial,
    verdict: verdictOf(feedback, "verifier") ?? null,
    firstVerdict,
    reward,
    rewards,
    ending,
    error,
    suspended,
    reads,
    uptake: episode.uptake,
    lessons,
    servedBy,
    servedByRole: episode.servedByRole,
    score: scoreOfEpisode(episode, isGraded, state.scoring),
    scoredBy: isGraded ? "grader" : "verifier",
    steps: episode.actorSteps,
    seconds: episode.elapsedMs / 1000,
    gradedInPlace: episode.gradedInPlace ?? false,
    network: { roles: episode.network, grader: episode.graderNetwork },
    damage: episode.damage,
    failedCheck: failedCheckIn(feedback),
    usage: state.spending.of(id),
    retriedAfter: retries && state.episodes.get(retries)?.error,
  };
}

export function rewardNames(attempts: readonly Attempt[]): string[] {
  return [...new Set(attempts.flatMap(({ rewards = {} }) => Object.keys(rewards)))].sort();
}

export function isFullCredit(score: number | null): boolean {
  return score !== null && score >= 1;
}

/** How the Verifier's last verdicts compare with the graders' rewards for the same candidates. */
export interface Agreement {
  /** The graded attempts with a `pass` or a `fail`. */
  judged: number;
  agreed: number;
  passes: number;
  /** The attempts that were passed without full credit, and failed with it. */
  falsePasses: string[];
  falseFails: string[];
  unverified: number;
}

export function agreementOf(attempts: readonly Attempt[]): Agreement {
  const graded = (verdict: Verdict): Attempt[] =>
    attempts.filter((one) => one.scoredBy === "grader" && one.score !== null && one.verdict === verdict);
  const [passes, fails] = [graded("pass"), graded("fail")];
  const falsePasses = passes.filter(({ score }) => !isFullCredit(score)).map(({ id }) => id);
  const falseFails = fails.filter(({ score }) => isFullCredit(score)).map(({ id }) => id);
  const judged = passes.length + fails.length;
  const agreed = judged - falsePasses.length - falseFails.length;
  return { judged, agreed, passes: passes.length, falsePasses, falseFails, unverified: graded("unverified").length };
}
