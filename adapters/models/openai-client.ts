import OpenAI from "openai";
import type { Endpoint } from "./model.ts";

export function openaiClient({ key, baseUrl }: Endpoint): OpenAI {
  return new OpenAI({
    // The constructor wants a key even for a server that does not.
    apiKey: key ?? "none",
    defaultHeaders: key ? {} : { Authorization: null },
    baseURL: baseUrl,
    organization: null,
    project: null,
    maxRetries: 0,
    fetch: normalisingFetch,
  });
}

/**
 * Puts responses into the shapes that the SDK reads. It drops an error body that has no `error` key,
 * and sees nothing in a plain JSON answer to a request for a stream.
 */
async function normalisingFetch(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (response.ok && !response.headers.get("content-type")?.includes("json")) return response;
  const text = await response.text();
  let body: { error?: unknown } | undefined;
  try {
    body = [JSON.parse(text)].flat()[0];
  } catch {
    body = undefined;
  }
  const { status, headers } = response;
  if (response.ok) return new Response(`data: ${JSON.stringify(body ?? {})}\n\n`, { status });
  return new Response(JSON.stringify({ error: body?.error ?? { message: text } }), { status, headers });
}
