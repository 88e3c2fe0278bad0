import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs";
import type { Recorded } from "../events.ts";
import { parseLine, readStart } from "../journal.ts";
import { Tally } from "../tally.ts";

/** A journal that may be growing. Each line is read once, and only its place is kept. */
export class RunIndex {
  readonly tally = new Tally();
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
    let rest = Buffer.alloc(0);
    for await (const chunk of createReadStream(this.#path, { start: this.#offset, highWaterMark: 1 << 20 })) {
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(0x0a); end >= 0; end = rest.indexOf(0x0a)) {
        const event = this.#offset > 0 && (parseLine(rest.toString("utf8", 0, end)) as Recorded | undefined);
        if (event) this.#add(event, end);
        this.#offset += end + 1;
        rest = rest.subarray(end + 1);
      }
    }
  }

  #add(event: Recorded, length: number): void {
    this.tally.add(event);
    const { episode, conversation } = event as { episode?: string; conversation?: string };
    const key = episode ?? conversation;
    if (event.type === "conversation.started" && !episode) this.conversations.add(event.conversation);
    if (key && !this.#places.get(key)?.push([this.#offset, length])) this.#places.set(key, [[this.#offset, length]]);
  }
}
