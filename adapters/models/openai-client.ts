import OpenAI from "openai";
import { expectingStream, fetchFor } from "./http.ts";
import type { Endpoint } from "./model.ts";

export function openaiClient(endpoint: Endpoint, { isStreaming = true } = {}): OpenAI {
  const send = fetchFor(endpoint);
  // The constructor wants a key, but `send` adds the real one.
  return new OpenAI({
    apiKey: "none",
    baseURL: endpoint.baseUrl,
    maxRetries: 0,
    fetch: isStreaming ? expectingStream(send) : send,
  });
}
