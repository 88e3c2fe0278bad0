import type { History, Said } from "../../adapters/agents/requests/dialect.ts";
import { rowOf } from "../../adapters/logs/log-events.ts";
import { parseArguments, type Reply, type ToolCall } from "../../adapters/models/model.ts";
import type { AgentVersion, ConversationRef } from "../../audits/journal/events.ts";
import type { Journal } from "../../audits/journal/journal.ts";
import type { TrajectoryStep } from "../../audits/journal/trajectory.ts";
import { abridge } from "../../primitives/text.ts";
import { transcriptId } from "../loop/conversation.ts";
import { RequestSizes } from "./request-sizes.ts";

const MAX_STEP_LENGTH = 4000;

/** One line of an outside agent's calls, such as its main loop or a sub-agent. It has one call in flight at most. */
export interface Thread {
  ref: ConversationRef;
  turns: number;
  isBusy: boolean;
  sizes: RequestSizes;
  /** Its last reply or, if its last call failed, the end of that call's history. */
  last?: { reply: Reply; step?: TrajectoryStep } | { unanswered: string };
}

export interface ThreadNames {
  episode: string;
  /** The id of the first conversation, and how many the episode has had already. */
  conversation: string;
  earlier: number;
  model: string;
  agent: AgentVersion;
}

/** Rebuilds an outside agent's conversations from its requests, and journals them as those of a built-in role. */
export class Threads {
  /** Of all threads, in the order of the replies. */
  readonly steps: TrajectoryStep[] = [];
  readonly #journal: Journal;
  readonly #names: ThreadNames;
  readonly #threads: Thread[] = [];
  /** The tool calls whose results have not been seen yet. */
  readonly #open = new Map<string, { thread: Thread; step: TrajectoryStep }>();

  constructor(journal: Journal, names: ThreadNames) {
    this.#journal = journal;
    this.#names = names;
  }

  get count(): number {
    return this.#names.earlier + this.#threads.length;
  }

  /** Finds the thread that a request goes on with, or starts one, and journals what is new in the request. */
  take(history: History): Thread {
    const { said } = history;
    const news = newsIn(said);
    const idle = this.#threads.filter(({ isBusy }) => !isBusy);
    const repeated = idle.find(({ last }) => last && "unanswered" in last && last.unanswered === JSON.stringify(news));
    const continued = repeated ?? idle.findLast(({ last }) => last && "reply" in last && holds(said, last.reply));
    const thread = continued ?? this.#start(history);
    if (!repeated) for (const message of news) this.#record(thread, message);
    return Object.assign(thread, { isBusy: true, last: { unanswered: JSON.stringify(news) } });
  }

  /** Frees a thread for its next call. `reply` is absent if this one failed. */
  release(thread: Thread, reply?: Reply): void {
    thread.isBusy = false;
    if (!reply) return;
    const thought = this.#cut(reply.text);
    const steps = reply.calls.map((call, index) => {
      const step = { action: this.#cut(actionOf(call)), thought: (index === 0 && thought) || undefined };
      this.#open.set(call.id, { thread, step });
      return step;
    });
    const step = steps.length === 0 ? { action: `reply: ${thought}` } : undefined;
    this.steps.push(...(step ? [step] : steps));
    thread.last = { reply, step };
  }

  #start({ system, tools, said }: History): Thread {
    const { episode, conversation, model, agent } = this.#names;
    const ref = { conversation: transcriptId(conversation, this.count + 1), role: "actor", episode } as const;
    const thread = { ref, turns: 0, isBusy: false, sizes: new RequestSizes() };
    this.#threads.push(thread);
    this.#journal.append({ type: "conversation.started", ...ref, model, system, tools, agent });
    // It may have inherited a history, of which only the opening is repeated here.
    const firstReply = said.findIndex(({ role }) => role === "assistant");
    for (const message of said.slice(0, Math.max(0, firstReply))) this.#record(thread, message);
    return thread;
  }

  #record(thread: Thread, message: Said): void {
    const { text } = message;
    if (message.role === "user") {
      this.#journal.append({ type: "message.sent", ...thread.ref, text });
      // An agent with no tools shows the model its results as plain messages.
      const step = thread.last && "reply" in thread.last ? thread.last.step : undefined;
      if (step) step.observation = this.#cut(text);
    }
    const call = message.role === "tool" && this.#open.get(message.callId);
    if (!call) return;
    const { callId, isError } = message;
    const { ref, turns: turn } = call.thread;
    this.#open.delete(callId);
    this.#journal.append({ type: "tool.answered", ...ref, turn, callId, text, ending: isError ? "error" : "result" });
    Object.assign(call.step, { observation: this.#cut(text), isError });
  }

  /** Masking comes first, since a cut could go through a key. */
  #cut(text: string): string {
    return abridge(this.#journal.secrets.mask(text), MAX_STEP_LENGTH);
  }
}

/** What follows the model's last words. */
function newsIn(said: readonly Said[]): Said[] {
  return said.slice(said.findLastIndex(({ role }) => role === "assistant") + 1);
}

function holds(said: readonly Said[], { calls, text }: Reply): boolean {
  const last = said.findLast((message) => message.role === "assistant");
  if (!last) return false;
  return calls.length > 0
    ? said.some((message) => message.role === "assistant" && message.callIds.includes(`${calls[0]?.id}`))
    : text.trim().endsWith(last.text.trim()) && last.callIds.length === 0;
}

function actionOf(call: ToolCall): string {
  const { command, cmd, input } = rowOf(parseArguments(call));
  const code = [command, cmd, input].find((one) => typeof one === "string");
  return `${call.name}: ${code ?? call.arguments}`;
}
