import { messageOf, UserError } from "../../primitives/errors.ts";
import { type Model, ModelError, parseArguments } from "./model.ts";

const TIMEOUT_MS = 120_000;
const TOOL = {
  name: "echo",
  description: "Repeats a word.",
  parameters: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
} as const;

const NO_TOOLS =
  "Choose a model that can call tools, and turn them on in its server: --jinja for llama.cpp, and --enable-auto-tool-choice with --tool-call-parser for vLLM.";

/** Has the model make one tool call. Resolves to what was seen, and rejects with the cause and the fix. */
export async function tryToolCall(model: Model): Promise<string> {
  const request = {
    conversation: "doctor",
    turn: 1,
    system: "You answer by calling a tool.",
    tools: [TOOL],
    messages: [{ role: "user", text: 'Call the tool echo with the word "ready".' }],
    maxOutputTokens: 2048,
    // A diagnosis should not wait out a minute of retries.
    onRetry: async ({ message }: { message: string }) => Promise.reject(new ModelError("transient", message)),
  } as const;
  const reply = await model.complete(request, AbortSignal.timeout(TIMEOUT_MS)).catch((cause: unknown) => {
    const kind = cause instanceof ModelError ? cause.kind : "transient";
    const fix =
      kind === "transient"
        ? "The server is busy or failing; try again, or read its log."
        : kind === "fatal"
          ? "Mend what that names."
          : `Check any extra request fields. ${NO_TOOLS}`;
    throw new UserError(messageOf(cause), { fix, cause });
  });
  const [call] = reply.calls;
  const word = call && (parseArguments(call) as { word?: unknown } | undefined)?.word;
  if (reply.stop !== "complete" || call?.name !== TOOL.name || typeof word !== "string") {
    const seen =
      reply.stop !== "complete"
        ? `its reply ended as ${reply.stop}`
        : call
          ? "its tool call was malformed"
          : "it called no tool";
    throw new UserError(
      `${model.name} answers, but ${seen}: ${JSON.stringify((call?.arguments ?? reply.text).slice(0, 200))}`,
      { fix: NO_TOOLS },
    );
  }
  return `${model.name} made a tool call${reply.servedBy ? `, served as ${reply.servedBy}` : ""}${reply.usage ? "" : ", and reported no tokens"}`;
}
