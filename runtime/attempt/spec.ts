import type { Task } from "../../adapters/tasks/task.ts";
import type { EpisodeIdentity, Reads, ServedBy } from "../../audits/journal/events.ts";
import type { Feedback } from "../../audits/journal/trajectory.ts";
import type { Models } from "../../roles/context.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { parseScale } from "../run/scale.ts";
import type { Settings } from "../run/settings.ts";
/** `oracle` runs the task's reference solution, and `nop` does nothing. Neither needs a model. */
export type Agent = "actor" | "oracle" | "nop";

/** What follows the Actor's work. */
export interface AttemptRules {
  isVerified: boolean;
  isGraded: boolean;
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
export interface AttemptSpec extends Pick<EpisodeIdentity, "arm" | "trial" | "without" | "gate" | "retries"> {
  id: string;
  task: Task;
  /** The commit to attach, or null for empty memory. */
  memory: string | null;
  agent: Agent;
  models: Models;
  rules: AttemptRules;
  /** It is judged by the Verifier alone, and no score of it is reported. */
  isPractice?: boolean;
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
  feedback?: Feedback;
  /** The reward from 0 to 1 or, with no grader, 1 for a `pass` and otherwise 0. Null if there is neither. */
  score: number | null;
  reads?: Reads;
  servedBy?: ServedBy;
  fault?: Fault;
  /** The infrastructure left it without its result, so it may be made again. */
  isSpoiled?: boolean;
}

/** A practice attempt, or one of the gate: the Verifier alone judges, and a `fail` is final. */
export function practiceSpec(
  { settings, models }: Run,
  given: Pick<AttemptSpec, "id" | "task" | "memory"> & Partial<AttemptSpec>,
): AttemptSpec {
  const rules = { isVerified: true, isGraded: false, repairs: 0, evidenceRounds: settings.evidenceRounds, rechecks: 0 };
  return { agent: "actor", models, rules, isPractice: true, ...given };
}

/** An attempt whose score is reported. A task with no grader gets no repairs, since its verdict is its score. */
export function measuredSpec(
  { settings, models }: Run,
  {
    isVerified = true,
    ...given
  }: Pick<AttemptSpec, "task" | "memory" | "arm" | "trial"> & Partial<AttemptSpec> & { isVerified?: boolean },
): AttemptSpec {
  const isGraded = Boolean(given.task.grade);
  const { repairs, evidenceRounds, scale } = settings;
  const rules = {
    isVerified,
    isGraded,
    repairs: isGraded ? repairs : 0,
    evidenceRounds,
    rechecks: parseScale(scale).rechecks,
  };
  return { id: `${given.task.name}.${given.arm}.${given.trial}`, agent: "actor", models, rules, ...given };
}

/** A comparison scores the unaided attempt, unless its settings ask for help. */
export const UNAIDED: Partial<Settings> = { evidenceRounds: 0 };
