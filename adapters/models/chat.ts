import { Stream } from "openai/core/streaming";
import type { ChatCompletionMessageParam } from "openai/resources/chat/completions";
import { readChunks } from "./chat-stream.ts";
import type { ReplyReader } from "./forward.ts";
import { type AssistantMessage, dataUrl, type Endpoint, type Image, type Message, type Model } from "./model.ts";
import { openaiClient } from "./openai-client.ts";
import { withRetries } from "./retry.ts";

/** Said for the model between its tools' results and a user's message. Mistral's servers refuse one straight after the other. */
export const BRIDGE = "I have the results.";

export const CHAT_READER: ReplyReader = {
  stream: (response) => readChunks(Stream.fromSSEResponse(response, new AbortController())),
  whole: (body) => readChunks([body]),
};

/** Chat Completions, for compatible servers. The SDK's own stream helper would lose reasoning and unindexed calls. */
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

/** Anthropic's models cache only what is marked, here the system prompt and the whole conversation. */
function withCacheMarks(messages: ChatCompletionMessageParam[]): ChatCompletionMessageParam[] {
  return messages.map((message, index) => {
    if (typeof message.content !== "string" || (index > 0 && index < messages.length - 1)) return message;
    const content = [{ type: "text", text: message.content, cache_control: { type: "ephemeral" } }];
    return { ...message, content } as ChatCompletionMessageParam;
  });
}

function userParam(text: string, images: Image[]): ChatCompletionMessageParam {
  if (images.length === 0) return { role: "user", content: text };
  const parts = images.map((image) => ({ type: "image_url" as const, image_url: { url: dataUrl(image) } }));
  return { role: "user", content: [{ type: "text", text }, ...parts] };
}

/** Strict servers want the user and the assistant to take turns. A tool's result holds only text, so its image goes in the user's. */
function toParams(messages: readonly Message[]): ChatCompletionMessageParam[] {
  const params: ChatCompletionMessageParam[] = [];
  const texts: string[] = [];
  const images: Image[] = [];
  function endUserTurn(): void {
    if (texts.length === 0) return;
    if (params.at(-1)?.role === "tool") params.push({ role: "assistant", content: BRIDGE });
    params.push(userParam(texts.splice(0).join("\n\n"), images.splice(0)));
  }
  for (const message of messages) {
    if (message.role === "assistant") {
      endUserTurn();
      params.push((message.raw ?? plainParam(message)) as ChatCompletionMessageParam);
      continue;
    }
    if (message.role === "user") texts.push(message.text);
    else params.push({ role: "tool", tool_call_id: message.callId, content: message.text });
    if (message.image && texts.length === 0) texts.push("What you looked at, in order:");
    if (message.image) images.push(message.image);
  }
  endUserTurn();
  return params;
}

function plainParam({ text, calls }: AssistantMessage): ChatCompletionMessageParam {
  const wire = calls.map(({ id, ...call }) => ({ id, type: "function" as const, function: call }));
  return { role: "assistant", content: text || "(nothing)", ...(calls.length > 0 && { tool_calls: wire }) };
}
