import type {
  ModelFault,
  ModelSettings,
  Reply,
  Retry,
  TokenUsage,
  ToolEnding,
  ToolSpec,
} from "../../adapters/models/model.ts";
import type { View } from "../../sandbox/contract.ts";
import type { LiveState } from "../../sandbox/live-state.ts";
import type { Rewards, Scoring } from "../evaluation/rewards.ts";
import type { Feedback, Verdict } from "./feedback.ts";
import type { Plan } from "./plan.ts";
import type { Assessment, KeptTrajectory, TrajectoryStep } from "./trajectory.ts";

export type RunKind = "broad" | "deep" | "eval" | "run" | "bisect" | "generate" | "from-git" | "teach";
/** What became of a past change: why it made no task or, if a model worded one, its request. */
export interface JudgedChange {
  commit: string;
  reason?: string;
  request?: string;
}

export function isExploration(kind: RunKind | undefined): boolean {
  return kind === "broad" || kind === "deep";
}

export function isLearningRun({ kind, settings }: Pick<RunStart, "kind" | "settings">): boolean {
  return isExploration(kind) || kind === "teach" || Boolean(settings.learns);
}

export type RunStatus = "finished" | "error" | "interrupted" | "budget";
export type RoleName = "actor" | "verifier" | "curriculum" | "vision" | "bank";
/** The model ids that servers reported for each role's calls. */
export type ServedBy = Partial<Record<RoleName, string[]>>;
/** `memory` and `baseline` are the arms of the first comparison. Any others have names of their own. */
export type Arm = string;
/** Why a role stopped working. With `wrecked`, one of its programs ended the sandbox. `crash` is an outside agent's. */
export type Ending = "done" | "step-limit" | "timeout" | "stall" | "refusal" | "budget" | "wrecked" | "crash";

/** What an episode is doing. With `waiting`, it has its verdict, and waits to be chosen or to learn. */
export type Stage = AttemptStage | "waiting" | LearningStage;
type AttemptStage =
  "starting" | "acting" | "rechecking" | "grading" | "verifying" | "checking" | "repairing" | "evidencing";
export type LearningStage =
  | "extracting"
  | "restoring"
  | "distilling"
  | "reconciling"
  | "diagnosing"
  | "auditing"
  | "mending"
  | "committing"
  | "refusing";

/**
 * What ended an episode in an error. `role` is a Verifier that gave no verdict, or the like. `candidate` is a sandbox that
 * failed in a way which the Actor's work may have caused, and `sandbox` one that failed for another reason.
 */
export type FaultKind = "model" | "role" | "sandbox" | "host" | "candidate" | "grader";

/** Whether the Actor's work cannot be the cause. Only then may its attempt be made again. */
export function isInfrastructure(kind: string | undefined): boolean {
  return kind === "model" || kind === "role" || kind === "sandbox" || kind === "host";
}

/** One `run` or `look` call, as the host saw it. */
export interface Probe {
  number: number;
  action: string;
  result: string;
}

/** A verdict with its grounds. */
export interface Finding {
  verdict: Verdict;
  report: string;
  evidence: Probe[];
  view: View;
  /** There was a network or a running service, and no view undoes a change that was made through those. */
  outsideRollback: boolean;
}

export interface Leak {
  /** The held-out task. */
  task: string;
  digest: string;
  /** The note or the project that shares the words. */
  place: string;
  words: string;
}

/** Whose conversation an event belongs to. */
export interface ConversationRef {
  conversation: string;
  role: RoleName;
  episode?: string;
}

export interface EpisodeIdentity {
  episode: string;
  task: string;
  arm?: Arm;
  trial?: number;
  /** The id of the spoiled episode that this one takes the place of. */
  retries?: string;
  /** The file or folder that was left out of its memory. */
  without?: string;
  /** The number of the gate that ran it. */
  gate?: number;
}

/** What the gate found on one project that had passed earlier. */
export interface GateCheck {
  project: string;
  /** `unconfirmed`: it did not pass, but repeats on both memories showed no drop. `unchecked`: it ended in an error. */
  outcome: "passed" | "unconfirmed" | "unchecked" | "undone";
}

