import type { Agent } from "../../adapters/agents/choice.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { EpisodeIdentity, Reads, ServedBy } from "../../audits/journal/events.ts";
import { decide, type Feedback, verdictOf } from "../../audits/journal/feedback.ts";
import type { Models } from "../../roles/context.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { parseScale } from "../run/scale.ts";
import type { Settings } from "../run/settings.ts";

/** What follows the Actor's work. */
export interface AttemptRules {
  isVerified: boolean;
  isGraded: boolean;
  /** In practice: the team's checks are run, and the grader's word is needed for a decision. */
  isChecked?: boolean;
  graderDecides?: boolean;
  /** For a back end that cannot fork, where a role would otherwise follow the grader onto its machine. */
  gradesLast?: boolean;
  /** How often the Actor goes back to work: after `fail`, after `unverified`, and to check itself. */
  repairs: number;
  evidenceRounds: number;
  rechecks: number;
}

export const NO_RULES: AttemptRules = {
  isVerified: false,
  isGraded: false,
  repairs: 0,
  evidenceRounds: 0,
  rechecks: 0,
};

/** All that decides one attempt. */
export type AttemptSpec = MeasuredSpec | PracticeSpec;

/** An attempt from which nothing is learned. Nothing can turn its grader's word into feedback, which takes a `PracticeSpec`. */
export interface MeasuredSpec extends CommonSpec {
  judges?: never;
}

/** An attempt that is learned from, or that the gate makes. Its Verifier gets the team's standard, and what people have taught. */
export interface PracticeSpec extends CommonSpec {
  judges: { byGrader: boolean };
}

interface CommonSpec extends Pick<EpisodeIdentity, "arm" | "trial" | "without" | "gate" | "retries"> {
  id: string;
  task: Task;
  /** The commit to attach, or null for empty memory. */
  memory: string | null;
  agent: Agent;
  models: Models;
  rules: AttemptRules;
  /** No score of it is reported, as in an exploration. */
  isUnscored?: boolean;
  /** Its episode stays open after a usable attempt, to learn or to be chosen among tries. */
  waitsTo?: "learn" | "be-chosen";
}

export interface AttemptResult {
  /** Of the episode that counts. After a retry, that is not the spec's id. */
  id: string;
  /** `suspended`: the run stopped first, and a resume goes on with it. `waiting`: see `waitsTo`. */
  status: "ended" | "waiting" | "faulted" | "suspended";
  /** The commit that was attached. */
  memory?: string | null;
  /** What each source has said, and the one that decides. */
  feedback: Feedback[];
  decision?: Feedback;
  /** The reward from 0 to 1 or, with no grader, 1 for a `pass` and otherwise 0. Null if there is neither. */
  score: number | null;
  reads?: Reads;
  servedBy?: ServedBy;
  fault?: Fault;
  /** The infrastructure left it without its result, so it may be made again. */
  isSpoiled?: boolean;
}

/** An attempt of an exploration or of its gate, where a `fail` is final. */
export function practiceSpec(
  run: Run,
  given: Pick<CommonSpec, "id" | "task" | "memory"> & Partial<CommonSpec>,
): PracticeSpec {
  const rules = { ...NO_RULES, isVerified: true, evidenceRounds: run.settings.evidenceRounds };
  return withJudges(run, { agent: run.agent, models: run.models, rules, isUnscored: true, ...given });
}

/** Makes practice of an attempt, with the judges that the run's settings name. */
export function withJudges({ settings }: Run, spec: CommonSpec): PracticeSpec {
  const [byGrader, checks] = [settings.feedback === "grader" && Boolean(spec.task.grade), settings.check ?? []];
  const rules = {
    ...spec.rules,
    isGraded: spec.rules.isGraded || byGrader,
    graderDecides: byGrader,
    isChecked: checks.length > 0,
  };
  return { ...spec, rules, judges: { byGrader } };
}

/** Where a grader is to decide and has failed, the Verifier does not stand in for it. */
export function decideUnder({ graderDecides }: AttemptRules, feedback: readonly Feedback[]): Feedback | undefined {
  return graderDecides && !verdictOf(feedback, "grader") ? undefined : decide(feedback);
}

/** An attempt whose score is reported. A task with no grader gets no repairs, since its verdict is its score. */
export function measuredSpec(
  { settings, models, agent }: Run,
  {
    isVerified = true,
    ...given
  }: Pick<CommonSpec, "task" | "memory" | "arm" | "trial"> & Partial<CommonSpec> & { isVerified?: boolean },
): MeasuredSpec {
  const isGraded = Boolean(given.task.grade);
  const { repairs, evidenceRounds, scale } = settings;
  const rules = {
    isVerified,
    isGraded,
    repairs: isGraded ? repairs : 0,
    evidenceRounds,
    rechecks: parseScale(scale).rechecks,
  };
  return { id: `${given.task.name}.${given.arm}.${given.trial}`, agent, models, rules, ...given };
}

/** A comparison scores the unaided attempt, unless its settings ask for help. */
export const UNAIDED: Partial<Settings> = { evidenceRounds: 0 };
