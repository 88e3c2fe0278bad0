import { parseJson } from "../../primitives/json.ts";
import { fetchFor, withUsualErrors } from "./http.ts";
import { type Endpoint, type ForwardedRequest, type Protocol, type Reply, withoutSecrets } from "./model.ts";

const PATHS: Record<Protocol, string> = {
  messages: "/v1/messages",
  responses: "/responses",
  chat: "/chat/completions",
};
/** The headers with which agents choose features of an API, or keep a conversation on the machine that holds its cache. */
const AGENT_HEADERS =
  /^(x-codex-|x-openai-internal-|x-claude-code-|(openai-beta|originator|session-id|thread-id|x-app)$)/;

/** Reads a provider's answer, as a stream of events or as one document. */
export interface ReplyReader {
  stream(response: Response): Promise<Reply>;
  whole(body: never): Reply | Promise<Reply>;
}

export type ReplyReaders = Partial<Record<Protocol, ReplyReader>>;

/** Sends an outside agent's request with the host's key. The answer goes on unchanged, and is read on its way. */
export function forwarderFor(
  endpoint: Endpoint,
  readers: ReplyReaders,
): (request: ForwardedRequest, signal: AbortSignal) => Promise<Reply> {
  const send = withUsualErrors(fetchFor(endpoint, AGENT_HEADERS));
  return async ({ protocol, query, headers, body, onData }, signal) => {
    const response = await send(`${endpoint.baseUrl.replace(/\/$/, "")}${PATHS[protocol]}${query}`, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify({ ...body, ...endpoint.extra }),
      signal,
    });
    if (!response.ok) throw await errorOf(response);
    const reader = readers[protocol] as ReplyReader;
    const contentType = response.headers.get("content-type") ?? "text/event-stream";
    const passOn = (latin1: string): void =>
      onData(Buffer.from(withoutSecrets(endpoint, latin1), "latin1"), contentType);
    if (!contentType.includes("json"))
      return reader.stream(new Response(response.body?.pipeThrough(watchingLines(passOn))));
    const bytes = Buffer.from(await response.arrayBuffer());
    const reply = await reader.whole(JSON.parse(`${bytes}`) as never);
    passOn(bytes.toString("latin1"));
    return reply;
  };
}

/** Shows whole lines only, so that the key cannot be split over two pieces. */
function watchingLines(onLines: (latin1: string) => void): TransformStream<Uint8Array, Uint8Array> {
  let pending = "";
  return new TransformStream({
    transform(chunk, controller) {
      pending += Buffer.from(chunk).toString("latin1");
      const end = pending.lastIndexOf("\n") + 1;
      if (end > 0) onLines(pending.slice(0, end));
      pending = pending.slice(end);
      controller.enqueue(chunk);
    },
    flush: () => void (pending && onLines(pending)),
  });
}

/** In the shape of the SDKs' errors. */
async function errorOf(response: Response): Promise<Error> {
  const { status, headers } = response;
  const { error } = parseJson(await response.text()) as { error: { message?: string; code?: unknown; type?: unknown } };
  const message = `${status} ${error.message ?? JSON.stringify(error)}`;
  return Object.assign(new Error(message), { status, headers, error, code: error.code, type: error.type });
}
