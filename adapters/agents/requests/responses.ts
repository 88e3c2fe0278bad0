import { omit } from "es-toolkit/object";
import { type Row, textOf } from "../../logs/log-events.ts";
import { type Dialect, RefusedRequest, rowsOf, type Said, toolSpecOf } from "./dialect.ts";

const CLIENT_TOOLS = ["function", "custom", "namespace", "local_shell", "apply_patch", "tool_search"];
/** These name a history that the provider keeps, so the size of the call could not be known. */
const STORED = ["previous_response_id", "conversation", "prompt"];

function itemsOf({ input }: Row): Row[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : rowsOf(input);
}

function clientTools(tools: unknown): Row[] {
  return rowsOf(tools)
    .filter(({ type }) => CLIENT_TOOLS.includes(`${type}`))
    .map((tool) => (tool.tools ? { ...tool, tools: clientTools(tool.tools) } : tool));
}

function leavesOf(tools: unknown): Row[] {
  return rowsOf(tools).flatMap((tool) => (tool.tools ? leavesOf(tool.tools) : [tool]));
}

function saidIn({ type, role, content, call_id: id, output }: Row): Said[] {
  if (`${type}`.endsWith("_call")) return [{ role: "assistant", text: "", callIds: [`${id}`] }];
  if (`${type}`.endsWith("_output")) {
    const text = textOf(output);
    // The protocol has no mark for a failure. These are the two ways in which Codex words one.
    const isError = /^Process exited with code [1-9]|"exit_code":[1-9]/m.test(text.slice(0, 400));
    return [{ role: "tool", callId: `${id}`, text, isError }];
  }
  const text = type === "reasoning" ? "" : textOf(content);
  if (role === "assistant") return [{ role, text, callIds: [] }];
  return text ? [{ role: "user", text }] : [];
}

/** OpenAI's Responses API. Codex puts its tools and its system prompt among the input. */
export const RESPONSES: Dialect = {
  read(body) {
    const items = itemsOf(body);
    const start = Math.max(
      0,
      items.findIndex(({ role }) => role !== "developer" && role !== "system"),
    );
    return {
      system: [body.instructions, ...items.slice(0, start).map(({ content }) => content)]
        .map(textOf)
        .filter(Boolean)
        .join("\n\n"),
      tools: [body, ...items].flatMap(({ tools }) => leavesOf(tools)).map(toolSpecOf),
      said: items.slice(start).flatMap(saidIn),
    };
  },
  askedTokens: (body) => body.max_output_tokens,
  confine(body, { model, maxOutputTokens }) {
    const stored = STORED.find((field) => body[field]);
    if (stored || itemsOf(body).some(({ type }) => type === "item_reference"))
      throw new RefusedRequest(`Send the whole history with each request, and no ${stored ?? "item_reference"}.`);
    return {
      ...omit(body, ["background", "service_tier"]),
      input: itemsOf(body).map((item) => (item.tools ? { ...item, tools: clientTools(item.tools) } : item)),
      tools: body.tools ? clientTools(body.tools) : undefined,
      model,
      max_output_tokens: maxOutputTokens,
      store: false,
    };
  },
};
