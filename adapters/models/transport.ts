import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { text as readAll } from "node:stream/consumers";

const DEFAULT_IDLE_SECONDS = 300;
/** The SDKs themselves wait no longer for the headers. */
export const MAX_IDLE_SECONDS = 600;

/**
 * The fetch of every provider's client. Node's own takes a quarter of a step, and has no setting for how long a
 * server may stay silent. No redirect is followed, so a key goes only where it was sent.
 */
export function transport(idleSeconds = DEFAULT_IDLE_SECONDS): typeof fetch {
  return async (url, init = {}) => {
    const incoming = await send(new URL(`${url}`), init, idleSeconds);
    const {
      statusCode: status = 0,
      headers: { "retry-after": retryAfter, "content-type": type = "" },
    } = incoming;
    const headers = retryAfter ? { "retry-after": retryAfter } : undefined;
    if (status >= 300 || /json|html/.test(type)) return normalised(incoming, await readAll(incoming), headers);
    // The SDKs only iterate over a body, which need not be a web stream for that.
    return Object.defineProperty(new Response(null), "body", { value: incoming });
  };
}

/** Both SDKs add headers from the host's variables, which may hold a token that is meant for another server. */
export function withOnlyHeaders<Client extends object>(client: Client, defaultHeaders: object): Client {
  Object.assign((client as { _options: object })._options, { defaultHeaders });
  return client;
}

function send(url: URL, { method, headers, body, signal }: RequestInit, idleSeconds: number): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let incoming: IncomingMessage | undefined;
    const options = { method, headers: Object.fromEntries(new Headers(headers)), timeout: idleSeconds * 1000 };
    const outgoing = (url.protocol === "https:" ? secureRequest : plainRequest)(url, options, (response) => {
      incoming = response;
      resolve(response);
    });
    const end = (reason: Error): void => void (incoming ?? outgoing).destroy(reason);
    signal?.addEventListener("abort", () => end(signal.reason));
    outgoing.on("timeout", () => end(new Error(`the server sent nothing for ${idleSeconds} s`)));
    outgoing.on("error", reject).end(body);
  });
}

/**
 * Puts an answer that is no stream into the shapes that the SDKs read. They drop an error body that has no `error` key,
 * and see nothing in a plain answer to a request for a stream.
 */
function normalised(
  { statusCode = 0, headers: { location } }: IncomingMessage,
  text: string,
  headers?: Record<string, string>,
): Response {
  const body = firstDocumentIn(text);
  const failure = (status: number, error: object): Response => Response.json({ error }, { status, headers });
  if (statusCode >= 400) return failure(Math.min(statusCode, 599), body?.error ?? { message: text });
  if (statusCode >= 300) return failure(404, { message: `The server points to ${location}; is the base URL right?` });
  if (!body)
    return failure(404, {
      message: `The server sent a page, not a reply; is the base URL right? ${text.slice(0, 100)}`,
    });
  const code = Number(body.error?.code);
  if (body.error && code >= 400 && code < 600) return failure(code, body.error);
  return new Response(`${body.error ? "event: error\n" : ""}data: ${JSON.stringify(body)}\n\n`);
}

function firstDocumentIn(text: string): { error?: { code?: unknown } } | undefined {
  try {
    return [JSON.parse(text)].flat()[0];
  } catch {
    return undefined;
  }
}
