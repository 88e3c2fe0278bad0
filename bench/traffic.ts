import assert from "node:assert/strict";
import { BRIDGE } from "../adapters/models/chat.ts";
import { type Role, type Script, type Turn, taskIn } from "./script.ts";
import { type ChatRequest, offers } from "./wire.ts";

/** One request and its reply, on the server's clock. */
export interface Exchange {
  arrivedMs: number;
  answeredMs: number;
}

interface Conversation {
  turns: readonly Turn[];
  exchanges: Exchange[];
}

/** Follows one run of a harness through a script, and is the witness that the work was done. */
export class Traffic {
  readonly script: Script;
  /** What the server refused, and why. */
  readonly faults: string[] = [];
  replies = 0;
  readonly #conversations = new Map<string, Conversation>();

  constructor(script: Script) {
    this.script = script;
  }

  /** The reply that is due. Throws if the request is out of turn, or lacks the output of the last program. */
  next(request: ChatRequest, exchange: Exchange): Turn {
    const { messages } = request;
    const role: Role = offers(request, "plan") ? "curriculum" : offers(request, "verdict") ? "verifier" : "actor";
    const opening = messages.find((message) => message.role === "user");
    const task = role === "curriculum" ? 0 : taskIn(JSON.stringify(opening?.content ?? ""));
    assert(task !== undefined, `A request of the ${role} names no task.`);

    const name = `${role} ${task}`;
    const conversation = this.#conversations.get(name) ?? { turns: this.script.turns(role, task), exchanges: [] };
    this.#conversations.set(name, conversation);
    const step = messages.filter(({ role, content }) => role === "assistant" && content !== BRIDGE).length;
    const [previous, turn] = [conversation.turns[step - 1], conversation.turns[step]];
    assert(turn && step === conversation.exchanges.length, `The ${name} asked for reply ${step + 1} out of turn.`);
    if (previous?.kind === "program") {
      const result = JSON.stringify(messages.findLast((message) => message.role === "tool")?.content ?? "");
      assert(result.includes(previous.prints), `Program ${step} of the ${name} gave ${result.slice(0, 300)}.`);
    }
    conversation.exchanges.push(exchange);
    this.replies++;
    return turn;
  }

  /** Throws unless exactly this many conversations were held, each to its end. */
  requireComplete(conversations: number): void {
    assert(this.faults.length === 0, this.faults[0]);
    const { size } = this.#conversations;
    assert(size === conversations, `There were ${size} conversations, and not ${conversations}.`);
    for (const [name, { turns, exchanges }] of this.#conversations) {
      assert(exchanges.length === turns.length, `The ${name} took ${exchanges.length} of ${turns.length} replies.`);
    }
  }

  /** The harness's own time for each step: from one reply to the next request of that conversation. */
  stepsMs(): number[] {
    return [...this.#conversations.values()].flatMap(({ exchanges }) =>
      exchanges.slice(1).map(({ arrivedMs }, index) => arrivedMs - (exchanges[index] as Exchange).answeredMs),
    );
  }
}
