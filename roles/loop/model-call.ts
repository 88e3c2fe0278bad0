import { union } from "es-toolkit/array";
import {
  isMetered,
  type Model,
  ModelError,
  type Reply,
  type Retry,
  type TokenUsage,
} from "../../adapters/models/model.ts";
import { costUsd, maxCostUsd } from "../../adapters/models/prices.ts";
import type { ConversationRef } from "../../audits/journal/events.ts";
import type { Journal } from "../../audits/journal/journal.ts";
import type { CallEnd } from "../../audits/journal/spending.ts";
import { messageOf } from "../../primitives/errors.ts";
import type { Reservation, RoleContext } from "../context.ts";

/** Fewer than is usual for prose, since code and output are denser. */
export const BYTES_PER_TOKEN = 3;

/** `stop` and `servedBy` are there only within a run. */
export type CallContext = Pick<RoleContext, "budget" | "signal"> &
  Partial<Pick<RoleContext, "stop" | "servedBy">> & { journal: Pick<Journal, "append" | "keep" | "secrets"> };

export interface ModelCall {
  model: Model;
  caller: ConversationRef;
  turn: number;
  maxOutputTokens: number;
  /** Sends it to the model, which awaits `onRetry` before each further try. */
  send(onRetry: (retry: Retry) => Promise<void>): Promise<Reply>;
  /** The most tokens that the request can have, and about how many it has. */
  inputTokens: { atMost: number; likely: number };
  workLog?: true;
  /** Hears of time that went to the budget or to a provider's faults. */
  onWait(ms: number): void;
}

/**
 * The one path of every call to a model: it reserves the call's ceiling, journals it, sends it, and charges what it took.
 * `estimate` stands in for usage that the server left out.
 */
export async function callModel(
  context: CallContext,
  call: ModelCall,
): Promise<{ reply: Reply; estimate?: TokenUsage }> {
  const { budget, journal, signal, stop, servedBy } = context;
  const { model, caller, turn, maxOutputTokens, inputTokens, workLog, onWait } = call;
  const cost = await maxCostUsd(model, inputTokens.atMost, maxOutputTokens);
  const ceiling = { calls: 1, tokens: inputTokens.atMost + maxOutputTokens, costUsd: cost ?? 0 };
  let reservation: Reservation | undefined;
  /** What the host threw between two tries, and the model only passes on. */
  let interruption: unknown;

  async function reserve(): Promise<void> {
    const since = Date.now();
    reservation = await budget.reserve(caller, ceiling);
    onWait(Date.now() - since);
    journal.append({ type: "model.called", ...caller, turn, ceiling });
  }
  function end(event: CallEnd): void {
    reservation?.settle(event);
    reservation = undefined;
    journal.append(event);
  }
  async function onRetry(retry: Retry): Promise<void> {
    const event = { type: "model.retried", ...caller, turn, ...retry } as const;
    onWait(retry.spentMs + retry.delayMs);
    if (!retry.mayBeBilled) return journal.append(event);
    end(event);
    await reserve().catch((error: unknown) => {
      interruption = error;
      throw error;
    });
  }
  function fail(error: unknown): never {
    if (error === interruption || (signal.aborted && !(error instanceof ModelError))) throw error;
    // A model of the user's own may throw anything.
    const fault =
      error instanceof ModelError
        ? error
        : new ModelError("rejected", `${model.name}: ${messageOf(error)}`, { cause: error });
    const { kind, message, mayBeBilled } = fault;
    end({
      type: "model.failed",
      ...caller,
      turn,
      fault: kind,
      message,
      mayBeBilled: mayBeBilled || undefined,
      workLog,
    });
    // A bad key or an outage would fail every other call too.
    if (kind === "fatal") stop?.(fault);
    throw fault;
  }

  try {
    await reserve();
    const send = async (): Promise<Reply> => call.send(onRetry);
    const reply = await send().catch(fail);
    if (servedBy && reply.servedBy) servedBy[caller.role] = union(servedBy[caller.role] ?? [], [reply.servedBy]);
    const estimate = isMetered(model.name) ? estimateUsage(reply, inputTokens.likely) : undefined;
    end({
      type: "model.replied",
      ...caller,
      turn,
      reply,
      estimate,
      costUsd: await costUsd(model, estimate ?? reply.usage),
      workLog,
    });
    return { reply, estimate };
  } finally {
    reservation?.settle();
  }
}

/** The usage of a reply for which the server gave no count, or a count of zero. Undefined if it gave both. */
function estimateUsage({ usage, text, calls, raw }: Reply, likelyInputTokens: number): TokenUsage | undefined {
  const isEmpty = !text && calls.length === 0;
  if (usage?.inputTokens && (usage.outputTokens || isEmpty)) return undefined;
  const writtenBytes = Buffer.byteLength(JSON.stringify(raw ?? [text, calls]));
  return {
    inputTokens: usage?.inputTokens || likelyInputTokens,
    outputTokens: usage?.outputTokens || Math.ceil(writtenBytes / BYTES_PER_TOKEN),
    cacheReadTokens: usage?.cacheReadTokens || 0,
    cacheWriteTokens: usage?.cacheWriteTokens || 0,
  };
}
