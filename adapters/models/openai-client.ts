import OpenAI from "openai";
import { expectingStream, fetchFor } from "./http.ts";
import type { Endpoint } from "./model.ts";

export function openaiClient(endpoint: Endpoint, { isStreaming = true } = {}): OpenAI {
  const { key, baseUrl } = endpoint;
  const send = fetchFor(endpoint);
  // The constructor wants a key even for a server that does not.
  return new OpenAI({
    apiKey: key ?? "none",
    baseURL: baseUrl,
    maxRetries: 0,
    fetch: isStreaming ? expectingStream(send) : send,
  });
}
