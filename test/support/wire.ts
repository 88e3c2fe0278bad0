// The three providers' wire formats, as a server sees them. `read` gives one plain form of a request,
// and `write` turns a scripted reply into server-sent events.

import { BRIDGE } from "../../adapters/models/chat.ts";

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? textOf(part.content)).join("");
const json = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const named = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

export const anthropic = {
  read: (body) => ({
    system: textOf(body.system),
    tools: (body.tools ?? []).map((tool) => tool.name),
    messages: body.messages.flatMap(({ role, content }) =>
      role === "assistant"
        ? [{ role, text: JSON.stringify(content) }]
        : content
            .filter((block) => block.type !== "image")
            .map((block) => ({ role: block.type === "tool_result" ? "tool" : "user", text: textOf([block]) })),
    ),
  }),
  write({ text, calls, stop, id, inputTokens }) {
    const blocks = [
      [
        { type: "thinking", thinking: "", signature: "" },
        { type: "signature_delta", signature: `signed-${id}` },
      ],
      ...(text
        ? [
            [
              { type: "text", text: "" },
              { type: "text_delta", text },
            ],
          ]
        : []),
      ...calls.map(({ name, args }, index) => [
        { type: "tool_use", id: `toolu_${id}_${index}`, name, input: {} },
        { type: "input_json_delta", partial_json: json(args) },
      ]),
    ];
    const usage = { input_tokens: inputTokens - 10, cache_read_input_tokens: 10, output_tokens: 0 };
    const stop_reason =
      { "cut-off": "max_tokens", refusal: "refusal" }[stop] ?? (calls.length > 0 ? "tool_use" : "end_turn");
    return named([
      {
        type: "message_start",
        message: { id, type: "message", role: "assistant", model: "served", content: [], usage },
      },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: "content_block_start", index, content_block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 20 } },
      { type: "message_stop" },
    ]);
  },
};

export const responses = {
  read: (body) => ({
    system: body.instructions,
    tools: body.tools.map((tool) => tool.name),
    messages: body.input.flatMap((item, index) => {
      if (item.type === "function_call_output") return [{ role: "tool", text: textOf(item.output) }];
      if (item.role === "user") return [{ role: "user", text: textOf(item.content) }];
      const before = body.input[index - 1];
      return before.role === "user" || before.type === "function_call_output" ? [{ role: "assistant", text: "" }] : [];
    }),
  }),
  write({ text, calls, stop, id, inputTokens }) {
    const part =
      stop === "refusal" ? { type: "refusal", refusal: "No." } : { type: "output_text", text, annotations: [] };
    const output = [
      { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: `signed-${id}` },
      ...(text || stop === "refusal"
        ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content: [part] }]
        : []),
      ...calls.map(({ args, ...call }, index) => ({
        ...(call.input ? { type: "custom_tool_call" } : { type: "function_call", arguments: json(args) }),
        call_id: `call_${id}_${index}`,
        ...call,
      })),
    ];
    const status = stop === "cut-off" ? "incomplete" : "completed";
    const usage = {
      input_tokens: inputTokens,
      output_tokens: 20,
      total_tokens: inputTokens + 20,
      input_tokens_details: { cached_tokens: 10 },
    };
    return named([
      ...output.map((item) => ({ type: "response.output_item.done", item })),
      { type: `response.${status}`, response: { id: `resp_${id}`, status, model: "served", output, usage } },
    ]);
  },
};

export const chat = {
  read: (body) => ({
    system: textOf(body.messages[0].content),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    messages: body.messages
      .slice(1)
      .filter(({ content }) => content !== BRIDGE)
      .map(({ role, content }) => ({ role, text: textOf(content) })),
  }),
  write({ text, calls, stop, id, inputTokens }) {
    const deltas = [
      { role: "assistant", reasoning_content: "signed-" },
      { reasoning_content: `${id}`, content: text },
      ...calls.flatMap(({ name, args }, index) => [
        {
          tool_calls: [
            {
              index,
              id: `call_${id}_${index}`,
              type: "function",
              function: { name, arguments: json(args).slice(0, 5) },
            },
          ],
        },
        { tool_calls: [{ index, function: { arguments: json(args).slice(5) } }] },
      ]),
    ];
    const finish_reason =
      { "cut-off": "length", refusal: "content_filter" }[stop] ?? (calls.length > 0 ? "tool_calls" : "stop");
    const usage = { prompt_tokens: inputTokens, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 10 } };
    const chunks = [
      ...deltas.map((delta) => ({ choices: [{ delta }] })),
      { choices: [{ delta: {}, finish_reason }] },
      { choices: [], usage },
    ];
    return `${chunks.map((chunk) => `data: ${JSON.stringify({ model: "served", ...chunk })}\n\n`).join("")}data: [DONE]\n\n`;
  },
};
