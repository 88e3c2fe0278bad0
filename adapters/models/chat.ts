import { Stream } from "openai/core/streaming";
import type { ChatCompletionChunk, ChatCompletionMessageParam } from "openai/resources/chat/completions";
import type { ReplyReader } from "./forward.ts";
import {
  dataUrl,
  type Endpoint,
  type Image,
  type Message,
  type Model,
  ModelError,
  outputTokensIn,
  parseArguments,
  type Reply,
} from "./model.ts";
import { openaiClient } from "./openai-client.ts";
import { withRetries } from "./retry.ts";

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

interface Delta {
  tool_calls?: { index?: number; id?: string; function?: Partial<WireCall["function"]> }[] | null;
  [field: string]: unknown;
}

export const CHAT_READER: ReplyReader = {
  stream: (response) => readChunks(Stream.fromSSEResponse(response, new AbortController())),
  whole: (body) => readChunks([body]),
};

/** Chat Completions, for compatible servers. The SDK's own stream helper loses reasoning and unindexed calls. */
export function chatModel(endpoint: Endpoint): Model {
  const client = openaiClient(endpoint);
  let limitField = "max_tokens";
  return withRetries(
    endpoint,
    async (request, signal) => {
      const tools = request.tools.map((tool) => ({ type: "function" as const, function: tool }));
      const messages = [{ role: "system" as const, content: request.system }, ...toParams(request.messages)];
      const send = () =>
        client.chat.completions.create(
          {
            ...endpoint.extra,
            model: endpoint.id,
            messages: endpoint.name.startsWith("openrouter/anthropic/") ? withCacheMarks(messages) : messages,
            ...(tools.length > 0 && { tools }),
            [limitField]: request.maxOutputTokens,
            stream: true,
            stream_options: { include_usage: true },
          },
          { signal },
        );
      const chunks = await send().catch((error) => {
        // Ollama reads only the old name of the limit, and OpenAI's reasoning models refuse it.
        if (error.status !== 400 || !/use 'max_completion_tokens'/i.test(error.message)) throw error;
        limitField = "max_completion_tokens";
        return send();
      });
      return readChunks(chunks, request.turn);
    },
    { chat: CHAT_READER },
  );
}

/** `turn` goes into the ids of calls that have none. */
async function readChunks(
  chunks: AsyncIterable<ChatCompletionChunk> | Iterable<ChatCompletionChunk>,
  turn = 0,
): Promise<Reply> {
  const message: WireMessage = { role: "assistant", content: "" };
  const last: Partial<ChatCompletionChunk> = {};
  let finish: string | undefined;
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0] as { delta?: Delta; message?: Delta; finish_reason?: string } | undefined;
    absorb(message, choice?.delta ?? choice?.message ?? {});
    finish = choice?.finish_reason || finish;
    last.usage = chunk.usage ?? last.usage;
    last.model = chunk.model ?? last.model;
  }
  if (!finish || finish === "error") throw new ModelError("transient", "the reply ended early");
  return toReply(message, finish, last, turn);
}

/** Anthropic's models cache only what is marked, here the system prompt and the whole conversation. */
function withCacheMarks(messages: ChatCompletionMessageParam[]): ChatCompletionMessageParam[] {
  return messages.map((message, index) => {
    if (typeof message.content !== "string" || (index > 0 && index < messages.length - 1)) return message;
    const content = [{ type: "text", text: message.content, cache_control: { type: "ephemeral" } }];
    return { ...message, content } as ChatCompletionMessageParam;
  });
}

function absorb(message: WireMessage, { role: _role, tool_calls, ...fields }: Delta): void {
  for (const [field, value] of Object.entries(fields)) {
    const held = message[field];
    if (typeof held === "string" && typeof value === "string") message[field] = held + value;
    else if (Array.isArray(held) && Array.isArray(value)) message[field] = [...held, ...value];
    else if (value !== null) message[field] = value;
  }
  for (const { index, id, function: part, ...extras } of tool_calls ?? []) {
    message.tool_calls ??= [];
    const calls = message.tool_calls;
    // Some servers give no index, or the same one to every call; then a new id or name starts a new call.
    let call = index === undefined ? calls.at(-1) : calls[index];
    if (id && call?.id !== id) call = calls.find((known) => known.id === id);
    else if (index === undefined && !id && part?.name) call = undefined;
    if (!call) {
      call = { id: id ?? "", type: "function", function: { name: "", arguments: "" } };
      calls.push(call);
    }
    Object.assign(call, extras, { type: "function" });
    call.function.name ||= part?.name ?? "";
    const piece: unknown = part?.arguments ?? "";
    call.function.arguments += typeof piece === "string" ? piece : JSON.stringify(piece);
  }
}

function toReply(
  message: WireMessage,
  finish: string,
  { usage, model }: Partial<ChatCompletionChunk>,
  turn: number,
): Reply {
  const calls = (message.tool_calls ?? []).map((wire, index) => {
    wire.id ||= `call_${turn}_${index}`;
    const call = { id: wire.id, ...wire.function };
    // Some servers reject a history that holds arguments which are not JSON.
    if (!call.arguments || parseArguments(call) === undefined) wire.function.arguments = "{}";
    return call;
  });
  const isRefusal = finish === "content_filter" || Boolean(message.refusal);
  return {
    text: `${message.content || message.refusal || ""}`,
    calls,
    raw: message.content || calls.length > 0 ? message : undefined,
    stop: isRefusal ? "refusal" : finish === "length" ? "cut-off" : "complete",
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

function userParam(text: string, images: Image[]): ChatCompletionMessageParam {
  if (images.length === 0) return { role: "user", content: text };
  const parts = images.map((image) => ({ type: "image_url" as const, image_url: { url: dataUrl(image) } }));
  return { role: "user", content: [{ type: "text", text }, ...parts] };
}

/** A tool result holds only text here, so its image follows the last result of the turn. */
function toParams(messages: readonly Message[]): ChatCompletionMessageParam[] {
  const images: Image[] = [];
  return messages.flatMap((message, index): ChatCompletionMessageParam[] => {
    if (message.role === "user") return [userParam(message.text, message.image ? [message.image] : [])];
    if (message.role === "assistant") {
      const calls = message.calls.map(({ id, ...call }) => ({ id, type: "function" as const, function: call }));
      const plain = {
        role: "assistant",
        content: message.text || "(nothing)",
        ...(calls.length > 0 && { tool_calls: calls }),
      };
      return [(message.raw ?? plain) as ChatCompletionMessageParam];
    }
    if (message.image) images.push(message.image);
    const result = { role: "tool", tool_call_id: message.callId, content: message.text } as const;
    if (messages[index + 1]?.role === "tool" || images.length === 0) return [result];
    return [result, userParam("What you looked at, in order:", images.splice(0))];
  });
}
