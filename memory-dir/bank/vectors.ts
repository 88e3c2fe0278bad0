import { existsSync } from "node:fs";
import { Index, MetricKind, ScalarKind } from "usearch";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { count } from "../../primitives/text.ts";
import { closestFirst, type Embedder, NEIGHBOURS, type Neighbour, type Ranker } from "./ranker.ts";
import { dot, VectorCache } from "./vector-cache.ts";

const PROBE = "Sort the rows of the report by date, and check the totals.";
const BATCH = 64;
const DEFAULT_FLOOR = 0.3;
/** The graph is saved once this share of it is new. Until then each process adds those from the cached vectors. */
const UNSAVED_SHARE = 0.02;

function keyOf(text: string): bigint {
  // The library keeps the greatest key for itself.
  return BigInt(`0x${sha256(text).slice(0, 15)}`);
}

function unit(values: ArrayLike<number>, dimensions: number, what: string): Float32Array {
  const vector = new Float32Array(values ?? []);
  const norm = Math.sqrt(dot(vector, vector));
  if (vector.length !== dimensions || !(norm > 0 && Number.isFinite(norm))) {
    const fault =
      vector.length === dimensions
        ? "is all zero, or holds what is no number"
        : `has ${count(vector.length, "dimension")}, and the bank has ${dimensions}`;
    throw new UserError(`${what} ${fault}.`, {
      fix: "Use one embedder for all vectors, and leave out vectorDimension or set it to match.",
    });
  }
  for (let at = 0; at < dimensions; at++) vector[at] = (vector[at] as number) / norm;
  return vector;
}

/**
 * Ranks by an embedder's vectors. USearch's graph, on bytes, finds the candidates, and the whole vectors score them.
 * Both are keyed by a text's hash and only grow, so that every commit and branch shares one cache.
 */
export class VectorRanker implements Ranker {
  readonly name: string;
  readonly floor: number;
  readonly #embedder: Embedder;
  readonly #dimensions: number;
  readonly #cache?: VectorCache;
  readonly #vectors: Map<bigint, Float32Array>;
  readonly #keys = new Map<string, bigint>();
  readonly #ids = new Map<bigint, Set<string>>();
  #graph: Index;
  #unsaved = 0;

  private constructor(embedder: Embedder, probe: Float32Array, folder?: string) {
    this.name = embedder.name;
    this.floor = embedder.floor ?? DEFAULT_FLOOR;
    this.#embedder = embedder;
    this.#dimensions = probe.length;
    this.#cache = folder ? new VectorCache(folder, embedder.name, probe) : undefined;
    this.#vectors = this.#cache?.read() ?? new Map();
    this.#graph = this.#emptyGraph();
    try {
      if (this.#cache && existsSync(this.#cache.graph)) this.#graph.load(this.#cache.graph);
    } catch {
      this.#graph = this.#emptyGraph();
    }
  }

  /** Without a folder nothing is cached. */
  static async open(embedder: Embedder, folder?: string, dimensions?: number): Promise<VectorRanker> {
    const [probe = []] = await embedder.embed([PROBE]);
    return new VectorRanker(embedder, unit(probe, dimensions ?? probe.length, `A vector of ${embedder.name}`), folder);
  }

  async update(texts: ReadonlyMap<string, string | null>): Promise<void> {
    const entries = [...texts].map(([id, text]) => ({ id, text, key: text === null ? null : keyOf(text) }));
    const wanted = new Map(entries.flatMap(({ key, text }) => (key === null ? [] : [[key, text as string] as const])));
    const missing = [...wanted].filter(([key]) => !this.#vectors.has(key));
    for (let at = 0; at < missing.length; at += BATCH) {
      const batch = missing.slice(at, at + BATCH);
      const vectors = await this.#embed(batch.map(([, text]) => text));
      const made = new Map(batch.map(([key], index) => [key, vectors[index] as Float32Array]));
      for (const [key, vector] of made) this.#vectors.set(key, vector);
      this.#cache?.append(made);
    }
    this.#link([...wanted.keys()].filter((key) => !this.#graph.contains(key)));
    for (const { id, key } of entries) {
      this.#ids.get(this.#keys.get(id) ?? -1n)?.delete(id);
      this.#keys.delete(id);
      if (key === null) continue;
      this.#keys.set(id, key);
      this.#ids.set(key, (this.#ids.get(key) ?? new Set<string>()).add(id));
    }
  }

  async near(query: string | Float32Array, count: number, accepts: (id: string) => boolean): Promise<Neighbour[]> {
    const [vector] =
      typeof query === "string" ? await this.#embed([query]) : [unit(query, this.#dimensions, "The query")];
    return this.#near(vector as Float32Array, count, accepts);
  }

  similarity(one: string, other: string): number {
    return Math.min(1, dot(this.#vectorOf(one), this.#vectorOf(other)));
  }

  neighbours(least: number): Map<string, Neighbour[]> {
    return new Map(
      [...this.#keys.keys()].map((own) => {
        const found = this.#near(this.#vectorOf(own), NEIGHBOURS, (id) => id !== own);
        return [own, found.filter(({ similarity }) => similarity >= least)];
      }),
    );
  }

  /** The graph also holds texts of other commits, so it is asked for more until enough are left. */
  #near(vector: Float32Array, count: number, accepts: (id: string) => boolean): Neighbour[] {
    const size = this.#graph.size();
    for (let asked = count + 1; size > 0; asked *= 4) {
      const keys = [...this.#graph.search(vector, Math.min(asked, size), 1).keys];
      const ids = keys.flatMap((key) => [...(this.#ids.get(key) ?? [])].filter(accepts).slice(0, count));
      if (ids.length < count && asked < size) continue;
      return ids
        .map((id) => ({ id, similarity: Math.min(1, dot(vector, this.#vectorOf(id))) }))
        .sort(closestFirst)
        .slice(0, count);
    }
    return [];
  }

  #link(keys: readonly bigint[]): void {
    if (keys.length === 0) return;
    const rows = new Float32Array(keys.length * this.#dimensions);
    for (const [row, key] of keys.entries()) rows.set(this.#vectors.get(key) as Float32Array, row * this.#dimensions);
    this.#graph.add(BigUint64Array.from(keys), rows, 0);
    this.#unsaved += keys.length;
    if (this.#unsaved < UNSAVED_SHARE * this.#graph.size()) return;
    this.#cache?.saveGraph((path) => this.#graph.save(path));
    this.#unsaved = 0;
  }

  async #embed(texts: string[]): Promise<Float32Array[]> {
    const vectors = await this.#embedder.embed(texts);
    if (vectors?.length !== texts.length) {
      throw new UserError(
        `${this.name} gave ${count(vectors?.length ?? 0, "vector")} for ${count(texts.length, "text")}.`,
        {
          fix: "An embedder takes a list of texts, and resolves to one vector for each.",
        },
      );
    }
    return vectors.map((vector) => unit(vector, this.#dimensions, `A vector of ${this.name}`));
  }

  #vectorOf(id: string): Float32Array {
    return this.#vectors.get(this.#keys.get(id) as bigint) as Float32Array;
  }

  #emptyGraph(): Index {
    const search = { connectivity: 16, expansion_add: 128, expansion_search: 128, multi: false };
    return new Index({ dimensions: this.#dimensions, metric: MetricKind.Cos, quantization: ScalarKind.I8, ...search });
  }
}
