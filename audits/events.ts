import type { FaultKind, Reply, ToolSpec } from "../adapters/models/model.ts";
import type { View } from "../sandbox/contract.ts";

export type RunKind = "broad" | "deep" | "eval" | "run";
export type RunStatus = "finished" | "error" | "interrupted";
export type RoleName = "actor" | "verifier" | "curriculum" | "vision";
export type Verdict = "pass" | "fail" | "unverified";
export type Arm = "memory" | "baseline";
/** Why a role stopped working. */
export type Ending = "done" | "step-limit" | "timeout" | "stall" | "refusal";

/** One `run` or `look` call, as the host saw it. */
export interface Probe {
  number: number;
  action: string;
  result: string;
}

export interface Finding {
  verdict: Verdict;
  report: string;
  evidence: Probe[];
  view: View;
}

export interface Hypothesis {
  id: string;
  claim: string;
  status: "open" | "supported" | "refuted";
  evidence: string[];
}

export interface Project {
  id: string;
  instruction: string;
  /** The practice task whose environment it uses. */
  environment?: string;
  /** The ids of the hypotheses that it tests. */
  tests?: string[];
}

export interface Plan {
  decision: "practice" | "target" | "stop";
  rationale: string;
  projects: Project[];
  hypotheses: Hypothesis[];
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
export interface Speaker {
  conversation: string;
  role: RoleName;
  episode?: string;
}

export interface EpisodeIdentity {
  episode: string;
  task: string;
  arm?: Arm;
  trial?: number;
  /** The episode, ended in an error, that this one takes the place of. */
  retries?: string;
}

export interface RunStart {
  run: string;
  kind: RunKind;
  rsi: string;
  sandbox: string;
  models: Partial<Record<RoleName, string>>;
  settings: object;
  prompts: Record<string, string>;
}

/** Version 1 of the journal. New types and fields may be added; readers skip what they do not know. */
export type JournalEvent =
  | ({ type: "run.started" } & RunStart)
  | { type: "run.ended"; status: RunStatus; result: object }
  | { type: "run.warned"; message: string }
  | ({ type: "episode.started"; instruction: string; digest: string; memory: string | null } & EpisodeIdentity)
  | { type: "episode.stage"; episode: string; stage: string }
  | { type: "episode.ended"; episode: string; error?: string }
  | ({ type: "conversation.started"; model: string; system: string; tools: readonly ToolSpec[] } & Speaker)
  | ({ type: "message.sent"; text: string; image?: string } & Speaker)
  | ({ type: "model.replied"; turn: number; reply: Reply; costUsd: number | null; workLog?: true } & Speaker)
  | ({ type: "model.failed"; turn: number; fault: FaultKind; message: string; workLog?: true } & Speaker)
  | ({ type: "tool.answered"; turn: number; callId: string; text: string; ending: string; image?: string } & Speaker)
  | { type: "attempt.ended"; episode: string; ending: Ending; summary: string }
  | ({ type: "verdict.given"; episode: string } & Finding)
  | { type: "reward.given"; episode: string; reward: number; inPlace: boolean }
  | { type: "plan.made"; conversation: string; plan: Plan }
  | ({ type: "leak.found"; episode: string } & Leak)
  | { type: "memory.audited"; episode: string; findings: string[]; dropped: string[] }
  | { type: "memory.refused"; episode: string; reasons: string[] }
  | { type: "memory.committing"; episode: string | null; hash: string }
  | { type: "memory.committed"; episode: string | null; commit: string }
  | { type: "snapshot.frozen"; name: string; commit: string; hash: string; tag: string };

export type Recorded<Event = JournalEvent> = Event & { at: string };
export type EventOf<Type extends JournalEvent["type"]> = Recorded<Extract<JournalEvent, { type: Type }>>;
