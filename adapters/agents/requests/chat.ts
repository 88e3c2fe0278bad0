import { omit } from "es-toolkit/object";
import { type Row, rowOf, textOf } from "../../logs/log-events.ts";
import { type Dialect, rowsOf, type Said, toolSpecOf } from "./dialect.ts";

/** Searches of the web, other models, and more replies than one. */
const WITHHELD = ["web_search_options", "search_parameters", "plugins", "models", "route", "service_tier", "n"];

const isSystem = ({ role }: Row): boolean => role === "system" || role === "developer";

function saidIn({ role, content, tool_calls: calls, tool_call_id: id }: Row): Said {
  const text = textOf(content);
  if (role === "assistant") return { role, text, callIds: rowsOf(calls).map((call) => `${call.id}`) };
  return role === "tool" ? { role, callId: `${id}`, text } : { role: "user", text };
}

/** Chat Completions. */
export const CHAT: Dialect = {
  read: ({ messages, tools }) => ({
    system: rowsOf(messages)
      .filter(isSystem)
      .map(({ content }) => textOf(content))
      .join("\n\n"),
    tools: rowsOf(tools).map((tool) => toolSpecOf(rowOf(tool.function ?? tool.custom))),
    said: rowsOf(messages)
      .filter((message) => !isSystem(message))
      .map(saidIn),
  }),
  askedTokens: (body) => body.max_completion_tokens ?? body.max_tokens,
  confine(body, { model, maxOutputTokens, isOpenAi }) {
    const tools = rowsOf(body.tools).filter(({ type }) => type === "function" || type === "custom");
    return {
      ...omit(body, [...WITHHELD, "max_tokens", "max_completion_tokens"]),
      ...(tools.length > 0 ? { tools } : { tools: undefined, tool_choice: undefined }),
      ...(body.stream === true && { stream_options: { include_usage: true } }),
      model,
      // OpenAI's reasoning models refuse the old name of the limit, and some other servers know no other.
      [isOpenAi ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
    };
  },
};
