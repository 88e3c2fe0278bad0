import { groupBy } from "es-toolkit/array";
import MiniSearch from "minisearch";
import { UserError } from "../../primitives/errors.ts";
import { closestFirst, NEIGHBOURS, type Neighbour, type Ranker } from "./ranker.ts";
import { termsOf } from "./terms.ts";

/** A long text is looked up by its rarest terms, which nearly decide its score. */
const TERMS = { query: 48, neighbour: 6 };

/** Words that any task may have. They count where lessons are compared for what they claim, but tell nothing of a subject. */
const GENERAL_TERMS = new Set(
  termsOf(`add after again before between both change check create down during first fix get give into just keep last let like make more most need
  never new no not now off once one only other out over own put rather same set some still stop such take three through too two under until up use
  way without work write`),
);

function subjectTermsOf(text: string): string[] {
  return termsOf(text).filter((term) => !GENERAL_TERMS.has(term));
}

type Counts = Map<string, number>;

/**
 * Ranks by words. BM25 finds the candidates, and the cosine of TF-IDF weights scores them, since a floor, MMR and
 * consolidation need a figure from 0 to 1 that is the same both ways.
 */
export class LexicalRanker implements Ranker {
  readonly name = "lexical";
  /** Set so that at most one in ten unrelated tasks is given a lesson, by `npm run bench -- ranking`. */
  readonly floor = 0.19;
  readonly #index = new MiniSearch<{ id: string; terms: string }>({
    fields: ["terms"],
    tokenize: (terms) => terms.split(" "),
    processTerm: (term) => term,
  });
  readonly #terms = new Map<string, string>();
  /** In how many texts each term stands. */
  readonly #spread: Counts = new Map();
  /** The weights of the texts that have been compared since the last change. */
  readonly #weighed = new Map<string, Counts>();

  async update(texts: ReadonlyMap<string, string | null>): Promise<void> {
    if (texts.size > 0) this.#weighed.clear();
    for (const [id, text] of texts) {
      const old = this.#terms.get(id);
      if (old !== undefined) {
        this.#index.remove({ id, terms: old });
        this.#terms.delete(id);
        this.#state(old, -1);
      }
      if (text === null) continue;
      const terms = subjectTermsOf(text).join(" ");
      this.#index.add({ id, terms });
      this.#terms.set(id, terms);
      this.#state(terms, 1);
    }
  }

  async near(query: string | Float32Array, count: number, accepts: (id: string) => boolean): Promise<Neighbour[]> {
    if (typeof query !== "string") {
      throw new UserError("Retrieval by vector needs an embedder, and this bank ranks by words.", {
        fix: "Give the embedder that made the vector, or call retrieveByContent.",
      });
    }
    const weights = this.#weigh(subjectTermsOf(query));
    const found = this.#search(weights, TERMS.query, 1)
      .filter(accepts)
      .slice(0, 4 * count);
    return found
      .map((id) => ({ id, similarity: cosine(weights, this.#weightsOf(id)) }))
      .sort(closestFirst)
      .slice(0, count);
  }

  similarity(one: string, other: string): number {
    return cosine(this.#weightsOf(one), this.#weightsOf(other));
  }

  neighbours(least: number): Map<string, Neighbour[]> {
    return new Map(
      [...this.#terms.keys()].map((own) => {
        const found = this.#search(this.#weightsOf(own), TERMS.neighbour, 2)
          .filter((id) => id !== own)
          .slice(0, NEIGHBOURS);
        const scored = found.map((id) => ({ id, similarity: this.similarity(own, id) }));
        return [own, scored.filter(({ similarity }) => similarity >= least).sort(closestFirst)];
      }),
    );
  }

  #search(weights: Counts, terms: number, leastSpread: number): string[] {
    const spreadOf = (term: string): number => this.#spread.get(term) ?? 0;
    const known = [...weights.keys()].filter((term) => spreadOf(term) >= leastSpread);
    const rarest = known.sort((one, other) => spreadOf(one) - spreadOf(other)).slice(0, terms);
    return rarest.length > 0 ? this.#index.search(rarest.join(" ")).map(({ id }) => id) : [];
  }

  #state(terms: string, change: number): void {
    for (const term of new Set(terms.split(" "))) this.#spread.set(term, (this.#spread.get(term) ?? 0) + change);
  }

  #weightsOf(id: string): Counts {
    const weights = this.#weighed.get(id) ?? this.#weigh(this.#terms.get(id)?.split(" ").filter(Boolean) ?? []);
    this.#weighed.set(id, weights);
    return weights;
  }

  /** Scaled to the length 1. */
  #weigh(terms: readonly string[]): Counts {
    const groups = Object.entries(groupBy(terms, (term) => term));
    const rarityOf = (term: string): number => {
      const spread = this.#spread.get(term);
      return spread ? 1 + Math.log((1 + this.#terms.size) / (1 + spread)) : 0;
    };
    // Every new task has names and figures of its own, which as the rarest of all terms would drown the rest.
    const unseen = groups.reduce((most, [term]) => Math.max(most, rarityOf(term)), 1);
    const weights = groups.map(
      ([term, { length }]) => [term, (1 + Math.log(length)) * (rarityOf(term) || unseen)] as const,
    );
    const norm = Math.sqrt(weights.reduce((sum, [, weight]) => sum + weight ** 2, 0));
    return new Map(weights.map(([term, weight]) => [term, weight / norm]));
  }
}

function cosine(one: Counts, other: Counts): number {
  let sum = 0;
  for (const [term, weight] of one) sum += weight * (other.get(term) ?? 0);
  return Math.min(1, sum);
}
