import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../primitives/files.ts";

const CACHE_FORMAT = 1;
const KEY_BYTES = 8;
/** Servers give slightly different vectors for one text. Another model gives a quite different one. */
const SAME_EMBEDDER = 0.999;

/** In two sums, so that the processor need not wait for each addition. */
export function dot(one: Float32Array, other: Float32Array): number {
  let [even, odd, at] = [0, 0, 0];
  for (; at + 1 < one.length; at += 2) {
    even += (one[at] as number) * (other[at] as number);
    odd += (one[at + 1] as number) * (other[at + 1] as number);
  }
  return even + odd + (one[at] ?? 0) * (other[at] ?? 0);
}

const bytesOf = (vector: Float32Array): Buffer => Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength);

/** One embedder's vectors and their graph on disk. Several processes may share it, and anyone may delete it. */
export class VectorCache {
  readonly graph: string;
  readonly #log: string;
  readonly #probe: Float32Array;

  /** An embedder is known by its name and by its vector for a fixed text, since a name can stay while the model changes. */
  constructor(root: string, name: string, probe: Float32Array) {
    const prefix = `v${CACHE_FORMAT}-${sha256(name).slice(0, 12)}-`;
    const known = (existsSync(root) ? readdirSync(root) : []).find((folder) => {
      const path = join(root, folder, "probe");
      if (!folder.startsWith(prefix) || statSync(path, { throwIfNoEntry: false })?.size !== probe.byteLength)
        return false;
      return dot(probe, new Float32Array(Uint8Array.from(readFileSync(path)).buffer)) >= SAME_EMBEDDER;
    });
    const folder = join(root, known ?? prefix + sha256(bytesOf(probe)).slice(0, 12));
    this.graph = join(folder, "graph");
    this.#log = join(folder, "vectors");
    this.#probe = probe;
  }

  read(): Map<bigint, Float32Array> {
    const vectors = new Map<bigint, Float32Array>();
    if (!existsSync(this.#log)) return vectors;
    const read = readFileSync(this.#log);
    const bytes = read.byteOffset % 4 === 0 ? read : Buffer.from(Uint8Array.from(read).buffer);
    const { byteLength, length } = this.#probe;
    const size = byteLength + KEY_BYTES;
    for (let at = 0; at + size <= bytes.length; at += size)
      vectors.set(
        bytes.readBigUInt64LE(at + byteLength),
        new Float32Array(bytes.buffer, bytes.byteOffset + at, length),
      );
    // Later records would be out of step after a torn one.
    if (bytes.length % size !== 0) this.#write(() => truncateSync(this.#log, bytes.length - (bytes.length % size)));
    return vectors;
  }

  /** A record ends in its key, so that a torn one is never taken for whole. */
  append(vectors: ReadonlyMap<bigint, Float32Array>): void {
    const records = [...vectors].flatMap(([key, vector]) => [
      bytesOf(vector),
      Buffer.from(BigUint64Array.of(key).buffer),
    ]);
    this.#write(() => appendFileSync(this.#log, Buffer.concat(records)));
  }

  saveGraph(save: (path: string) => void): void {
    const draft = `${this.graph}.${randomUUID()}`;
    this.#write(() => {
      try {
        save(draft);
        renameSync(draft, this.graph);
      } finally {
        rmSync(draft, { force: true });
      }
    });
  }

  #write(work: () => void): void {
    try {
      const probe = join(dirname(this.graph), "probe");
      mkdirSync(dirname(probe), { recursive: true });
      if (statSync(probe, { throwIfNoEntry: false })?.size !== this.#probe.byteLength)
        writeFileSync(probe, bytesOf(this.#probe));
      work();
    } catch {
      // On a read-only or full disk the bank works without its cache.
    }
  }
}
