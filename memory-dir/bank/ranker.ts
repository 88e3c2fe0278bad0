export interface Neighbour {
  id: string;
  /** At most 1. Unrelated texts have about 0. */
  similarity: number;
}

/** Texts by id, and how alike they are. */
export interface Ranker {
  /** `lexical`, or the embedder's name. */
  readonly name: string;
  /** The similarity below which a text is taken to have nothing to do with a query. */
  readonly floor: number;
  /** Null deletes a text. */
  update(texts: ReadonlyMap<string, string | null>): Promise<void>;
  /** At most `count` of the closest texts that `accepts` lets through, the closest first. */
  near(query: string | Float32Array, count: number, accepts: (id: string) => boolean): Promise<Neighbour[]>;
  similarity(one: string, other: string): number;
  /** For each text, its closest others that have at least this similarity. */
  neighbours(least: number): Map<string, Neighbour[]>;
}

export interface Embedder {
  /** Shown with every result. */
  name: string;
  /** One vector for each text, all of one length. */
  embed(texts: string[]): Promise<ArrayLike<number>[]>;
  /** The default of `minRelevance`. */
  floor?: number;
}

/** How many neighbours of a text consolidation looks at in one pass. */
export const NEIGHBOURS = 8;

export function closestFirst(one: Neighbour, other: Neighbour): number {
  return other.similarity - one.similarity || (one.id < other.id ? -1 : 1);
}
