import { mean } from "../../audits/evaluation/statistics.ts";

export type Judgement = "good" | "bad" | "undecided";

/** Positions in a line of commits. */
export interface Range {
  good: number;
  bad: number;
}

/** A drop begins after `good`, and at `bad` at the latest. They are neighbours unless a commit stayed undecided. */
export interface SearchEnd extends Range {
  isDrop: boolean;
}

/** A commit gets at most this many times `repeats` attempts. */
export const PATIENCE = 3;

/** Makes the numbered trials of one task at one position. A null score, as after an error, counts for neither side. */
export type Trials = (position: number, trials: number[]) => Promise<(number | null)[]>;

/**
 * Finds where a task began to fail, with repeats against noise. A score is good if it is above the middle between the
 * ends' first means, and a commit is attempted until its good or its bad scores lead by `repeats`.
 */
export class Search {
  /** By position, in the order in which they were tested. */
  readonly tested = new Map<number, { scores: (number | null)[]; judged?: Judgement }>();
  readonly #trials: Trials;
  readonly #repeats: number;
  #threshold = 0;

  constructor(trials: Trials, repeats: number) {
    this.#trials = trials;
    this.#repeats = repeats;
  }

  async find(ends: Range): Promise<SearchEnd> {
    const end = { ...ends, isDrop: await this.#confirm(ends) };
    while (end.isDrop && end.bad - end.good > 1) {
      const middle = Math.floor((end.good + end.bad) / 2);
      const judgement = await this.judge(middle);
      if (judgement === "undecided") break;
      end[judgement] = middle;
    }
    return end;
  }

  /** Whether repeats show that the task goes well at the first position, and badly at the last. */
  async #confirm({ good, bad }: Range): Promise<boolean> {
    const before = mean(await this.#attempt(good, this.#repeats));
    const after = mean(await this.#attempt(bad, this.#repeats));
    this.#threshold = (before + after) / 2;
    return before > after && (await this.judge(bad)) === "bad" && (await this.judge(good)) === "good";
  }

  async judge(position: number): Promise<Judgement> {
    for (let scores = await this.#attempt(position, 0); ; ) {
      const record = this.tested.get(position) as { scores: unknown[]; judged?: Judgement };
      const lead = scores.reduce((sum, score) => sum + (score > this.#threshold ? 1 : -1), 0);
      const missing = this.#repeats - Math.abs(lead);
      if (missing <= 0) record.judged = lead > 0 ? "good" : "bad";
      else if (record.scores.length + missing > PATIENCE * this.#repeats) record.judged = "undecided";
      if (record.judged) return record.judged;
      scores = await this.#attempt(position, missing);
    }
  }

  /** Resolves to all the scores at this position so far. */
  async #attempt(position: number, more: number): Promise<number[]> {
    const { scores } = this.tested.get(position) ?? { scores: [] };
    this.tested.set(position, { scores });
    const trials = Array.from({ length: more }, (_, index) => scores.length + index + 1);
    if (more > 0) scores.push(...(await this.#trials(position, trials)));
    return scores.filter((score) => score !== null);
  }
}
