import OpenAI from "openai";
import type { Endpoint } from "./model.ts";
import { watchfulFetch } from "./watchful-fetch.ts";

export function openaiClient({ key, baseUrl, idleSeconds }: Endpoint): OpenAI {
  return new OpenAI({
    // The constructor wants a key even for a server that does not.
    apiKey: key ?? "none",
    defaultHeaders: key ? {} : { Authorization: null },
    baseURL: baseUrl,
    organization: null,
    project: null,
    maxRetries: 0,
    fetch: async (url, init) => normalised(await watchfulFetch(idleSeconds)(url, init)),
  });
}

/**
 * Puts responses into the shapes that the SDK reads. It drops an error body that has no `error` key,
 * and sees nothing in a plain JSON answer to a request for a stream.
 */
async function normalised(response: Response): Promise<Response> {
  if (response.ok && !/json|html/.test(response.headers.get("content-type") ?? "")) return response;
  const text = await response.text();
  let body: { error?: unknown } | undefined;
  try {
    body = [JSON.parse(text)].flat()[0];
  } catch {
    body = undefined;
  }
  const { status, headers } = response;
  if (response.ok && !body)
    body = {
      error: {
        code: 404,
        message: `The server sent a page, not a reply; is the base URL right? ${text.slice(0, 100)}`,
      },
    };
  if (response.ok) return new Response(`data: ${JSON.stringify(body)}\n\n`, { status });
  return new Response(JSON.stringify({ error: body?.error ?? { message: text } }), { status, headers });
}
