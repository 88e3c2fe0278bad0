import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import split from "split2";
import { messageOf, UserError } from "../primitives/errors.ts";
import { packagePath } from "../primitives/installation.ts";
import { oneLine } from "../primitives/text.ts";
import { type HarnessCall, SandboxError } from "./contract.ts";

const MAX_OUTPUT_LENGTH = 1 << 16;

export interface PythonOptions {
  /** The interpreter that has the benchmark's package. */
  python?: string;
  /** All the variables that it gets. */
  variables?: Readonly<Record<string, string | undefined>>;
}

/**
 * A benchmark's own Python on the host, behind one of the scripts in `python/`. It is asked one thing at a time, and
 * cleans up when its input ends, so also after the host was killed. While idle, it does not keep the host alive.
 */
export class Harness implements Disposable {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #replies: AsyncIterator<string>;
  readonly #ended: Promise<unknown>;
  readonly #oneAtATime = pLimit(1);
  readonly #python: string;
  #complaint = "";

  constructor(script: string, folder: string, { python = "python3", variables = {} }: PythonOptions) {
    this.#python = python;
    this.#child = spawn(python, ["-B", packagePath("python", `${script}.py`)], {
      cwd: folder,
      env: variables,
      detached: true,
    });
    this.#replies = this.#child.stdout.pipe(split())[Symbol.asyncIterator]();
    this.#ended = once(this.#child, "close").catch((error: unknown) => {
      this.#complaint = messageOf(error);
    });
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.on("data", (chunk) => {
      this.#complaint = `${this.#complaint}${chunk}`.slice(-MAX_OUTPUT_LENGTH);
    });
    this.#hold(false);
  }

  get isAlive(): boolean {
    return this.#child.stdin.writable && this.#child.exitCode === null;
  }

  /** Rejects with `UserError` if the harness cannot start, and with `SandboxError` if the request fails. */
  ask<Result>(request: string, parameters: object = {}, { signal, onOutput }: HarnessCall = {}): Promise<Result> {
    return this.#oneAtATime(async () => {
      signal?.throwIfAborted();
      const stop = (): void => void this.#child.kill();
      signal?.addEventListener("abort", stop);
      this.#hold(true);
      if (onOutput) this.#complaint = "";
      try {
        this.#child.stdin.write(`${JSON.stringify({ request, parameters })}\n`);
        const line = await Promise.race([this.#replies.next(), this.#ended.then(() => undefined)]);
        signal?.throwIfAborted();
        // What it printed comes over another pipe, which is read in this same turn of the event loop.
        await setImmediate();
        onOutput?.(this.#complaint);
        if (!line || line.done) throw await this.#failure();
        const { result, error } = JSON.parse(line.value);
        if (error) throw new SandboxError(`The harness failed on ${request}: ${error}`);
        return result;
      } finally {
        signal?.removeEventListener("abort", stop);
        this.#hold(false);
      }
    });
  }

  [Symbol.dispose](): void {
    this.#child.stdin.end();
  }

  async #failure(): Promise<Error> {
    await this.#ended;
    const reason = oneLine(this.#complaint.trim().split("\n").at(-1) ?? "", 300);
    if (!/ENOENT|EACCES|ModuleNotFoundError|ImportError|SyntaxError/.test(reason))
      return new SandboxError(`The harness ended: ${reason}`);
    return new UserError(`${this.#python} cannot run the benchmark's harness (${reason}).`, {
      fix: "Install the benchmark's package as docs/public-benchmarks.md says, and name that Python with --python.",
    });
  }

  #hold(isHeld: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) handle[isHeld ? "ref" : "unref"]?.();
  }
}
