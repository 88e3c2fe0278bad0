import {
  type Image,
  isMetered,
  type Message,
  type Model,
  ModelError,
  type Reply,
  type Retry,
  type TokenUsage,
  type ToolSpec,
  toMessage,
} from "../adapters/models/model.ts";
import { costUsd, maxCostUsd } from "../adapters/models/prices.ts";
import type { Bookmark, Speaker } from "../audits/events.ts";
import type { Journal } from "../audits/journal.ts";
import type { Past } from "../audits/past.ts";
import type { RoleContext } from "./context.ts";
import { TruncationWatch } from "./truncation.ts";

const IMAGE_TOKENS = 1600;
/** Fewer than is usual for prose, since code and output are denser. */
const BYTES_PER_TOKEN = 3;
/** For what a provider wraps around the tools, and around each message. */
const FRAMING_BYTES = { request: 1000, message: 50 };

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

/** `past` is needed only to go on from a bookmark, and `stop` only within a run. */
export type TranscriptContext = Pick<RoleContext, "budget" | "signal"> &
  Partial<Pick<RoleContext, "stop">> & {
    journal: Pick<Journal, "append" | "keep" | "secrets">;
    past?: Past;
  };

/** One append-only history with one model. Everything is journalled before it is acted on. */
export class Transcript {
  turns = 0;
  /** How long its calls have waited for room in the budget, or lost to a provider's faults. */
  waitedMs = 0;
  readonly messages: Message[] = [];
  readonly #context: TranscriptContext;
  readonly #voice: Voice;
  readonly #speaker: Speaker;
  /** The size is what the server last measured, and the bytes that have been added since. */
  #measuredTokens = 0;
  #addedBytes: number;
  readonly #truncation: TruncationWatch;

  constructor(context: TranscriptContext, voice: Voice, bookmark?: Bookmark) {
    const { model, system, tools, ...speaker } = voice;
    this.#context = context;
    this.#voice = voice;
    this.#speaker = speaker;
    this.#addedBytes = Buffer.byteLength(system + JSON.stringify(tools)) + FRAMING_BYTES.request;
    this.#truncation = new TruncationWatch(system + JSON.stringify(tools));
    if (!bookmark) {
      context.journal.append({ type: "conversation.started", ...speaker, model: model.name, system, tools });
      return;
    }
    this.messages = (context.past as Past).messages(speaker.conversation, bookmark.messages);
    for (const message of this.messages) this.#truncation.add(message);
    this.turns = bookmark.turns;
    this.#measuredTokens = bookmark.measuredTokens;
    this.#addedBytes = bookmark.addedBytes;
    context.journal.append({ type: "conversation.resumed", ...speaker, messages: bookmark.messages });
  }

  get id(): string {
    return this.#speaker.conversation;
  }

  /** An estimate. */
  get tokens(): number {
    return this.#measuredTokens + Math.ceil(this.#addedBytes / BYTES_PER_TOKEN);
  }

  position(): Pick<Bookmark, "turns" | "messages" | "measuredTokens" | "addedBytes"> {
    return {
      turns: this.turns,
      messages: this.messages.length,
      measuredTokens: this.#measuredTokens,
      addedBytes: this.#addedBytes,
    };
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

  async ask(maxOutputTokens: number, { workLog }: { workLog?: true } = {}): Promise<Reply> {
    const { journal, signal } = this.#context;
    const { model, system, tools, conversation } = this.#voice;
    const turn = this.turns + 1;
    await this.#reserve(turn, maxOutputTokens);
    const onRetry = async (retry: Retry): Promise<void> => {
      journal.append({ type: "model.retried", ...this.#speaker, turn, ...retry });
      this.waitedMs += retry.spentMs + retry.delayMs;
      if (retry.mayBeBilled) await this.#reserve(turn, maxOutputTokens);
    };
    const request = { conversation, turn, system, tools, messages: [...this.messages], maxOutputTokens, onRetry };
    const reply = await model.complete(request, signal).catch((error: unknown) => {
      if (error instanceof ModelError) {
        this.turns = turn;
        journal.append({
          type: "model.failed",
          ...this.#speaker,
          turn,
          fault: error.kind,
          message: error.message,
          mayBeBilled: error.mayBeBilled || undefined,
          workLog,
        });
      }
      throw error;
    });
    const estimate = this.#estimateOf(reply);
    const cost = await costUsd(model, estimate ?? reply.usage);
    journal.append({ type: "model.replied", ...this.#speaker, turn, reply, estimate, costUsd: cost, workLog });

    this.turns = turn;
    const { inputTokens, outputTokens } = estimate ?? reply.usage ?? { inputTokens: 0, outputTokens: 0 };
    if (reply.usage?.inputTokens) this.#requireWholeRequest(inputTokens);
    const message = toMessage(reply);
    // A server that reports only the tokens outside its cache says nothing of the conversation's size.
    const isMeasured = !estimate && inputTokens > this.tokens / 2;
    this.#add(message);
    if (isMeasured) {
      this.#measuredTokens = inputTokens + outputTokens;
      this.#addedBytes = 0;
    }
    return { ...reply, calls: message.calls };
  }

  /** The usage of a reply for which the server gave no count, or a count of zero. Undefined if it gave both. */
  #estimateOf({ usage, text, calls, raw }: Reply): TokenUsage | undefined {
    if (!isMetered(this.#voice.model.name)) return undefined;
    const isEmpty = !text && calls.length === 0;
    if (usage?.inputTokens && (usage.outputTokens || isEmpty)) return undefined;
    const writtenBytes = Buffer.byteLength(JSON.stringify(raw ?? [text, calls]));
    return {
      inputTokens: usage?.inputTokens || this.tokens,
      outputTokens: usage?.outputTokens || Math.ceil(writtenBytes / BYTES_PER_TOKEN),
      cacheReadTokens: usage?.cacheReadTokens || 0,
      cacheWriteTokens: usage?.cacheWriteTokens || 0,
    };
  }

  /** A token has at least one byte, which bounds what has not been measured. */
  async #reserve(turn: number, outputTokens: number): Promise<void> {
    const inputTokens = this.#measuredTokens + this.#addedBytes;
    const cost = await maxCostUsd(this.#voice.model, inputTokens, outputTokens);
    const since = Date.now();
    await this.#context.budget.reserve(this.#speaker, turn, {
      calls: 1,
      tokens: inputTokens + outputTokens,
      costUsd: cost ?? 0,
    });
    this.waitedMs += Date.now() - since;
  }

  /** A reply to a part of the conversation must not lead to a score, and every other conversation would be cut too. */
  #requireWholeRequest(inputTokens: number): void {
    if (!this.#truncation.isCutShort(inputTokens)) return;
    const error = new ModelError(
      "fatal",
      `The server of ${this.#voice.model.name} read only ${inputTokens} tokens of a longer request, and dropped the rest. Give it a larger window (Ollama's is OLLAMA_CONTEXT_LENGTH), and set --context-tokens to that.`,
    );
    this.#context.stop?.(error);
    throw error;
  }

  #add(message: Message): void {
    this.messages.push(message);
    this.#truncation.add(message);
    const extra =
      message.role === "assistant"
        ? Buffer.byteLength(JSON.stringify(message.calls))
        : message.image
          ? IMAGE_TOKENS * BYTES_PER_TOKEN
          : 0;
    this.#addedBytes += Buffer.byteLength(message.text) + extra + FRAMING_BYTES.message;
  }
}
