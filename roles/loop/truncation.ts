import type { Message } from "../../adapters/models/model.ts";

/** Servers that cut a request short leave about a full window of it, and no window is smaller than this. */
const SMALLEST_WINDOW_TOKENS = 1900;
/** A tokenizer may join a few words, such as the parts of "don't". */
const LEAST_TOKENS_PER_WORD = 0.9;
const USUAL_BYTES_PER_TOKEN = 4;
/** Output of this many words has to raise the count of tokens, whatever template the server puts round it. */
const NOTICEABLE_WORDS = 200;

function countWords(text: string): number {
  return text.match(/[\p{L}\p{N}]+/gu)?.length ?? 0;
}

/** Notices a server that drops a part of the conversation without an error, as Ollama does, by the tokens that it reports. */
export class TruncationWatch {
  #words = 0;
  #bytes = 0;
  #lastTokens = 0;
  /** The words of tool results since the last call. After a user's message a server may rightly drop old thinking. */
  #resultWords = 0;
  #hasUserSpoken = false;

  constructor(preamble: string) {
    this.add({ role: "user", text: preamble });
  }

  add(message: Message): void {
    const words = countWords(message.text);
    this.#words += words;
    this.#bytes += Buffer.byteLength(message.text);
    if (message.role === "tool") this.#resultWords += words;
    if (message.role === "user") this.#hasUserSpoken = true;
  }

  /** Whether the request so far cannot have had as few tokens as the server reports for it. */
  isCutShort(inputTokens: number): boolean {
    const isBelowWords = inputTokens < this.#words * LEAST_TOKENS_PER_WORD;
    const hasStalled = !this.#hasUserSpoken && this.#resultWords >= NOTICEABLE_WORDS && inputTokens <= this.#lastTokens;
    this.#lastTokens = inputTokens;
    this.#resultWords = 0;
    this.#hasUserSpoken = false;
    const isLow = inputTokens >= SMALLEST_WINDOW_TOKENS && inputTokens < this.#bytes / USUAL_BYTES_PER_TOKEN;
    return isLow && (isBelowWords || hasStalled);
  }
}
