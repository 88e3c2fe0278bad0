import type { ToolEnding } from "../../adapters/models/model.ts";
import {
  type Image,
  type Message,
  type Model,
  ModelError,
  type Reply,
  type ToolSpec,
  toMessage,
} from "../../adapters/models/model.ts";
import type { Bookmark, ConversationRef } from "../../audits/journal/events.ts";
import type { ResumeState } from "../../audits/journal/resume-state.ts";
import { BYTES_PER_TOKEN, type CallContext, callModel } from "./model-call.ts";
import { TruncationWatch } from "./truncation.ts";

const IMAGE_TOKENS = 1600;
/** For what a provider wraps around the tools, and around each message. */
const FRAMING_BYTES = { request: 1000, message: 50 };

export interface ToolResult {
  text: string;
  image?: Image;
  ending: ToolEnding;
}

export interface RoleConfig extends ConversationRef {
  model: Model;
  system: string;
  tools: readonly ToolSpec[];
}

/** `resumed` is needed only to go on from a bookmark. */
export type TranscriptContext = CallContext & { resumed?: ResumeState };

/** One append-only history with one model. Everything is journalled before it is acted on. */
export class Transcript {
  turns = 0;
  /** How long its calls have waited for room in the budget, or lost to a provider's faults. */
  waitedMs = 0;
  readonly messages: Message[] = [];
  readonly #context: TranscriptContext;
  readonly #config: RoleConfig;
  readonly #ref: ConversationRef;
  /** The size is what the server last measured, and the bytes that have been added since. */
  #measuredTokens = 0;
  #addedBytes: number;
  readonly #truncation: TruncationWatch;

  constructor(context: TranscriptContext, config: RoleConfig, bookmark?: Bookmark) {
    const { model, system, tools, ...ref } = config;
    this.#context = context;
    this.#config = config;
    this.#ref = ref;
    this.#addedBytes = Buffer.byteLength(system + JSON.stringify(tools)) + FRAMING_BYTES.request;
    this.#truncation = new TruncationWatch(system + JSON.stringify(tools));
    if (!bookmark) {
      context.journal.append({ type: "conversation.started", ...ref, model: model.name, system, tools });
      return;
    }
    this.messages = (context.resumed as ResumeState).messages(ref.conversation, bookmark.messages);
    for (const message of this.messages) this.#truncation.add(message);
    this.turns = bookmark.turns;
    this.#measuredTokens = bookmark.measuredTokens;
    this.#addedBytes = bookmark.addedBytes;
    context.journal.append({ type: "conversation.resumed", ...ref, messages: bookmark.messages });
  }

  get id(): string {
    return this.#ref.conversation;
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
    journal.append({ type: "message.sent", ...this.#ref, text, image: image && journal.keep(image) });
    this.#add({ role: "user", text, image });
  }

  answer(callId: string, { text: words, image, ending }: ToolResult): void {
    const { journal } = this.#context;
    const text = journal.secrets.maskKnown(words);
    journal.append({
      type: "tool.answered",
      ...this.#ref,
      turn: this.turns,
      callId,
      text,
      ending,
      image: image && journal.keep(image),
    });
    this.#add({ role: "tool", callId, text, image, ending });
  }

  async ask(maxOutputTokens: number, { workLog }: { workLog?: true } = {}): Promise<Reply> {
    const { model, system, tools } = this.#config;
    const turn = ++this.turns;
    const request = { conversation: this.id, turn, system, tools, messages: [...this.messages], maxOutputTokens };
    const { reply, estimate } = await callModel(this.#context, {
      model,
      caller: this.#ref,
      turn,
      maxOutputTokens,
      send: (onRetry) => model.complete({ ...request, onRetry }, this.#context.signal),
      // A token has at least one byte, which bounds what has not been measured.
      inputTokens: { atMost: this.#measuredTokens + this.#addedBytes, likely: this.tokens },
      workLog,
      onWait: (ms) => {
        this.waitedMs += ms;
      },
    }).catch((error: unknown) => {
      // A call that the budget refused was never made, so its turn is still free.
      if (!(error instanceof ModelError)) this.turns--;
      throw error;
    });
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

  /** A reply to a part of the conversation must not lead to a score, and every other conversation would be cut too. */
  #requireWholeRequest(inputTokens: number): void {
    if (!this.#truncation.isCutShort(inputTokens)) return;
    const error = new ModelError(
      "fatal",
      `The server of ${this.#config.model.name} read only ${inputTokens} tokens of a longer request, and dropped the rest. Give it a larger window (Ollama's is OLLAMA_CONTEXT_LENGTH), and set --context-tokens to that.`,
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
