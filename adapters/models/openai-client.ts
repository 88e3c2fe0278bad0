import OpenAI from "openai";
import type { Endpoint } from "./model.ts";
import { transport, withOnlyHeaders } from "./transport.ts";

export function openaiClient({ key, baseUrl, idleSeconds }: Endpoint): OpenAI {
  const client = new OpenAI({
    // The constructor wants a key even for a server that does not.
    apiKey: key ?? "none",
    baseURL: baseUrl,
    organization: null,
    project: null,
    maxRetries: 0,
    fetch: transport(idleSeconds),
  });
  return withOnlyHeaders(client, key ? {} : { Authorization: null });
}
