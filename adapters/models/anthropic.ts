import Anthropic from "@anthropic-ai/sdk";
import { Stream } from "@anthropic-ai/sdk/core/streaming";
import { MessageStream } from "@anthropic-ai/sdk/lib/MessageStream";
import type { ReplyReader } from "./forward.ts";
import { expectingStream, fetchFor } from "./http.ts";
import {
  type Endpoint,
  type Image,
  type Message,
  type Model,
  ModelError,
  parseArguments,
  type Reply,
} from "./model.ts";
import { withRetries } from "./retry.ts";

const READER: ReplyReader = {
  async stream(response) {
    const events = Stream.fromSSEResponse(response, new AbortController());
    return toReply(await MessageStream.fromReadableStream(events.toReadableStream()).finalMessage());
  },
  whole: toReply,
};

export function anthropicModel(endpoint: Endpoint): Model {
  const client = new Anthropic({
    // The constructor wants a key, but the fetch adds the real one.
    apiKey: "none",
    authToken: null,
    baseURL: endpoint.baseUrl,
    maxRetries: 0,
    fetch: expectingStream(fetchFor(endpoint)),
  });
  return withRetries(
    endpoint,
    async (request, signal) => {
      const body: Anthropic.MessageStreamParams = {
        ...endpoint.extra,
        model: endpoint.id,
        max_tokens: request.maxOutputTokens,
        // One mark for the tools and the system prompt, which all of a role's conversations share, and one at the end.
        system: [{ type: "text", text: request.system, cache_control: { type: "ephemeral" } }],
        messages: withCacheMark(merged(request.messages.map(toParam))),
      };
      if (request.tools.length > 0) {
        body.tools = request.tools.map(({ name, description, parameters }) => ({
          name,
          description,
          input_schema: parameters,
        }));
      }
      return toReply(await client.messages.stream(body, { signal }).finalMessage());
    },
    { messages: READER },
  );
}

interface Turn {
  role: "user" | "assistant";
  content: Anthropic.ContentBlockParam[];
}

function blocks(text: string, image?: Image): (Anthropic.TextBlockParam | Anthropic.ImageBlockParam)[] {
  const words = { type: "text", text: text.trim() ? text : "(nothing)" } as const;
  if (!image) return [words];
  return [words, { type: "image", source: { type: "base64", media_type: image.mediaType, data: image.base64 } }];
}

function toParam(message: Message): Turn {
  if (message.role === "user") return { role: "user", content: blocks(message.text, message.image) };
  if (message.role === "tool") {
    const content = blocks(message.text, message.image);
    return { role: "user", content: [{ type: "tool_result", tool_use_id: message.callId, content }] };
  }
  // The API may produce a blank text block, and refuses one that is sent to it.
  const raw = ((message.raw ?? []) as Anthropic.ContentBlockParam[]).filter(
    (block) => block.type !== "text" || block.text.trim(),
  );
  if (raw.length > 0) return { role: "assistant", content: raw };
  const calls = message.calls.map((call) => ({
    type: "tool_use" as const,
    id: call.id,
    name: call.name,
    input: parseArguments(call),
  }));
  return { role: "assistant", content: [...blocks(message.text), ...calls] };
}

/** Every tool result of a turn must be in the one user message that follows it. */
function merged(turns: Turn[]): Turn[] {
  const result: Turn[] = [];
  for (const turn of turns) {
    const last = result.at(-1);
    if (last?.role === turn.role) last.content = [...last.content, ...turn.content];
    else result.push(turn);
  }
  return result;
}

/** The mark stands on the last block, since not every cloud takes one for the whole request. */
function withCacheMark(turns: Turn[]): Turn[] {
  const { role, content } = turns.at(-1) as Turn;
  const marked = { ...content.at(-1), cache_control: { type: "ephemeral" } } as Anthropic.ContentBlockParam;
  return turns.with(-1, { role, content: content.with(-1, marked) });
}

function toReply({ content, stop_reason, stop_details: details, usage, model }: Anthropic.Message): Reply {
  if (!stop_reason) throw new ModelError("transient", "the reply ended early");
  const cacheReadTokens = usage.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage.cache_creation_input_tokens ?? 0;
  const isComplete = ["end_turn", "tool_use", "stop_sequence", "pause_turn"].includes(stop_reason);
  return {
    text: content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n"),
    calls: content.flatMap((block) =>
      block.type === "tool_use" ? [{ id: block.id, name: block.name, arguments: JSON.stringify(block.input) }] : [],
    ),
    raw: content,
    stop: stop_reason === "refusal" ? "refusal" : isComplete ? "complete" : "cut-off",
    refusal: [details?.category, details?.explanation].filter(Boolean).join(": ") || undefined,
    usage: {
      inputTokens: (usage.input_tokens ?? 0) + cacheReadTokens + cacheWriteTokens,
      outputTokens: usage.output_tokens ?? 0,
      cacheReadTokens,
      cacheWriteTokens,
    },
    servedBy: model,
  };
}
