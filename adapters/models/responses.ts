import { Stream } from "openai/core/streaming";
import { toResponseInputItems } from "openai/lib/responses/ResponseInputItems";
import type {
  Response,
  ResponseInputItem,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import { sha256 } from "../../primitives/files.ts";
import { CHAT_READER } from "./chat.ts";
import type { ReplyReader } from "./forward.ts";
import { dataUrl, type Endpoint, type Message, type Model, ModelError, outputTokensIn, type Reply } from "./model.ts";
import { openaiClient } from "./openai-client.ts";
import { withRetries } from "./retry.ts";

const READER: ReplyReader = {
  stream: (response) => readEvents(Stream.fromSSEResponse(response, new AbortController())),
  whole: (body: Response) => toReply(body, body.output),
};

/** OpenAI's Responses API. Its reasoning models refuse tools on Chat Completions. */
export function responsesModel(endpoint: Endpoint): Model {
  const client = openaiClient(endpoint);
  return withRetries(
    endpoint,
    async (request, signal) => {
      const events = await client.responses.create(
        {
          // Sends the turns of one conversation to the machine that holds its cache.
          prompt_cache_key: sha256(request.conversation).slice(0, 32),
          // With nothing stored, Azure and gateways can take reasoning back only in this form.
          include: ["reasoning.encrypted_content"],
          ...endpoint.extra,
          model: endpoint.id,
          instructions: request.system,
          input: request.messages.flatMap(toItems),
          tools: request.tools.map((tool) => ({ type: "function", strict: false, ...tool })),
          max_output_tokens: request.maxOutputTokens,
          store: false,
          stream: true,
        },
        { signal },
      );
      return readEvents(events);
    },
    { responses: READER, chat: CHAT_READER },
  );
}

async function readEvents(events: AsyncIterable<ResponseStreamEvent>): Promise<Reply> {
  const items: ResponseOutputItem[] = [];
  for await (const event of events) {
    if (event.type === "response.output_item.done") items.push(event.item);
    if (event.type === "response.completed" || event.type === "response.incomplete") {
      // Some servers leave the final output empty, and others give the encrypted reasoning only there.
      const final = event.response.output ?? [];
      return toReply(event.response, final.length >= items.length ? final : items);
    }
    if (event.type === "response.failed" || event.type === "error") {
      const { code, message } = (event.type === "error" ? event : event.response.error) ?? {};
      throw Object.assign(new Error(message ?? "the response failed"), { code });
    }
  }
  throw new ModelError("transient", "the reply ended early");
}

/** Reasoning that has no content of its own would be looked up by its id, and nothing is stored. */
function replayable(items: ResponseOutputItem[]): ResponseOutputItem[] {
  const isBare = (item: ResponseOutputItem): boolean =>
    item.type === "reasoning" && !item.encrypted_content && !item.content?.length;
  if (!items.some(isBare)) return items;
  // An item that keeps its id would be refused for want of its reasoning.
  return items.filter((item) => !isBare(item)).map((item) => ({ ...item, id: undefined }) as ResponseOutputItem);
}

function toItems(message: Message): ResponseInputItem[] {
  if (message.role === "assistant") {
    if (message.raw) return toResponseInputItems(replayable(message.raw as ResponseOutputItem[]));
    return [
      { role: "assistant", content: message.text || "(nothing)" },
      ...message.calls.map(({ id, ...call }) => ({ type: "function_call" as const, call_id: id, ...call })),
    ];
  }
  const { text, image } = message;
  const content = image
    ? [
        { type: "input_text" as const, text },
        { type: "input_image" as const, image_url: dataUrl(image), detail: "auto" as const },
      ]
    : text;
  if (message.role === "user") return [{ role: "user", content }];
  return [{ type: "function_call_output", call_id: message.callId, output: content }];
}

function toReply({ status, incomplete_details, usage, model }: Response, items: ResponseOutputItem[]): Reply {
  const parts = items.flatMap((item) => (item.type === "message" ? item.content : []));
  const isRefusal = incomplete_details?.reason === "content_filter" || parts.some((part) => part.type === "refusal");
  return {
    text: parts.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("\n"),
    calls: items.flatMap((item) => {
      if (item.type === "function_call") return { id: item.call_id, name: item.name, arguments: item.arguments };
      if (item.type !== "custom_tool_call") return [];
      return { id: item.call_id, name: item.name, arguments: JSON.stringify({ input: item.input }) };
    }),
    raw: items,
    stop: isRefusal ? "refusal" : status === "incomplete" ? "cut-off" : "complete",
    refusal: isRefusal ? incomplete_details?.reason : undefined,
    usage: usage
      ? {
          inputTokens: usage.input_tokens ?? 0,
          outputTokens: outputTokensIn({
            input: usage.input_tokens,
            output: usage.output_tokens,
            total: usage.total_tokens,
          }),
          cacheReadTokens: usage.input_tokens_details?.cached_tokens ?? 0,
          cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
        }
      : null,
    servedBy: model,
  };
}
