import { statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { messageOf } from "../errors.ts";
import type { Backend } from "../sandbox/contract.ts";

const MIN_FREE_BYTES = 1 << 20;

/** Tells a fault that would hit every episode from one episode's own, and stops the run for it. */
export class Health {
  readonly #backend: Backend;
  readonly #folders: string[];
  readonly #stop: AbortController;

  constructor(backend: Backend, stateFolder: string, stop: AbortController) {
    this.#backend = backend;
    this.#folders = backend.capabilities.images ? [stateFolder] : [stateFolder, tmpdir()];
    this.#stop = stop;
  }

  /** On a full disk a role's programs fail through no fault of its own, so no result may be kept. */
  requireDiskSpace(): void {
    for (const folder of this.#folders) {
      const { bavail, bsize, blocks } = statfsSync(folder);
      if (blocks === 0 || bavail * bsize >= MIN_FREE_BYTES) continue;
      const error = new Error(`The disk that holds ${folder} is full.`);
      this.#stop.abort(error);
      throw error;
    }
  }

  /** For a fault that every episode would meet. */
  fail(error: unknown): never {
    this.#stop.abort(error);
    throw error;
  }

  async examine(error: string): Promise<void> {
    if (this.#stop.signal.aborted) return;
    try {
      this.requireDiskSpace();
      // A grader's output is quoted in its error, and may say anything.
      if (/ENOSPC|EDQUOT|no space left/i.test(error) && !error.startsWith("The grader"))
        throw new Error(`A disk is full: ${error}`);
      await this.#backend.check();
    } catch (fault) {
      this.#stop.abort(new Error(messageOf(fault)));
    }
  }
}
