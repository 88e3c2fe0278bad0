import {
  type Image,
  type Message,
  type Model,
  ModelError,
  outputLimitOf,
  type Reply,
  type Retry,
  toMessage,
} from "../adapters/models/model.ts";
import { readArguments } from "../adapters/models/tool-arguments.ts";
import { messageOf, UserError } from "../primitives/errors.ts";
import { TruncationWatch } from "./loop/truncation.ts";
import { DONE, LOOK, PLAN, RUN, VERDICT } from "./tools/specs.ts";

const TIMEOUT_MS = 300_000;
/** More than the 4,096 tokens that Ollama gives a model by default. */
const LONG_RESULT_WORDS = 6000;
const SYSTEM = "This is a test of your server. Answer each request with one call of the tool echo.";
const ECHO = {
  name: "echo",
  description: "Repeats a word.",
  parameters: { type: "object", properties: { word: { type: "string" } }, required: ["word"] },
} as const;
/** A server checks every tool that is declared, so those of all roles come along. */
const TOOLS = [ECHO, RUN, LOOK, DONE, VERDICT, PLAN];

const NO_TOOLS =
  "Choose a model that can call tools, and turn them on in its server: --jinja for llama.cpp, and --enable-auto-tool-choice with --tool-call-parser for vLLM.";

/**
 * Holds a short conversation of the shape that learning has: a call, its result with an image, a new request straight after that, and
 * a long result. Resolves to what was seen, and rejects with the cause and the fix.
 */
export async function tryConversation(model: Model, windowTokens: number): Promise<string> {
  const trial = new Trial(model, windowTokens);
  const ask = (word: string): Message => ({ role: "user", text: `Call the tool echo with the word "${word}".` });
  const first = await trial.expectCall([ask("ready")]);
  const second = await trial.expectCall([...resultsOf(first, "ready", await greySquare()), ask("steady")]);
  const long = "word ".repeat(Math.min(LONG_RESULT_WORDS, windowTokens / 2));
  const { servedBy, usage } = await trial.send(resultsOf(second, long));
  return [
    `${model.name} made its tool calls in a conversation of three turns`,
    servedBy && `served as ${servedBy}`,
    !usage && "and reported no tokens",
    trial.isBlind && "but it cannot see images, which --vision-model can describe",
  ]
    .filter(Boolean)
    .join(", ");
}

function resultsOf({ calls }: Reply, text: string, image?: Image): Message[] {
  return calls.map(({ id }, index) => ({
    role: "tool",
    callId: id,
    ...(index === 0 ? { text, image } : { text: "ok" }),
  }));
}

async function greySquare(): Promise<Image> {
  const { default: sharp } = await import("sharp");
  const png = await sharp({ create: { width: 64, height: 64, channels: 3, background: "grey" } })
    .png()
    .toBuffer();
  return { mediaType: "image/png", base64: png.toString("base64") };
}

class Trial {
  isBlind = false;
  readonly #model: Model;
  readonly #maxOutputTokens: number;
  readonly #messages: Message[] = [];
  readonly #truncation = new TruncationWatch(SYSTEM + JSON.stringify(TOOLS));
  #turn = 0;

  constructor(model: Model, windowTokens: number) {
    this.#model = model;
    this.#maxOutputTokens = outputLimitOf(model, windowTokens);
  }

  async send(news: readonly Message[]): Promise<Reply> {
    for (const message of news) this.#truncation.add(message);
    this.#messages.push(...news);
    const request = {
      conversation: "doctor",
      turn: ++this.#turn,
      system: SYSTEM,
      tools: TOOLS,
      messages: [...this.#messages],
      maxOutputTokens: this.#maxOutputTokens,
      onRetry: async (retry: Retry) => this.#hear(retry),
    };
    const reply = await this.#model.complete(request, AbortSignal.timeout(TIMEOUT_MS)).catch((cause: unknown) => {
      throw new UserError(`In turn ${this.#turn}: ${messageOf(cause)}`, { fix: this.#fixFor(cause), cause });
    });
    if (reply.usage?.inputTokens && this.#truncation.isCutShort(reply.usage.inputTokens))
      throw new UserError(
        `The server of ${this.#model.name} read only ${reply.usage.inputTokens} tokens of a longer request.`,
        {
          fix: "Give it a larger window (Ollama's is OLLAMA_CONTEXT_LENGTH), and set --context-tokens to that.",
        },
      );
    this.#messages.push(toMessage(reply));
    return reply;
  }

  async expectCall(news: readonly Message[]): Promise<Reply> {
    const reply = await this.send(news);
    const [call] = reply.calls;
    const tool = TOOLS.find(({ name }) => name === call?.name);
    if (reply.stop === "complete" && call && tool && !readArguments(tool, call).problem) return reply;
    const fault = call ? "its tool call was malformed" : "it called no tool";
    const seen = reply.stop === "complete" ? fault : `its reply ended as ${reply.stop}`;
    throw new UserError(
      `${this.#model.name} answers, but ${seen}: ${JSON.stringify((call?.arguments ?? reply.text).slice(0, 200))}`,
      { fix: reply.stop === "cut-off" ? "Raise --max-output-tokens. Thinking counts towards it." : NO_TOOLS },
    );
  }

  /** A diagnosis should not wait out a minute of retries. */
  #hear({ message, lacksImages }: Retry): void {
    if (!lacksImages) throw new ModelError("transient", message);
    this.isBlind = true;
  }

  #fixFor(cause: unknown): string {
    const kind = cause instanceof ModelError ? cause.kind : "transient";
    if (kind === "transient") return "The server is busy or failing; try again, or read its log.";
    if (kind === "fatal" || kind === "overflow") return "Mend what that names.";
    return this.#turn === 1
      ? `Check any extra request fields, and --max-output-tokens. ${NO_TOOLS}`
      : "The server refuses a conversation that holds its own reply. Check its chat template, or any gateway in between.";
  }
}
