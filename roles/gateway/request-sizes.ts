import { sumBy } from "es-toolkit/math";
import type { Reply } from "../../adapters/models/model.ts";
import { BYTES_PER_TOKEN, type ModelCall } from "../loop/model-call.ts";

/** For what a provider wraps around a request, and the most that an image counts, however small its file. */
const FRAMING_TOKENS = 2000;
const IMAGE_TOKENS = 5000;
const IMAGE = /"type":"(input_)?image/g;

/**
 * Bounds the input tokens of one thread's requests. A token has at least one byte, and the parts that were in the last
 * request have no more tokens than the server counted for that.
 */
export class RequestSizes {
  #measured = { tokens: 0, parts: [] as string[] };
  #parts: string[] = [];

  bound(body: object): ModelCall["inputTokens"] {
    this.#parts = Object.values(body).flatMap((field) => [field ?? []].flat().map((part) => JSON.stringify(part)));
    const known = new Set(this.#measured.parts);
    const added = this.#parts.filter((part) => !known.delete(part));
    const most = sumBy(added, (part) => Buffer.byteLength(part) + IMAGE_TOKENS * (part.match(IMAGE)?.length ?? 0));
    return { atMost: this.#measured.tokens + most + FRAMING_TOKENS, likely: this.#likely() };
  }

  /** Takes the server's count for the request that was last bounded. One that leaves out its cache says nothing of the size. */
  measure({ usage }: Reply): void {
    if (usage && usage.inputTokens > this.#likely() / 2)
      this.#measured = { tokens: usage.inputTokens, parts: this.#parts };
  }

  #likely(): number {
    return Math.ceil(sumBy(this.#parts, (part) => Buffer.byteLength(part)) / BYTES_PER_TOKEN);
  }
}
