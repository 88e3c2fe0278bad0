import type { Amount, ConversationRef, Stage } from "../../audits/journal/events.ts";
import { addTo, chargeFor, type Spending } from "../../audits/journal/spending.ts";
import { BudgetSpent, type CallBudget, type Reservation } from "../../roles/context.ts";
import type { Settings } from "./settings.ts";

/** How many calls of the mean size a verification, or an episode's learning, is expected to take. */
const CALLS_PER_PHASE = 8;
/** An attempt that is to end in notes has two phases still to pay for: its verification and its learning. */
const PHASES_AFTER_ATTEMPT = 2;
/** The share of a budget that may be kept back for each of those phases. */
const MAX_SHARE_PER_PHASE = 0.25;
/** The share of an exploration's time in which attempts may run. */
const ATTEMPT_TIME = 0.85;

/** For the stages that call a model and are not the attempt itself: how many phases remain after them. */
const PHASES_AFTER: Partial<Record<Stage, number>> = {
  verifying: 1,
  extracting: 0,
  distilling: 0,
  reconciling: 0,
  diagnosing: 0,
  mending: 0,
};

/** An episode that is under way. */
interface Spender {
  stage: Stage;
  /** Room is kept back for it to be verified and to learn. */
  learns: boolean;
  /** Its attempt may be ended early, to use that room. An attempt that is also measured may not. */
  mayBeCutShort: boolean;
  hasActed?: boolean;
}

/**
 * Lets a call go only if its ceiling fits into every budget beside all that is spent or in flight.
 *
 * Near the end of a budget, older episodes get the room first, so that some episodes finish. A run that learns also
 * keeps back, up to half of a budget, what its episodes need to be verified and to learn.
 */
export class Budget implements CallBudget {
  /** The flag of the budget that has refused a call. From then on nothing new starts. */
  spent?: string;
  readonly #limits: Settings;
  readonly #signal: AbortSignal;
  readonly #learns: boolean;
  readonly #startedAt: number;
  /** All calls, with those in flight at their ceilings. */
  readonly #charged: Amount;
  /** The calls that were answered, from which the size of a phase is guessed. */
  readonly #answered: Amount;
  /** Oldest first. */
  readonly #spenders = new Map<string, Spender>();
  #callsInFlight = 0;
  #waiters: (() => void)[] = [];

  /** `earlier` is what a resumed run has spent already. */
  constructor(limits: Settings, earlier: Spending, { learns, signal }: { learns: boolean; signal: AbortSignal }) {
    this.#limits = limits;
    this.#signal = signal;
    this.#learns = learns;
    this.#startedAt = Date.now() - earlier.elapsedMs;
    this.#charged = { ...earlier.charged };
    this.#answered = { ...earlier.settled };
    signal.addEventListener("abort", () => this.#wake());
  }

  requireRoomToStart(): void {
    if (this.spent) throw new BudgetSpent(this.spent, false);
  }

  /** Tells it what an episode is doing now. */
  enter(episode: string, spender: Spender): void {
    this.#spenders.set(episode, Object.assign(this.#spenders.get(episode) ?? {}, spender));
    this.#wake();
  }

  leave(episode: string): void {
    this.#spenders.delete(episode);
    this.#wake();
  }

  async reserve({ episode = "", role }: ConversationRef, ceiling: Amount): Promise<Reservation> {
    for (;;) {
      this.#signal.throwIfAborted();
      const own = this.#spenders.get(episode);
      const all = [...this.#spenders.values()];
      const older = own ? all.slice(0, all.indexOf(own)) : [];
      const olderWaiting = older.filter(({ stage }) => stage === "waiting").length;
      const olderAtWork = older.length - olderWaiting;
      const phases = (own?.learns ?? this.#learns) ? (PHASES_AFTER[own?.stage ?? "acting"] ?? PHASES_AFTER_ATTEMPT) : 0;
      const isAttempt = phases === PHASES_AFTER_ATTEMPT;
      const isOverTime =
        Date.now() - this.#startedAt >= this.#limits.maxMinutes * 60_000 * (isAttempt ? ATTEMPT_TIME : 1);
      const lacking = isOverTime ? "--max-minutes" : this.#budgetTooSmall(ceiling, phases + olderWaiting, olderAtWork);
      if (!lacking) return this.#hold(ceiling, role === "actor" ? own : undefined);

      const mayGetRoom = !isOverTime && (olderAtWork > 0 || this.#callsInFlight > 0);
      if (!mayGetRoom) {
        this.spent ??= lacking;
        // What was kept back goes to this attempt, unless an older episode is waiting to learn with it.
        const hasWork = own?.hasActed || own?.stage !== "acting";
        throw new BudgetSpent(lacking, isAttempt && Boolean(own?.mayBeCutShort) && hasWork && olderWaiting === 0);
      }
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
  }

  #hold(ceiling: Amount, actor: Spender | undefined): Reservation {
    addTo(this.#charged, ceiling);
    this.#callsInFlight++;
    return {
      settle: (end) => {
        const amount = end ? chargeFor(end, ceiling) : ceiling;
        addTo(this.#charged, ceiling, -1);
        addTo(this.#charged, amount);
        if (end?.type === "model.replied") addTo(this.#answered, amount);
        if (end?.type === "model.replied" && actor) actor.hasActed = true;
        this.#callsInFlight--;
        this.#wake();
      },
    };
  }

  /** The flag of a budget that has no room for the call, beside `phases` that are kept back and the older episodes' own. */
  #budgetTooSmall(ceiling: Amount, phases: number, olderAtWork: number): string | undefined {
    const { maxCostUsd, maxTokens, maxCalls } = this.#limits;
    const budgets = [
      ["--max-cost", "costUsd", maxCostUsd],
      ["--max-tokens", "tokens", maxTokens],
      ["--max-calls", "calls", maxCalls],
    ] as const;
    return budgets.find(([, unit, limit]) => {
      const phaseSize = (CALLS_PER_PHASE * this.#answered[unit]) / Math.max(1, this.#answered.calls);
      const mostKeptBack = limit * MAX_SHARE_PER_PHASE * Math.min(phases, PHASES_AFTER_ATTEMPT);
      const keptBack = Math.min(phases * phaseSize, mostKeptBack);
      const forOlder = olderAtWork * PHASES_AFTER_ATTEMPT * phaseSize;
      return this.#charged[unit] + ceiling[unit] + keptBack + forOlder > limit;
    })?.[0];
  }

  #wake(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
