import type { Amount, EventOf, JournalEvent, Recorded, RoleName } from "./events.ts";

export interface Usage {
  calls: number;
  inputTokens: number;
  outputTokens: number;
  /** The part of the input that came from the provider's cache. */
  cachedTokens: number;
  /** Null if any call's price is unknown. */
  costUsd: number | null;
  /** Calls whose tokens no server reported in full. */
  unmeasuredCalls: number;
  /** Those of them that are in the other figures by an estimate. Calls of `manual` and `replay` are not. */
  estimatedCalls: number;
}

function nothing(): Usage {
  return {
    calls: 0,
    inputTokens: 0,
    outputTokens: 0,
    cachedTokens: 0,
    costUsd: 0,
    unmeasuredCalls: 0,
    estimatedCalls: 0,
  };
}

export function sumOf(usages: readonly Usage[]): Usage {
  const sum = nothing();
  for (const usage of usages) addUsage(sum, usage);
  return sum;
}

/** Null unless every call was measured or estimated. */
export function tokensOf({ inputTokens, outputTokens, unmeasuredCalls, estimatedCalls }: Usage): number | null {
  return unmeasuredCalls > estimatedCalls ? null : inputTokens + outputTokens;
}

function addUsage(sum: Usage, usage: Usage): void {
  for (const key of [
    "calls",
    "inputTokens",
    "outputTokens",
    "cachedTokens",
    "unmeasuredCalls",
    "estimatedCalls",
  ] as const)
    sum[key] += usage[key];
  sum.costUsd = sum.costUsd === null || usage.costUsd === null ? null : sum.costUsd + usage.costUsd;
}

/** Under this name an episode's re-checks are counted a second time, and the choice among its tries once. */
export function scalingOf(episode: string): string {
  return `${episode}.scaling`;
}

/** How a model call ended. With `model.retried`, one try of it broke off. */
export type CallEnd = Extract<JournalEvent, { type: "model.replied" | "model.failed" | "model.retried" }>;

/** What a call counts against the budgets. Where its usage is unknown or only estimated, that is its ceiling. */
export function chargeFor(end: CallEnd, ceiling: Amount): Amount {
  if (end.type !== "model.replied") return end.mayBeBilled ? ceiling : { calls: 1, tokens: 0, costUsd: 0 };
  const usage = end.estimate ? null : end.reply.usage;
  if (!usage) return { ...ceiling, calls: 1 };
  return { calls: 1, tokens: usage.inputTokens + usage.outputTokens, costUsd: end.costUsd ?? ceiling.costUsd };
}

/** What a run has spent over all its resumes, abandoned attempts included. */
export class Spending {
  /** `lostCalls` broke off, or were in flight when the run stopped. They may have been billed, and are in no other figure. */
  readonly total: Usage & { lostCalls: number; byRole: Partial<Record<RoleName, Usage>> } = {
    ...nothing(),
    lostCalls: 0,
    byRole: {},
  };
  /** What counts against the budgets. A call counts at its ceiling until its usage is known. */
  readonly charged: Amount = { calls: 0, tokens: 0, costUsd: 0 };
  /** The ceilings of the calls in flight, by conversation. */
  readonly pending = new Map<string, Amount>();
  /** The sum over the calls that were answered. */
  readonly settled: Amount = { calls: 0, tokens: 0, costUsd: 0 };
  /** The time for which the run has been going, up to its last event. */
  elapsedMs = 0;
  readonly #byEpisode = new Map<string, Usage>();
  readonly #rechecking = new Set<string | undefined>();
  #lastAt?: number;

  of(episode: string): Usage {
    return this.#byEpisode.get(episode) ?? nothing();
  }

  add(event: Recorded): void {
    const at = Date.parse(event.at);
    if (event.type !== "run.resumed") this.elapsedMs += Math.max(0, at - (this.#lastAt ?? at));
    this.#lastAt = at;

    if (event.type === "episode.stage") {
      this.#rechecking[event.stage === "rechecking" ? "add" : "delete"](event.episode);
    } else if (event.type === "episode.started" && event.arm !== undefined) {
      // A measured attempt that starts again is not charged for the start that was lost. The run's total keeps that.
      for (const account of [event.episode, scalingOf(event.episode)]) this.#byEpisode.delete(account);
    } else if (event.type === "model.called") {
      this.pending.set(event.conversation, event.ceiling);
      addTo(this.charged, event.ceiling);
    } else if (
      event.type === "model.replied" ||
      event.type === "model.failed" ||
      (event.type === "model.retried" && event.mayBeBilled)
    ) {
      const ceiling = this.pending.get(event.conversation) ?? { calls: 0, tokens: 0, costUsd: 0 };
      const amount = chargeFor(event, ceiling);
      this.pending.delete(event.conversation);
      addTo(this.charged, ceiling, -1);
      addTo(this.charged, amount);
      if (event.type === "model.replied") {
        addTo(this.settled, amount);
        this.#count(event);
      } else if (event.mayBeBilled) this.total.lostCalls++;
    } else if (event.type === "run.resumed" || event.type === "run.ended") {
      this.writeOff();
    }
  }

  /** Gives up on the calls in flight. */
  writeOff(): void {
    this.total.lostCalls += this.pending.size;
    this.pending.clear();
  }

  #count({ reply: { usage }, estimate, costUsd, role, episode }: EventOf<"model.replied">): void {
    const ofRole = this.total.byRole[role] ?? nothing();
    const accounts = episode ? [episode, ...(this.#rechecking.has(episode) ? [scalingOf(episode)] : [])] : [];
    this.total.byRole[role] = ofRole;
    for (const account of accounts) this.#byEpisode.set(account, this.of(account));
    const { inputTokens = 0, outputTokens = 0, cacheReadTokens: cachedTokens = 0 } = estimate ?? usage ?? {};
    const counts = { calls: 1, unmeasuredCalls: usage && !estimate ? 0 : 1, estimatedCalls: estimate ? 1 : 0 };
    const call = { ...counts, inputTokens, outputTokens, cachedTokens, costUsd };
    for (const sum of [this.total, ofRole, ...accounts.map((account) => this.of(account))]) addUsage(sum, call);
  }
}

export function addTo(sum: Amount, amount: Amount, sign = 1): void {
  for (const key of ["calls", "tokens", "costUsd"] as const) sum[key] += sign * amount[key];
}
