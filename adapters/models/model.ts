export interface ToolSpec {
  name: string;
  description: string;
  parameters: { type: "object"; [keyword: string]: unknown };
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote it, so perhaps not JSON. */
  arguments: string;
}

export interface Image {
  mediaType: "image/png" | "image/jpeg";
  base64: string;
}

export interface AssistantMessage {
  role: "assistant";
  text: string;
  calls: ToolCall[];
  /** The provider's own form, which goes back unchanged because it carries reasoning and signatures. */
  raw?: unknown;
}

export type Message =
  | { role: "user"; text: string; image?: Image }
  | AssistantMessage
  | { role: "tool"; callId: string; text: string; image?: Image };

export interface ModelRequest {
  /** A stable id such as `eval/restock.memory.1/actor`. With `turn`, it keys `manual` and `replay`. */
  conversation: string;
  /** Counted from 1. */
  turn: number;
  system: string;
  tools: readonly ToolSpec[];
  messages: readonly Message[];
  maxOutputTokens: number;
}

export interface TokenUsage {
  /** Includes the cached tokens. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

export interface Reply extends Omit<AssistantMessage, "role"> {
  /** No call of a reply that did not end with `complete` may run. */
  stop: "complete" | "cut-off" | "refusal";
  /** Null when nothing measured it. */
  usage: TokenUsage | null;
  /** The model id that the server reported. */
  servedBy?: string;
}

export interface Model {
  /** As the user names it, such as `anthropic/claude-opus-5-5`. */
  readonly name: string;
  /** Rejects with `ModelError`, or with `signal.reason`. */
  complete(request: ModelRequest, signal: AbortSignal): Promise<Reply>;
  /** For a recording: whether this turn was a work log, so that a replay's conversation fills up where the original did. */
  isWorkLogTurn?(conversation: string, turn: number): boolean;
}

/**
 * `transient` is worth sending again. `overflow` and `history` need a new conversation.
 * `rejected` ends the episode, and `fatal`, which no other call would escape, ends the run.
 */
export type FaultKind = "transient" | "overflow" | "history" | "rejected" | "fatal";

export class ModelError extends Error {
  override readonly name = "ModelError";
  readonly kind: FaultKind;

  constructor(kind: FaultKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

export interface Endpoint {
  name: string;
  /** The provider's id of the model. */
  id: string;
  baseUrl: string;
  key: string | undefined;
}

export function dataUrl({ mediaType, base64 }: Image): string {
  return `data:${mediaType};base64,${base64}`;
}

export function parseArguments(call: ToolCall): unknown {
  try {
    return JSON.parse(call.arguments || "{}");
  } catch {
    return undefined;
  }
}