/** A commit of the gate: the episodes whose lessons it took out, and the repeats in words. */
export interface Undoing {
  commit: string;
  episodes: string[];
  evidence: string;
}

/** An outside agent. The version of a command is the hash of its files, if it was given any. */
export interface AgentVersion {
  name: string;
  version: string | null;
}

/** Whether an attempt's model was told of the notes, and whether it got to see any. Null where that could not be observed. */
export interface Uptake {
  offered: boolean;
  opened: boolean | null;
}

export interface RunStart {
  run: string;
  kind: RunKind;
  rsi: string;
  sandbox: string;
  models: Partial<Record<RoleName, string>>;
  modelSettings: Partial<Record<RoleName, ModelSettings>>;
  /** The outside agents that it runs. */
  agents?: AgentVersion[];
  settings: Scoring & Record<string, unknown>;
  prompts: Record<string, string>;
  /** The memory's commit. */
  memory: string;
  branch: string;
  /** Set if the run picks among memories by its tasks, which are then held out no longer. */
  exposes?: "bisect" | "ablation";
  /** The digest of each task that was given, by its name. */
  tasks: Record<string, string>;
  /** For each task, a hash of all else that decides its reward. Absent in runs of release 0.1.0. */
  graders?: Record<string, string | undefined>;
  /** What the caller needs to put the same run together again. */
  invocation?: object;
}

/** What a budget counts. */
export interface Amount {
  calls: number;
  tokens: number;
  costUsd: number;
}

/** A point in a conversation from which it can go on. Its messages are in the journal already. */
export interface Bookmark {
  transcripts: number;
  turns: number;
  messages: number;
  measuredTokens: number;
  addedBytes: number;
  windowTokens: number;
  request: string;
  workLog: string;
  probes: number;
}

export interface Submission {
  ending: Ending;
  /** The Actor's words after `done`, and otherwise the reason why it ended. */
  summary: string;
  checks: { description: string; code: string }[];
  /** Of an outside agent: its steps in all rounds so far, and how many conversations those took. */
  actions?: TrajectoryStep[];
  conversations?: number;
}

/** The files of memory that were opened. Null where that could not be observed. */
export type Reads = string[] | null;

/** A checkpoint, and what the sandbox had besides. */
export interface SavedCandidate extends Partial<LiveState> {
  checkpoint: string;
}

/** Which of several parallel tries counts. The first of them has the attempt's own id. */
export interface Choice {
  tries: string[];
  chosen: string;
  reasoning: string;
}

/** Judgement calls that a role leaves to a person, and the ids of open questions that it takes for one and the same. */
export interface Raised {
  questions?: string[];
  duplicates?: string[][];
}

/** Lines of one note that a person had written, and that an episode changed or deleted. */
export interface Overwritten {
  path: string;
  lines: string[];
}

/** A statement that a model drew from a person's correction in an agent's log. `words` are the person's. */
export interface Proposal {
  id: string;
  text: string;
  words: string;
  file: string;
}

