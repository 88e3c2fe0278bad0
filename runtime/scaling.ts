import type { LimitFunction } from "p-limit";
import type { Choice } from "../audits/events.ts";
import { scalingOf } from "../audits/spending.ts";
import { distinct } from "../collections.ts";
import { messageOf, UserError } from "../errors.ts";
import { routeOf } from "../roles/bank/pipeline.ts";
import { BudgetSpent } from "../roles/context.ts";
import type { EpisodeSpec } from "./episode.ts";
import { Episode } from "./episode.ts";
import type { Run } from "./run.ts";

const MAX_SCALE = 32;

/** More work at test time: K independent tries of which one is chosen, or K re-checks by the Actor. */
export type Scale = `${"parallel" | "sequential"}:${number}`;

export function parseScale(scale: string | undefined): { tries: number; rechecks: number } {
  if (scale === undefined) return { tries: 1, rechecks: 0 };
  const [, mode, amount] = /^(parallel|sequential):(\d+)$/.exec(scale) ?? [];
  const k = Number(amount);
  if (mode === "parallel" && k >= 2 && k <= MAX_SCALE) return { tries: k, rechecks: 0 };
  if (mode === "sequential" && k >= 1 && k <= MAX_SCALE) return { tries: 1, rechecks: k };
  throw new UserError(`"${scale}" is no way to scale.`, {
    fix: `Give parallel:K with K from 2 to ${MAX_SCALE}, or sequential:K with K from 1 to ${MAX_SCALE}.`,
  });
}

export function scaled(spec: EpisodeSpec, scale: Scale | undefined): EpisodeSpec {
  const { tries, rechecks } = parseScale(scale);
  return { ...spec, tries, rules: { ...spec.rules, rechecks } };
}

/** The tries at one task, from their start until one has been chosen and learned from. */
export class Tries implements AsyncDisposable {
  readonly #run: Run;
  readonly #spec: EpisodeSpec;
  readonly #ids: string[];
  /** Those that wait for the choice or to learn, each with the error that its grader may have had. */
  readonly #held = new Map<string, { episode: Episode; error?: string }>();

  constructor(run: Run, spec: EpisodeSpec) {
    const { episode, tries = 1 } = spec;
    this.#run = run;
    this.#spec = spec;
    this.#ids = Array.from({ length: tries }, (_, index) => (index === 0 ? episode : `${episode}.try-${index + 1}`));
  }

  /** The episode that counts. */
  get chosen(): string {
    return this.#run.tally.episodes.get(this.#spec.episode)?.choice?.chosen ?? this.#spec.episode;
  }

  /** `limit` is shared by all the episodes of the run. Rejects if the run stops before there is a result. */
  async attempt(limit: LimitFunction): Promise<void> {
    const attempts = this.#ids.map((id) => limit(() => this.#try(id)));
    // Even when one fails, the others are waited for, so that no sandbox outlives the run.
    await Promise.allSettled(attempts);
    await Promise.all(attempts);
    if (this.#ids.length > 1 && !this.#run.tally.episodes.get(this.#spec.episode)?.choice)
      this.#run.journal.append({
        type: "choice.made",
        episode: this.#spec.episode,
        tries: this.#ids,
        ...(await this.#choose()),
      });
  }

  /** `learn` gets the chosen episode first, and resolves to its error. One with an error or no clear verdict teaches nothing. */
  async conclude(learn?: (episodes: Episode[]) => Promise<string | undefined>): Promise<void> {
    const order = [...new Set([this.chosen, ...this.#ids])].flatMap((id) => this.#held.get(id) ?? []);
    const teaching = order.filter(({ episode, error }) => !error && episode.finding?.verdict !== "unverified");
    const [first] = teaching;
    if (learn && first?.episode.id === this.chosen) first.error = await learn(teaching.map(({ episode }) => episode));
    for (const { episode, error } of order) await this.#end(episode, error);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled([...this.#held.values()].map(({ episode }) => episode.suspend()));
  }

  async #try(id: string): Promise<void> {
    const { past, tally, signal, budget } = this.#run;
    if (past.episodes.get(id)?.hasEnded) return;
    const episode = await Episode.open(this.#run, { ...this.#spec, episode: id });
    this.#held.set(id, { episode });
    const { verdict, error } = await episode.attempt();
    // Whether a grader failed must not decide the choice, since it may fail on bad work.
    const { ending } = tally.episodes.get(id) ?? {};
    const isWhole = this.#spec.rules.isVerified ? Boolean(verdict) : Boolean(ending) && ending !== "wrecked";
    const isStopped = error && (signal.aborted || budget.hasHalted(id));
    if (!isWhole || isStopped || (this.#ids.length === 1 && !this.#spec.learns)) return this.#end(episode, error);
    this.#held.set(id, { episode, error });
    episode.enter("waiting");
  }

  /** The best verdict wins. Among tries that share it and differ, a model chooses. */
  async #choose(): Promise<Pick<Choice, "chosen" | "reasoning">> {
    const { episode: id } = this.#spec;
    const held = this.#ids.flatMap((one) => this.#held.get(one)?.episode ?? []);
    const rank = ({ finding }: Episode): number => ["fail", "unverified", "pass"].indexOf(finding?.verdict ?? "");
    const best = held.filter((episode) => rank(episode) === Math.max(...held.map(rank)));
    const rivals = distinct(
      best.map((episode) => ({ episode, trajectory: episode.trajectory() })),
      ({ trajectory }) => routeOf(trajectory),
    );
    const first = rivals[0]?.episode.id ?? id;
    if (rivals.length < 2) {
      const reasoning =
        ["Every try ended in an error.", "No other try was judged as well."][best.length] ??
        "The best tries did the same.";
      return { chosen: first, reasoning };
    }
    try {
      const { chosen, reasoning } = await this.#run.bank
        .reviewer(id, scalingOf(id))
        .choose(rivals.map(({ trajectory }) => trajectory));
      return { chosen: rivals.find(({ trajectory }) => trajectory === chosen)?.episode.id as string, reasoning };
    } catch (error) {
      if (this.#run.signal.aborted || error instanceof BudgetSpent) throw error;
      const reasoning = `The first of the best tries stands, since no choice was made: ${messageOf(error)}`;
      this.#run.journal.append({ type: "run.warned", message: `${id}: ${reasoning}` });
      return { chosen: first, reasoning };
    }
  }

  async #end(episode: Episode, error: string | undefined): Promise<void> {
    this.#held.delete(episode.id);
    await episode.end(error);
    if (this.#run.tally.episodes.get(episode.id)?.suspended) throw new Error("The run was stopped.");
  }
}
