import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs";
import { pipeline } from "node:stream";
import split from "split2";
import { parseJson } from "../../primitives/json.ts";
import type { Recorded } from "../journal/events.ts";
import { readStart } from "../journal/journal.ts";
import { RunState } from "../journal/run-state.ts";

/** A journal that may be growing. Each line is read once, and only its place is kept. */
export class RunIndex {
  readonly state = new RunState();
  /** The Curriculum's conversations, which belong to no episode. */
  readonly conversations = new Set<string>();
  readonly #path: string;
  readonly #places = new Map<string, [offset: number, length: number][]>();
  #offset = 0;
  #reading: Promise<void> = Promise.resolve();

  constructor(path: string) {
    this.#path = path;
  }

  async catchUp(): Promise<this> {
    this.#reading = this.#reading.catch(() => {}).then(() => this.#readOn());
    await this.#reading;
    return this;
  }

  /** Those of an episode, or of a conversation that belongs to none. */
  eventsOf(key: string): Recorded[] {
    const file = openSync(this.#path, "r");
    try {
      return (this.#places.get(key) ?? []).map(([offset, length]) => {
        const line = Buffer.alloc(length);
        readSync(file, line, 0, length, offset);
        return JSON.parse(line.toString());
      });
    } finally {
      closeSync(file);
    }
  }

  async #readOn(): Promise<void> {
    if (statSync(this.#path).size === this.#offset) return;
    // This refuses a journal of a newer format.
    if (this.#offset === 0) await readStart(this.#path);
    const { size } = statSync(this.#path);
    const file = createReadStream(this.#path, { start: this.#offset, end: size - 1, encoding: "latin1" });
    // Latin-1 keeps a line's length in bytes. The last line may still be being written, and is left for the next time.
    for await (const line of pipeline(file, split("\n"), () => {}) as AsyncIterable<string>) {
      if (this.#offset + line.length >= size) break;
      const event = this.#offset > 0 && (parseJson(Buffer.from(line, "latin1").toString()) as Recorded | undefined);
      if (event) this.#add(event, line.length);
      this.#offset += line.length + 1;
    }
  }

  #add(event: Recorded, length: number): void {
    this.state.add(event);
    const { episode, conversation } = event as { episode?: string; conversation?: string };
    const key = episode ?? conversation;
    if (event.type === "conversation.started" && !episode) this.conversations.add(event.conversation);
    if (key && !this.#places.get(key)?.push([this.#offset, length])) this.#places.set(key, [[this.#offset, length]]);
  }
}
