import { SandboxError } from "./contract.ts";

/** Reads an untrusted byte stream up to markers, and never holds more than it was told to expect. */
export class Reader {
  readonly #chunks: AsyncIterator<Buffer>;
  #pending: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Resolves to the bytes before the next `marker`, and consumes the marker. */
  async until(marker: string, maxBytes: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    let held = 0;
    for (;;) {
      const at = this.#pending.indexOf(marker);
      const settled = at >= 0 ? at : Math.max(0, this.#pending.length - marker.length);
      parts.push(this.#pending.subarray(0, settled));
      held += settled;
      if (held > maxBytes) throw new SandboxError("it sent more than was asked for");
      this.#pending = this.#pending.subarray(at >= 0 ? at + marker.length : settled);
      if (at >= 0) return Buffer.concat(parts);

      const next = await this.#chunks.next();
      if (next.done) throw new SandboxError("its channel closed");
      this.#pending = Buffer.concat([this.#pending, next.value]);
    }
  }
}
