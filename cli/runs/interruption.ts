export const INTERRUPTED = 130;

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Once it listens, a first Ctrl-C aborts its signal, so that the work ends in good order. A second ends the process at once. */
export class Interruption implements Disposable {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #interrupt = (): void => (this.signal.aborted ? process.exit(INTERRUPTED) : this.#controller.abort());

  listen(): this {
    for (const signal of SIGNALS) process.on(signal, this.#interrupt);
    return this;
  }

  [Symbol.dispose](): void {
    for (const signal of SIGNALS) process.off(signal, this.#interrupt);
  }
}
