import { createInterface, type Interface } from "node:readline";

/** Asks a person yes or no, on standard error. Answers may be piped in too, one to a line. */
export class Prompter implements Disposable {
  #terminal?: Interface;
  #lines?: AsyncIterator<string>;

  /** Undefined if the input has ended. */
  async confirm(question: string): Promise<boolean | undefined> {
    process.stderr.write(`${question} [y/N] `);
    this.#terminal ??= createInterface({ input: process.stdin, terminal: false });
    this.#lines ??= this.#terminal[Symbol.asyncIterator]();
    const { done, value } = await this.#lines.next();
    if (done || !process.stdin.isTTY) process.stderr.write("\n");
    return done ? undefined : /^y(es)?$/i.test(value.trim());
  }

  [Symbol.dispose](): void {
    this.#terminal?.close();
  }
}
