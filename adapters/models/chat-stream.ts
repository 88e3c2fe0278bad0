import type { ChatCompletionChunk } from "openai/resources/chat/completions";
import { type Row, rowOf } from "../logs/log-events.ts";
import { wellFormed } from "./http.ts";
import { ModelError, outputTokensIn, parseArguments, type Reply, type ToolCall } from "./model.ts";

interface WireCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

/** An assistant message with whatever else the server put in it, all of which must go back. */
interface WireMessage {
  role: "assistant";
  content: string;
  tool_calls?: WireCall[];
  [field: string]: unknown;
}

interface CallDelta {
  index?: number;
  id?: string;
  function?: Partial<WireCall["function"]>;
}

interface Delta {
  tool_calls?: CallDelta[] | null;
  [field: string]: unknown;
}

/** The kinds of OpenRouter's reasoning blocks that come in fragments, and the field of each that is cut up. */
const FRAGMENTED: Record<string, string> = { "reasoning.text": "text", "reasoning.summary": "summary" };

/** Reads a reply of Chat Completions. `turn` goes into the ids of calls that have none. */
export async function readChunks(
  chunks: AsyncIterable<ChatCompletionChunk> | Iterable<ChatCompletionChunk>,
  turn = 0,
): Promise<Reply> {
  const message: WireMessage = { role: "assistant", content: "" };
  const latestAt = new Map<number | undefined, WireCall>();
  const last: Partial<ChatCompletionChunk> = {};
  let finish: string | undefined;
  let endsWithUsage = false;
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0] as { delta?: Delta; message?: Delta; finish_reason?: string } | undefined;
    const { role: _role, tool_calls: calls, ...fields } = choice?.delta ?? choice?.message ?? {};
    for (const [field, value] of Object.entries(fields)) absorbField(message, field, value);
    for (const call of calls ?? []) absorbCall(message, latestAt, call);
    finish = choice?.finish_reason || finish;
    endsWithUsage = Boolean(chunk.usage) && !choice?.delta?.content && !choice?.delta?.tool_calls;
    last.usage = chunk.usage ?? last.usage;
    last.model = chunk.model || last.model;
  }
  // Some servers give no reason for the end. Usage by itself comes only after a whole reply.
  finish ??= endsWithUsage ? "stop" : "error";
  if (finish === "error") throw new ModelError("transient", "the reply ended early");
  return toReply(message, finish, last, turn);
}

function absorbField(message: WireMessage, field: string, value: unknown): void {
  const held = message[field];
  // Mistral sends content as parts, with its thinking among them.
  if (field === "content" && Array.isArray(value)) message.content += value.map((part) => part.text ?? "").join("");
  else if (Array.isArray(value)) message[field] = value.reduce(withBlock, Array.isArray(held) ? held : []);
  else if (typeof held === "string" && typeof value === "string") message[field] = held + value;
  else if (value !== null) message[field] = value;
}

/** A block's signature comes in its last fragment, and is valid only for the whole text. */
function withBlock(blocks: Row[], next: Row): Row[] {
  const last = rowOf(blocks.at(-1));
  const field = FRAGMENTED[`${next?.type}`];
  if (!field || last.type !== next.type || last.index !== next.index || last.signature) return [...blocks, next];
  const given = Object.entries(next).filter(([, value]) => value !== null && value !== "");
  return blocks.with(-1, {
    ...last,
    ...Object.fromEntries(given),
    [field]: `${last[field] ?? ""}${next[field] ?? ""}`,
  });
}

/** An index may be absent, begin at 1, or be the same for every call. So a new id, or a name after whole arguments, starts a call too. */
function absorbCall(message: WireMessage, latestAt: Map<number | undefined, WireCall>, delta: CallDelta): void {
  const { index, id, function: part, ...extras } = delta;
  let call = latestAt.get(index) ?? (part?.name ? undefined : message.tool_calls?.at(-1));
  const isWhole = call?.function.arguments && parseArguments({ id: "", ...call.function }) !== undefined;
  if (!call || (part?.name && (id ? id !== call.id : index === undefined || isWhole))) {
    call = { id: id ?? "", type: "function", function: { name: "", arguments: "" } };
    message.tool_calls = [...(message.tool_calls ?? []), call];
  }
  latestAt.set(index, call);
  Object.assign(call, extras, { type: "function" });
  call.function.name ||= part?.name ?? "";
  const piece: unknown = part?.arguments ?? "";
  call.function.arguments += typeof piece === "string" ? piece : JSON.stringify(piece);
}

/** Gives the call as the model meant it, and leaves in `wire` a form that a strict server takes back. */
function settleCall(wire: WireCall, ownId: string, earlier: readonly WireCall[]): ToolCall {
  if (!wire.id || earlier.some(({ id }) => id === wire.id)) wire.id = ownId;
  // The parsers for gpt-oss can leave its markup round a name.
  const name = /^(?:functions\.)?([\w-]{0,64})/.exec(wire.function.name.trim())?.[1] || "unnamed";
  const call = { id: wire.id, name, arguments: wire.function.arguments };
  const isObject = /^\s*\{/.test(call.arguments) && parseArguments(call) !== undefined;
  wire.function = { name, arguments: isObject ? wellFormed(call.arguments) : "{}" };
  return call;
}

function stopOf(message: WireMessage, finish: string): Reply["stop"] {
  if (finish.startsWith("content_filter") || message.refusal) return "refusal";
  if (finish.includes("MALFORMED_FUNCTION_CALL")) return "malformed";
  return finish === "length" || finish === "model_length" ? "cut-off" : "complete";
}

function toReply(
  message: WireMessage,
  finish: string,
  { usage, model }: Partial<ChatCompletionChunk>,
  turn: number,
): Reply {
  // Mistral takes only ids of nine letters and digits.
  const ownId = (index: number): string => `c${`${turn}n${index}`.padStart(8, "0")}`;
  const calls = (message.tool_calls ?? []).map((wire, index, all) =>
    settleCall(wire, ownId(index), all.slice(0, index)),
  );
  return {
    text: `${message.content || message.refusal || ""}`,
    calls,
    raw: message.content || calls.length > 0 ? message : undefined,
    stop: stopOf(message, finish),
    refusal: finish.startsWith("content_filter") ? finish : undefined,
    usage: usage
      ? {
          inputTokens: usage.prompt_tokens ?? 0,
          outputTokens: outputTokensIn({
            input: usage.prompt_tokens,
            output: usage.completion_tokens,
            total: usage.total_tokens,
          }),
          cacheReadTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
          cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
        }
      : null,
    servedBy: model,
  };
}
