import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch as undiciFetch } from "undici";
import { UserError } from "../../primitives/errors.ts";
import { parseJson } from "../../primitives/json.ts";
import type { Endpoint } from "./model.ts";
import { isLoopback } from "./providers.ts";

const DEFAULT_IDLE_SECONDS = 300;
const PASSED_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta"];

/**
 * The fetch of every provider's SDK. It follows no redirect, so a key goes only where it was sent. The SDKs add headers
 * from the host's variables, which may hold a token for another server, so only known ones and the key are sent.
 */
export function fetchFor(endpoint: Endpoint, alsoPassed?: RegExp): typeof fetch {
  const dispatcher = dispatcherFor(endpoint);
  return async (url, { method, headers, body, signal } = {}) => {
    const passed = [...new Headers(headers)].filter(
      ([name]) => PASSED_HEADERS.includes(name) || alsoPassed?.test(name),
    );
    const sent = { ...Object.fromEntries(passed), ...endpoint.sentHeaders };
    const request = { method, headers: sent, body: wellFormed(body as string), signal };
    return (await undiciFetch(`${url}`, { ...request, redirect: "manual", dispatcher })) as Response;
  };
}

/** A plain server on this machine, such as Ollama's, is out of a proxy's reach. */
function dispatcherFor({ baseUrl, idleSeconds = DEFAULT_IDLE_SECONDS }: Endpoint): Dispatcher {
  const timeouts = { headersTimeout: idleSeconds * 1000, bodyTimeout: idleSeconds * 1000 };
  if (baseUrl.startsWith("http:") && isLoopback(baseUrl)) return new Agent(timeouts);
  try {
    return new EnvHttpProxyAgent(timeouts);
  } catch {
    throw new UserError("HTTPS_PROXY or HTTP_PROXY is not a URL.", { fix: "Write it as http://HOST:PORT." });
  }
}

/** Strict servers refuse half of a surrogate pair, which a model may write and a cut may leave. */
export function wellFormed(json: string): string {
  if (!/\\ud[89a-f]/i.test(json)) return json;
  return JSON.stringify(JSON.parse(json), (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}

function isDocument({ headers }: Response): boolean {
  return /json|html/.test(headers.get("content-type") ?? "");
}

/** Compatible servers word their errors in other shapes than the SDKs read, and some send them with the status 200. */
export function withUsualErrors(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    const { status, headers } = response;
    if (response.ok && !isDocument(response)) return response;

    const text = await response.text();
    const [body] = [parseJson(text)].flat() as ({ error?: { code?: unknown } } | undefined)[];
    const retryAfter = { "retry-after": headers.get("retry-after") ?? "" };
    const failure = (code: number, error: unknown): Response =>
      Response.json({ error }, { status: code, headers: retryAfter });
    if (status >= 400)
      return failure(Math.min(status, 599), typeof body?.error === "object" ? body.error : { message: text });
    if (!response.ok || !body) {
      const seen = response.ok
        ? `sent a page, not a reply (${text.slice(0, 100)})`
        : `points to ${headers.get("location")}`;
      return failure(404, { message: `The server ${seen}; is the base URL right?` });
    }
    const code = Number(body.error?.code);
    return code >= 400 && code < 600 ? failure(code, body.error) : Response.json(body);
  };
}

/** For a request that asked for a stream, which a compatible server may answer with one JSON document. */
export function expectingStream(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await withUsualErrors(send)(url, init);
    if (!response.ok || !isDocument(response)) return response;
    const body = (await response.json()) as { error?: unknown };
    return new Response(`${body.error ? "event: error\n" : ""}data: ${JSON.stringify(body)}\n\n`);
  };
}
