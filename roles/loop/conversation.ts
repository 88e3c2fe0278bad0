import { type Message, ModelError, outputLimitOf, type Reply, type ToolCall } from "../../adapters/models/model.ts";
import type { Bookmark, Probe } from "../../audits/journal/events.ts";
import { abridge } from "../../primitives/text.ts";
import { type RoleContext, windowOf } from "../context.ts";
import { type RoleConfig, type ToolResult, Transcript } from "./transcript.ts";

/** The share of the window at which a work log is written. The rest is for one more result and for the log. */
const FULL = 0.7;
const MAX_RECOVERIES = 3;

export function transcriptId(conversation: string, number: number): string {
  return number > 1 ? `${conversation}.${number}` : conversation;
}

export interface ConversationStart {
  /** Repeated in every transcript. */
  opening: string;
  /** Repeated until `instruct` replaces it. */
  request?: string;
  /** Goes on from here, and says nothing. */
  bookmark?: Bookmark;
}

/**
 * One role's line of work. When its transcript fills up or is refused, it goes on in a new one from its exact
 * instructions and its own record. A transcript is never trimmed or edited, since providers sign what came before.
 */
export class Conversation {
  readonly context: RoleContext;
  readonly config: RoleConfig;
  /** Numbered across all transcripts. A resumed conversation keeps only the count of its earlier ones. */
  readonly probes: Probe[] = [];
  #transcript: Transcript;
  #transcripts = 1;
  #windowTokens: number;
  readonly #opening: string;
  #request: string;
  #workLog = "";
  /** What was done since the work log. */
  #actions: string[] = [];

  #waitedMs = 0;

  constructor(context: RoleContext, config: RoleConfig, { opening, request = "", bookmark }: ConversationStart) {
    this.context = context;
    this.config = config;
    this.#opening = opening;
    this.#request = bookmark?.request ?? request;
    this.#windowTokens = bookmark?.windowTokens ?? windowOf(context, config.model);
    this.#transcripts = bookmark?.transcripts ?? 1;
    this.#workLog = bookmark?.workLog ?? "";
    this.probes.length = bookmark?.probes ?? 0;
    this.#transcript = new Transcript(context, this.#currentConfig(), bookmark);
    if (!bookmark) this.#transcript.say(`${opening}\n\n${request}`.trim());

    const { messages } = this.#transcript;
    const calls = new Map(
      messages.flatMap((message) => (message.role === "assistant" ? message.calls : [])).map((call) => [call.id, call]),
    );
    for (const message of messages)
      if (message.role === "tool") this.#note(calls.get(message.callId) as ToolCall, message.text);
  }

  bookmark(): Bookmark {
    const state = {
      transcripts: this.#transcripts,
      windowTokens: this.#windowTokens,
      request: this.#request,
      workLog: this.#workLog,
    };
    return { ...state, probes: this.probes.length, ...this.#transcript.position() };
  }

  /** Those of the present transcript. */
  get messages(): readonly Message[] {
    return this.#transcript.messages;
  }

  /** How long it has waited for the budget or a failing provider, which no time limit of a task may count. */
  get waitedMs(): number {
    return this.#waitedMs + this.#transcript.waitedMs;
  }

  /** How much of one program's output the window has room for. */
  get maxOutputBytes(): number {
    return Math.min(16_000, Math.floor(this.#windowTokens / 4));
  }

  instruct(request: string): void {
    if (this.#request) this.#actions.push(`You were asked:\n${abridge(this.#request, 2000)}`);
    this.#request = request;
    this.#transcript.say(request);
  }

  nudge(text: string): void {
    this.#transcript.say(text);
  }

  answer(call: ToolCall, result: ToolResult): void {
    this.#note(call, result.text);
    this.#transcript.answer(call.id, result);
  }

  async ask(): Promise<Reply> {
    let needsWorkLog = this.#isFull();
    for (let recoveries = 0; ; recoveries++) {
      try {
        if (needsWorkLog) await this.renew();
        return await this.#transcript.ask(this.#maxOutputTokens());
      } catch (error) {
        // With nothing done yet, a new transcript would be the same as this one.
        const isFirstCall = this.#transcripts === 1 && this.#transcript.turns === 1;
        if (isFirstCall || recoveries === MAX_RECOVERIES) throw error;
        needsWorkLog = this.#recover(error) === "overflow";
      }
    }
  }

  /** Has the model write a work log, and starts a new transcript from it. */
  async renew(): Promise<void> {
    let reply = await this.#askForWorkLog().catch((error: unknown) => void this.#recover(error));
    reply ??= await this.#askForWorkLog();
    // Without a log, its own actions and results have to serve.
    if (reply.stop !== "refusal" && reply.text.trim() && reply.calls.length === 0) {
      this.#workLog = abridge(reply.text, this.#windowTokens / 2);
      this.#actions = [];
    }
    this.restart();
  }

  /** Starts a new transcript from the last work log and as many of the latest actions as fit well. */
  restart(): void {
    let room = this.#windowTokens * 0.75 - this.#workLog.length;
    const skipped = this.#actions.findLastIndex((action) => {
      room -= action.length;
      return room < 0;
    });
    const gap = skipped >= 0 ? `[${skipped + 1} earlier actions are left out]` : "";
    const record = [this.#workLog, gap, ...this.#actions.slice(skipped + 1)].filter(Boolean).join("\n\n");
    this.#transcripts++;
    this.#waitedMs = this.waitedMs;
    this.#transcript = new Transcript(this.context, this.#currentConfig());
    const values = { opening: this.#opening, record: record || "Nothing yet.", request: this.#request };
    this.#transcript.say(this.context.prompts.fill("continue", values));
  }

  #currentConfig(): RoleConfig {
    return {
      ...this.config,
      conversation: transcriptId(this.config.conversation, this.#transcripts),
    };
  }

  #note(call: ToolCall, result: string): void {
    this.#actions.push(`You called ${call.name} ${abridge(call.arguments, 1000)}\n${abridge(result, 1000)}`);
  }

  #askForWorkLog(): Promise<Reply> {
    this.#transcript.say(this.context.prompts.fill("work-log"));
    return this.#transcript.ask(this.#maxOutputTokens(), { workLog: true });
  }

  /** Rethrows an error that a new transcript would not cure. */
  #recover(error: unknown): "overflow" | "history" {
    if (!(error instanceof ModelError) || (error.kind !== "overflow" && error.kind !== "history")) throw error;
    if (error.kind === "overflow")
      this.#windowTokens = Math.floor(Math.min(this.#windowTokens, this.#transcript.tokens) * 0.9);
    this.restart();
    return error.kind;
  }

  #isFull(): boolean {
    const { id, turns, tokens } = this.#transcript;
    return this.config.model.isWorkLogTurn?.(id, turns + 1) ?? (turns > 1 && tokens > this.#windowTokens * FULL);
  }

  /** Servers count the room for the reply against the window. */
  #maxOutputTokens(): number {
    const room = Math.max(this.#windowTokens * 0.95 - this.#transcript.tokens, this.#windowTokens / 16);
    return Math.floor(Math.min(outputLimitOf(this.config.model, this.#windowTokens), room));
  }
}
