import type { Amount, Speaker } from "../audits/events.ts";
import type { Journal } from "../audits/journal.ts";
import type { EpisodeState, Tally } from "../audits/tally.ts";
import { BudgetSpent, type Purse } from "../roles/context.ts";
import type { Settings } from "./settings.ts";

/** How many calls of the mean size a verification, or an episode's learning, is expected to take. */
const CALLS_PER_STAGE = 8;
/** The share of an exploration's time in which attempts may run. */
const ATTEMPT_TIME = 0.85;
const LEARNING = /^(extracting|restoring|distilling|reconciling|diagnosing|mending)$/;

type Limits = Pick<Settings, "maxCostUsd" | "maxTokens" | "maxCalls" | "maxMinutes">;

/**
 * Lets a call go only if its ceiling fits into every budget beside all that is spent or in flight.
 *
 * Near the end, older episodes go first, so that what is left finishes some rather than starting all. An exploration
 * also keeps back, up to half of a budget, what its episodes need to be verified and to learn.
 */
export class Budget implements Purse {
  /** The flag of the budget that has refused a call. From then on nothing new starts. */
  spent?: string;
  readonly #limits: Limits;
  readonly #tally: Tally;
  readonly #journal: Journal;
  readonly #isExploring: boolean;
  readonly #signal: AbortSignal;
  readonly #startedAt: number;
  readonly #halted = new Set<string | undefined>();
  #waiters: (() => void)[] = [];

  constructor(run: { settings: Limits; tally: Tally; journal: Journal; isExploring: boolean; signal: AbortSignal }) {
    this.#limits = run.settings;
    this.#tally = run.tally;
    this.#journal = run.journal;
    this.#isExploring = run.isExploring;
    this.#signal = run.signal;
    this.#startedAt = Date.now() - run.tally.spending.elapsedMs;
    run.signal.addEventListener("abort", () => this.reconsider());
  }

  /** Whether the budget has cut this episode short. */
  hasHalted(episode: string): boolean {
    return this.#halted.has(episode);
  }

  requireRoomToStart(): void {
    if (this.spent) throw new BudgetSpent(this.spent, false);
  }

  /** To be called after each event, which may have made room. */
  reconsider(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }

  async reserve(speaker: Speaker, turn: number, ceiling: Amount): Promise<void> {
    for (;;) {
      this.#signal.throwIfAborted();
      const own = this.#tally.episodes.get(speaker.episode ?? "");
      const open = [...this.#tally.open];
      const elders = own ? open.slice(0, open.indexOf(own)) : [];
      const parked = elders.filter(({ stage }) => stage === "waiting").length;
      const stages = this.#stagesAfter(own);
      const overTime = this.#isOverTime(stages);
      const short = overTime ?? this.#shortOf(ceiling, stages + parked, elders.length - parked);
      if (!short) return this.#journal.append({ type: "model.called", ...speaker, turn, ceiling });

      if (overTime || (elders.length === parked && this.#tally.spending.pending.size === 0)) {
        // Unless another episode is about to learn, this attempt ends here and uses what was kept back.
        // The task of a stream is measured too, so its attempt is left for a resume.
        const canConclude =
          this.#tally.start?.kind !== "run" &&
          stages === 2 &&
          speaker.role !== "curriculum" &&
          parked === 0 &&
          Boolean(own?.actorSteps);
        this.spent ??= short;
        if (!canConclude) this.#halted.add(speaker.episode);
        throw new BudgetSpent(short, canConclude);
      }
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
  }

  /** How many of verification and learning must still be paid for if this call is to end in notes. */
  #stagesAfter(episode: EpisodeState | undefined): number {
    if (!this.#isExploring || episode?.gate !== undefined || LEARNING.test(episode?.stage ?? "")) return 0;
    return episode?.stage === "verifying" ? 1 : 2;
  }

  #isOverTime(stages: number): string | undefined {
    const limitMs = this.#limits.maxMinutes * 60_000 * (stages === 2 ? ATTEMPT_TIME : 1);
    return Date.now() - this.#startedAt >= limitMs ? "--max-minutes" : undefined;
  }

  #shortOf(ceiling: Amount, stages: number, activeElders: number): string | undefined {
    const { charged, settled } = this.#tally.spending;
    const { maxCostUsd, maxTokens, maxCalls } = this.#limits;
    const budgets = [
      ["--max-cost", "costUsd", maxCostUsd],
      ["--max-tokens", "tokens", maxTokens],
      ["--max-calls", "calls", maxCalls],
    ] as const;
    return budgets.find(([, key, limit]) => {
      const stage = CALLS_PER_STAGE * (settled.calls > 0 ? settled[key] / settled.calls : 0);
      const keptBack = Math.min(stages * stage, (limit / 4) * Math.min(stages, 2));
      return charged[key] + ceiling[key] + keptBack + activeElders * 2 * stage > limit;
    })?.[0];
  }
}
