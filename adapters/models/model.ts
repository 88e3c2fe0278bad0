import { parseJson } from "../../primitives/json.ts";
/** The SDKs themselves wait no longer for the headers. */
export const MAX_IDLE_SECONDS = 600;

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

/**
 * How a tool call ended, in words that do not vary from run to run. No model is sent it. Of an outside agent's call, the
 * host knows only whether it gave a `result` or an `error`.
 */
export type ToolEnding =
  | `exit ${number}`
  | "timeout"
  | "image"
  | "no image"
  | "accepted"
  | "sent back"
  | "malformed"
  | "not run"
  | "result"
  | "error";

export type Message =
  | { role: "user"; text: string; image?: Image }
  | AssistantMessage
  | { role: "tool"; callId: string; text: string; image?: Image; ending?: ToolEnding };

export interface ModelRequest {
  /** A stable id such as `eval/restock.memory.1/actor`. With `turn`, it keys `manual` and `replay`. */
  conversation: string;
  /** Counted from 1. */
  turn: number;
  system: string;
  tools: readonly ToolSpec[];
  messages: readonly Message[];
  maxOutputTokens: number;
  /** Awaited before each further try. A rejection ends the call. */
  onRetry?(retry: Retry): Promise<void>;
}

export interface Retry {
  message: string;
  /** How long the failed try took, and how long the next is put off. */
  spentMs: number;
  delayMs: number;
  /** The reply broke off, so the provider may charge for it. */
  mayBeBilled: boolean;
  /** The next try is without the request's images, since the server may have refused those. */
  lacksImages?: true;
}

export interface TokenUsage {
  /** Includes the cached tokens. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

export interface Reply extends Omit<AssistantMessage, "role"> {
  /** No call of a reply that did not end with `complete` may run. With `malformed`, the server could not read its calls. */
  stop: "complete" | "cut-off" | "refusal" | "malformed";
  /** Why the provider refused, if it says. */
  refusal?: string;
  /** Null when nothing measured it. */
  usage: TokenUsage | null;
  /** The model id that the server reported. */
  servedBy?: string;
}

/** In US dollars for a million tokens. Cached tokens cost as much as other input unless given. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** What the user has said about one role's model. The journal keeps it. */
export interface ModelSettings {
  baseUrl?: string;
  /** Without it, the run's setting. */
  contextTokens?: number;
  maxOutputTokens?: number;
  /** Added to the body of each request. */
  extra?: Record<string, unknown>;
  /** Added to each request, as `NAME: VALUE`. `$NAME` in a value is that variable. */
  headers?: readonly string[];
  /** Takes the place of the price table's. */
  price?: Price;
  /** How long a server may stay silent: 300 unless given, and at most 600. */
  idleSeconds?: number;
}

export type Protocol = "messages" | "responses" | "chat";

/** A request that an outside agent wrote, in a protocol that the model's server speaks. */
export interface ForwardedRequest extends Pick<ModelRequest, "onRetry"> {
  protocol: Protocol;
  /** Such as `?beta=true`. */
  query: string;
  headers: Record<string, string>;
  body: object;
  /** Hears the reply as it arrives. Once it has heard anything, a failed call is not made again. */
  onData(bytes: Buffer, contentType: string): void;
}

export interface Model {
  /** As the user names it, such as `anthropic/claude-opus-5-5`. */
  readonly name: string;
  readonly settings?: ModelSettings;
  /** Rejects with `ModelError`, or with `signal.reason`. */
  complete(request: ModelRequest, signal: AbortSignal): Promise<Reply>;
  /** Like `complete`, for an outside agent. Absent if the model has no server. */
  forward?(request: ForwardedRequest, signal: AbortSignal): Promise<Reply>;
  /** For a recording: whether this turn was a work log, so that a replay's conversation fills up where the original did. */
  isWorkLogTurn?(conversation: string, turn: number): boolean;
}

/**
 * `transient` is worth sending again. `overflow` and `history` need a new conversation.
 * `rejected` ends the episode, and `fatal`, which no other call would escape, ends the run.
 */
export type ModelFault = "transient" | "overflow" | "history" | "rejected" | "fatal";

export class ModelError extends Error {
  override readonly name = "ModelError";
  readonly kind: ModelFault;
  /** The reply broke off, so the provider may charge for it. */
  readonly mayBeBilled: boolean;

  constructor(kind: ModelFault, message: string, options?: ErrorOptions & { mayBeBilled?: boolean }) {
    super(message, options);
    this.mayBeBilled = options?.mayBeBilled ?? false;
    this.kind = kind;
  }
}

export interface Endpoint extends ModelSettings {
  name: string;
  /** The provider's id of the model. */
  id: string;
  baseUrl: string;
  /** The key, and the user's own headers with their variables filled in. */
  sentHeaders: Record<string, string>;
  /** The key, and the values of those variables. */
  secrets: string[];
}

/** A server may quote what it was sent. */
export function withoutSecrets({ secrets }: Endpoint, text: string): string {
  return secrets.reduce((masked, secret) => masked.replaceAll(secret, "[masked]"), text);
}

/** The most tokens of one reply. Thinking counts as output, so the families that think get more. Older ones would refuse that. */
export function outputLimitOf({ name, settings }: Pick<Model, "name" | "settings">, windowTokens: number): number {
  const usual = /claude-(?!3)|gemini-(?!1|2\.0)|gpt-[5-9]|\/o\d/.test(name) ? 64_000 : 16_384;
  return settings?.maxOutputTokens ?? Math.min(usual, Math.floor(windowTokens / 4));
}

/** False for replies that a person writes or a recording holds, which have no tokens and no cost. */
export function isMetered(modelName: string): boolean {
  return !/^(manual|replay)\//.test(modelName);
}

/** Some servers count thinking, which is billed as output, only in the total. */
export function outputTokensIn(counts: { input?: number; output?: number; total?: number }): number {
  const { input, output, total } = counts;
  return Math.max(output ?? 0, input && total ? total - input : 0);
}

export function dataUrl({ mediaType, base64 }: Image): string {
  return `data:${mediaType};base64,${base64}`;
}

export function parseArguments(call: ToolCall): unknown {
  return parseJson(call.arguments || "{}");
}

export function describeRefusal({ refusal }: Reply): string {
  return `The model refused to go on${refusal ? ` (${refusal})` : ""}.`;
}

/** The calls of a reply that was cut off or refused never run, and are dropped from the history. */
export function toMessage({ text, calls, raw, stop }: Reply): AssistantMessage {
  return stop === "complete" ? { role: "assistant", text, calls, raw } : { role: "assistant", text, calls: [] };
}
