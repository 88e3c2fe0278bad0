import { posix } from "node:path";
import { isWithheld, type Lesson, type LessonEdits, RANKED_LENGTH, rankedText } from "./lesson.ts";
import type { Ranker } from "./ranker.ts";

/** MMR chooses among this many times the lessons that are asked for. */
const POOL = 4;

export interface Retrieval {
  k: number;
  /** 1 is pure relevance, and 0 pure diversity. */
  mmrLambda: number;
  /** Without it, the ranking's own floor. */
  minRelevance?: number;
  accepts?(lesson: Lesson): boolean;
}

export interface Hit {
  memory: Lesson;
  relevanceScore: number;
  /** 1 less its similarity to the closest hit before it. */
  diversityScore: number;
  combinedScore: number;
}

/** The lessons of one namespace. The index is made when it is first needed, and then follows each change. */
export class LessonIndex {
  readonly lessons = new Map<string, Lesson>();
  readonly #open: () => Promise<Ranker>;
  readonly #unindexed = new Set<string>();
  #ranker?: Ranker;

  constructor(open: () => Promise<Ranker>) {
    this.#open = open;
  }

  apply(edits: LessonEdits): void {
    for (const [path, lesson] of edits) {
      const id = posix.basename(path, ".md");
      if (lesson) this.lessons.set(id, lesson);
      else this.lessons.delete(id);
      this.#unindexed.add(id);
    }
  }

  async ranker(): Promise<Ranker> {
    this.#ranker ??= await this.#open();
    const texts = [...this.#unindexed].map((id) => [id, this.lessons.get(id)] as const);
    await this.#ranker.update(new Map(texts.map(([id, lesson]) => [id, lesson ? rankedText(lesson) : null])));
    this.#unindexed.clear();
    return this.#ranker;
  }

  /** By maximal marginal relevance, among the lessons that reach the floor and are not withheld. */
  async retrieve(query: string | Float32Array, { k, mmrLambda, minRelevance, accepts }: Retrieval): Promise<Hit[]> {
    if (this.lessons.size === 0) return [];
    const ranker = await this.ranker();
    const found = await ranker.near(
      typeof query === "string" ? query.slice(0, RANKED_LENGTH) : query,
      k * POOL,
      (id) => {
        const lesson = this.lessons.get(id) as Lesson;
        return !isWithheld(lesson) && (accepts?.(lesson) ?? true);
      },
    );
    const pool = found
      .filter(({ similarity }) => similarity >= (minRelevance ?? ranker.floor))
      .map((one) => ({ ...one, diversity: 1 }));
    const combined = ({ similarity, diversity }: (typeof pool)[number]): number =>
      mmrLambda * similarity + (1 - mmrLambda) * diversity;
    const hits: Hit[] = [];
    while (hits.length < k && pool.length > 0) {
      const best = pool.reduce((one, other) => (combined(other) > combined(one) ? other : one));
      pool.splice(pool.indexOf(best), 1);
      hits.push({
        memory: structuredClone(this.lessons.get(best.id) as Lesson),
        relevanceScore: best.similarity,
        diversityScore: best.diversity,
        combinedScore: combined(best),
      });
      for (const other of pool) other.diversity = Math.min(other.diversity, 1 - ranker.similarity(best.id, other.id));
    }
    return hits;
  }
}
