/** Node's own fetch gives up after this long, whatever an SDK is told. */
export const MAX_IDLE_SECONDS = 300;

/** The fetch of every provider's client. */
export function transport(idleSeconds = MAX_IDLE_SECONDS): typeof fetch {
  return async (url, init) => normalised(await watched(url, init, idleSeconds));
}

/** Both SDKs add headers from the host's variables, which may hold a token that is meant for another server. */
export function withOnlyHeaders<Client extends object>(client: Client, defaultHeaders: object): Client {
  Object.assign((client as { _options: object })._options, { defaultHeaders });
  return client;
}

/** Fails when the server goes silent, before the headers or within the body. No SDK timeout covers both. */
async function watched(
  url: string | URL | Request,
  init: RequestInit | undefined,
  idleSeconds: number,
): Promise<Response> {
  const silence = new AbortController();
  const stall = (): void => silence.abort(new Error(`the server sent nothing for ${idleSeconds} s`));
  const timer = setTimeout(stall, idleSeconds * 1000).unref();
  const signal = AbortSignal.any([silence.signal, ...(init?.signal ? [init.signal] : [])]);
  const response = await fetch(url, { ...init, signal });
  const watch = new TransformStream({
    transform(chunk, controller) {
      timer.refresh();
      controller.enqueue(chunk);
    },
    flush: () => clearTimeout(timer),
  });
  return new Response(response.body?.pipeThrough(watch), response);
}

/**
 * Puts responses into the shapes that the SDKs read. They drop an error body that has no `error` key,
 * and see nothing in a plain answer to a request for a stream.
 */
async function normalised(response: Response): Promise<Response> {
  const { ok, status, headers } = response;
  if (ok && !/json|html/.test(headers.get("content-type") ?? "")) return response;
  const text = await response.text();
  const body = firstDocumentIn(text);
  const failure = (status: number, error: object): Response => Response.json({ error }, { status, headers });
  if (!ok) return failure(status, body?.error ?? { message: text });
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
