import {
  type Image,
  type Message,
  type Model,
  ModelError,
  type Reply,
  type ToolSpec,
} from "../adapters/models/model.ts";
import { costUsd } from "../adapters/models/prices.ts";
import type { Speaker } from "../audits/events.ts";
import type { RoleContext } from "./context.ts";

const IMAGE_TOKENS = 1600;
/** Fewer than is usual for prose, since code and output are denser. */
const BYTES_PER_TOKEN = 3;

export interface ToolResult {
  text: string;
  image?: Image;
  /** How the call ended, in a few words that do not vary from run to run, such as `exit 0`. */
  ending: string;
}

export interface Voice extends Speaker {
  model: Model;
  system: string;
  tools: readonly ToolSpec[];
}

/** One append-only history with one model. Everything is journalled before it is acted on. */
export class Transcript {
  turns = 0;
  /** What the server last measured, plus an estimate for what has been added since. */
  tokens: number;
  readonly #context: RoleContext;
  readonly #voice: Voice;
  readonly #speaker: Speaker;
  readonly #messages: Message[] = [];

  constructor(context: RoleContext, voice: Voice) {
    const { model, system, tools, ...speaker } = voice;
    this.#context = context;
    this.#voice = voice;
    this.#speaker = speaker;
    this.tokens = estimate(system + JSON.stringify(tools));
    context.journal.append({ type: "conversation.started", ...speaker, model: model.name, system, tools });
  }

  get id(): string {
    return this.#speaker.conversation;
  }

  say(words: string, image?: Image): void {
    const { journal } = this.#context;
    const text = journal.secrets.maskKnown(words);
    journal.append({ type: "message.sent", ...this.#speaker, text, image: image && journal.keep(image) });
    this.#add({ role: "user", text, image });
  }

  answer(callId: string, { text: words, image, ending }: ToolResult): void {
    const { journal } = this.#context;
    const text = journal.secrets.maskKnown(words);
    journal.append({
      type: "tool.answered",
      ...this.#speaker,
      turn: this.turns,
      callId,
      text,
      ending,
      image: image && journal.keep(image),
    });
    this.#add({ role: "tool", callId, text, image });
  }

  /** The calls of a reply that was cut off or refused are dropped, here and from the history. */
  async ask(maxOutputTokens: number, { workLog }: { workLog?: true } = {}): Promise<Reply> {
    const { journal, signal } = this.#context;
    const { model, system, tools, conversation } = this.#voice;
    signal.throwIfAborted();
    const turn = ++this.turns;
    const request = { conversation, turn, system, tools, messages: [...this.#messages], maxOutputTokens };
    const whole = await model.complete(request, signal).catch((error: unknown) => {
      if (error instanceof ModelError) {
        journal.append({
          type: "model.failed",
          ...this.#speaker,
          turn,
          fault: error.kind,
          message: error.message,
          workLog,
        });
      }
      throw error;
    });
    journal.append({
      type: "model.replied",
      ...this.#speaker,
      turn,
      reply: whole,
      costUsd: await costUsd(model.name, whole.usage),
      workLog,
    });

    const reply = whole.stop === "complete" ? whole : { ...whole, calls: [], raw: undefined };
    this.#add({ role: "assistant", text: reply.text, calls: reply.calls, raw: reply.raw });
    const measured = reply.usage ? reply.usage.inputTokens + reply.usage.outputTokens : 0;
    // A server that silently drops old messages reports far fewer tokens than it was sent.
    if (measured > this.tokens / 2) this.tokens = measured;
    return reply;
  }

  #add(message: Message): void {
    this.#messages.push(message);
    const extra =
      message.role === "assistant" ? estimate(JSON.stringify(message.calls)) : message.image ? IMAGE_TOKENS : 0;
    this.tokens += estimate(message.text) + extra;
  }
}

function estimate(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}
