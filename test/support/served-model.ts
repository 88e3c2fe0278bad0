import { openModel } from "../../adapters/models/registry.ts";
import { RUN } from "../../roles/tools/specs.ts";
import { scriptedModel } from "./model.ts";

export const signal = new AbortController().signal;
export const opening = { role: "user", text: "Go." };
export const request = (messages = [opening], turn = 1) => ({
  conversation: "run/t/actor",
  turn,
  system: "Be good.",
  tools: [RUN],
  messages,
  maxOutputTokens: 100,
});
export const now = { "retry-after": "0" };

/** A model of `provider` whose server gives these replies in turn, and then repeats the last. */
export async function serve(provider, ...replies) {
  const server = await scriptedModel({ unprompted: () => (replies.length > 1 ? replies.shift() : replies[0]) });
  const variables = { ANTHROPIC_API_KEY: "the-key", OPENAI_API_KEY: "the-key", OPENROUTER_API_KEY: "the-key" };
  const model = await openModel(`${provider}/some/model`, { baseUrl: server.url, variables, idleSeconds: 1 });
  const retries = [];
  const onRetry = async (retry) => void retries.push(retry);
  return { server, model, retries, ask: (...args) => model.complete({ ...request(...args), onRetry }, signal) };
}
