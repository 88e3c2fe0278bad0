import type { Turn } from "./script.ts";

export interface ChatRequest {
  messages: { role: string; content?: unknown }[];
  tools?: { function: { name: string } }[];
  stream?: boolean;
}

interface ToolCall {
  name: string;
  args: object;
}

export function offers({ tools = [] }: ChatRequest, name: string): boolean {
  return tools.some((tool) => tool.function.name === name);
}

/** rsi has `run` and `done`, Inspect `bash` and `submit`, and mini-swe-agent only `bash`. */
function callFor(turn: Turn, request: ChatRequest): ToolCall {
  if (turn.kind === "call") return turn;
  if (turn.kind === "program") {
    return offers(request, "run")
      ? { name: "run", args: { language: "bash", code: turn.code } }
      : { name: "bash", args: { command: turn.code } };
  }
  if (offers(request, "done")) return { name: "done", args: { summary: "Finished." } };
  if (offers(request, "submit")) return { name: "submit", args: { answer: "Finished." } };
  return { name: "bash", args: { command: "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" } };
}

export interface Completion {
  id: number;
  /** Without one, the reply is plain text. */
  turn?: Turn;
  inputTokens: number;
}

/** A Chat Completions response, streamed if the request asks for that. */
export function encode(request: ChatRequest, { id, turn, inputTokens }: Completion): { type: string; body: string } {
  const call = turn && callFor(turn, request);
  const tool_calls = call && [
    {
      index: 0,
      id: `call_${id}`,
      type: "function",
      function: { name: call.name, arguments: JSON.stringify(call.args) },
    },
  ];
  const message = { role: "assistant", content: "Next.", tool_calls };
  const finish_reason = call ? "tool_calls" : "stop";
  const usage = { prompt_tokens: inputTokens, completion_tokens: 20, total_tokens: inputTokens + 20 };
  const head = { id: `chatcmpl-${id}`, created: 0, model: "scripted" };
  if (!request.stream) {
    const choices = [{ index: 0, message, finish_reason }];
    return { type: "application/json", body: JSON.stringify({ ...head, object: "chat.completion", choices, usage }) };
  }
  const events = [
    { choices: [{ index: 0, delta: message }] },
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ].map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  return { type: "text/event-stream", body: [...events, "[DONE]"].map((data) => `data: ${data}\n\n`).join("") };
}