/** Version 1 of the journal. New types and fields may be added; readers skip what they do not know. */
export type JournalEvent =
  | ({ type: "run.started" } & RunStart)
  | ({ type: "run.resumed" } & Pick<RunStart, "rsi" | "modelSettings" | "settings" | "invocation">)
  | { type: "run.ended"; status: RunStatus; result: object }
  | { type: "run.warned"; message: string }
  | ({
      type: "episode.started";
      instruction: string;
      digest: string;
      folder: string;
      memory: string | null;
      /** Whether the roles have the network. */
      network?: boolean;
      isGraded?: boolean;
    } & EpisodeIdentity)
  | { type: "episode.resumed"; episode: string }
  | { type: "episode.suspended"; episode: string }
  | { type: "episode.stage"; episode: string; stage: Stage }
  | { type: "episode.ended"; episode: string; error?: string; fault?: FaultKind }
  | ({
      type: "conversation.started";
      model: string;
      system: string;
      tools: readonly ToolSpec[];
      agent?: AgentVersion;
    } & ConversationRef)
  | ({ type: "conversation.resumed"; messages: number } & ConversationRef)
  | ({ type: "model.called"; turn: number; ceiling: Amount } & ConversationRef)
  | ({ type: "message.sent"; text: string; image?: string } & ConversationRef)
  | ({
      type: "model.replied";
      turn: number;
      reply: Reply;
      /** The server left out some of the reply's usage, and this stands in for it. */
      estimate?: TokenUsage;
      costUsd: number | null;
      workLog?: true;
    } & ConversationRef)
  | ({ type: "model.retried"; turn: number } & Retry & ConversationRef)
  | ({
      type: "model.failed";
      turn: number;
      fault: ModelFault;
      message: string;
      mayBeBilled?: boolean;
      workLog?: true;
    } & ConversationRef)
  | ({
      type: "tool.answered";
      turn: number;
      callId: string;
      text: string;
      ending: ToolEnding;
      image?: string;
    } & ConversationRef)
  | ({
      /** The Actor has handed in its work, which is yet to be judged. After a repair it does so again. */
      type: "attempt.ended";
      episode: string;
      reads?: Reads;
      uptake?: Uptake;
      candidate?: SavedCandidate;
      bookmark?: Bookmark;
    } & Submission)
  | {
      type: "agent.exited";
      episode: string;
      agent: AgentVersion;
      /** Null if the host stopped it. */
      exitCode: number | null;
      /** The end of what it printed. */
      output: string;
    }
  | ({ type: "verdict.given"; episode: string } & Finding)
  | ({ type: "feedback.given"; episode: string } & Feedback)
  | ({ type: "questions.raised"; episode: string } & Raised)
  | { type: "memory.overwrote"; episode: string; overwritten: Overwritten[] }
  | ({ type: "change.judged" } & JudgedChange)
  | { type: "logs.read"; followUps: string[]; proposals: Proposal[] }
  | { type: "proposal.decided"; id: string; isAccepted: boolean }
  | {
      type: "grader.ran";
      episode: string;
      /** `control` is a fresh sandbox, in which a grader that failed was tried without the Actor's work. */
      on: "candidate" | "control";
      output: string;
    }
  | { type: "grading.failed"; episode: string; error: string }
  | {
      type: "reward.given";
      episode: string;
      /** Null if the user has yet to choose among `rewards`. */
      reward: number | null;
      rewards?: Rewards;
      submission?: string;
      inPlace: boolean;
      /** Whether the grader had the network. */
      network?: boolean;
      /** What the Actor broke, so that no grader could give a reward. It then gets the lowest. */
      damage?: string;
    }
  | { type: "plan.made"; conversation: string; plan: Plan; bookmark?: Bookmark }
  | { type: "plan.failed"; conversation: string; error: string }
  | { type: "gate.opened"; gate: number; memory: string }
  | ({ type: "gate.undid"; gate: number } & Undoing)
  | { type: "gate.closed"; gate: number; checks: GateCheck[] }
  | {
      type: "lessons.given";
      episode: string;
      ranking: string;
      namespace: string;
      lessons: { path: string; relevance: number }[];
    }
  | { type: "lessons.retrieved"; lessons: string[] }
  | { type: "trajectory.recorded"; trajectory: KeptTrajectory }
  | ({ type: "trajectory.judged"; episode: string; judge: string } & Assessment)
  | ({ type: "choice.made"; episode: string } & Choice)
  | { type: "diagnosis.given"; episode: string; diagnosis: string }
  | ({ type: "leak.found"; episode: string } & Leak)
  | { type: "memory.audited"; episode: string; findings: string[]; dropped: string[] }
  | { type: "memory.refused"; episode: string; reasons: string[] }
  | { type: "memory.committing"; episode: string | null; hash: string }
  | { type: "memory.committed"; episode: string | null; commit: string; hash?: string }
  | { type: "memory.exported"; folder: string; workspace?: string; commit?: string }
  | { type: "snapshot.frozen"; name: string; commit: string; hash: string; tag: string };

export type Recorded<Event = JournalEvent> = Event & { at: string };
export type EventOf<Type extends JournalEvent["type"]> = Recorded<Extract<JournalEvent, { type: Type }>>;
