import { omit } from "es-toolkit/object";
import { blocksOf, type Row, rowOf, textOf } from "../../logs/log-events.ts";
import { type Dialect, rowsOf, type Said, toolSpecOf } from "./dialect.ts";

/** The tools that the agent runs itself, and the search among its own tools. */
const CLIENT_TOOL = /^(custom$|bash_|text_editor_|computer_|memory_|tool_search_)/;

function saidIn({ role, content }: Row): Said[] {
  const blocks = blocksOf(content);
  const text = textOf(content);
  if (role === "assistant")
    return [{ role, text, callIds: blocks.flatMap(({ type, id }) => (type === "tool_use" ? `${id}` : [])) }];
  const results = blocks
    .filter(({ type }) => type === "tool_result")
    .map((block): Said => {
      const isError = Boolean(block.is_error);
      return { role: "tool", callId: `${block.tool_use_id}`, text: textOf(block.content), isError };
    });
  return text ? [...results, { role: "user", text }] : results;
}

/** Anthropic's Messages API. */
export const MESSAGES: Dialect = {
  read: (body) => ({
    system: textOf(body.system),
    tools: rowsOf(body.tools).map(toolSpecOf),
    said: rowsOf(body.messages).flatMap(saidIn),
  }),
  askedTokens: (body) => body.max_tokens,
  confine(body, { model, maxOutputTokens }) {
    const tools = rowsOf(body.tools).filter(({ type }) => CLIENT_TOOL.test(`${type ?? "custom"}`));
    const thinking = rowOf(body.thinking);
    return {
      ...omit(body, ["mcp_servers", "container", "fallbacks", "speed", "service_tier", "inference_geo"]),
      ...(tools.length > 0 ? { tools } : { tools: undefined, tool_choice: undefined }),
      // The API wants the thinking to fit into the reply.
      ...(Number(thinking.budget_tokens) >= maxOutputTokens && {
        thinking: { ...thinking, budget_tokens: maxOutputTokens - 1 },
      }),
      model,
      max_tokens: maxOutputTokens,
    };
  },
};
