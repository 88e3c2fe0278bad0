import { statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { ModelError } from "../../adapters/models/model.ts";
import { type FaultKind, isInfrastructure } from "../../audits/journal/events.ts";
import { messageOf } from "../../primitives/errors.ts";
import { BudgetSpent, RoleError } from "../../roles/context.ts";
import { type Backend, SandboxError } from "../../sandbox/contract.ts";

const MIN_FREE_BYTES = 1 << 20;
const DISK_FULL = /ENOSPC|EDQUOT|no space left/i;

/** Why some work ended without its result. `stopped` is the run's own stopping, and `bug` a mistake in this program. */
export interface Fault {
  kind: FaultKind | "stopped" | "bug";
  message: string;
  cause?: unknown;
}

/** A grader gave no reward, and the Actor's work may be the cause. */
export class GraderError extends Error {
  override readonly name = "GraderError";
}

/** Work was cut short or never begun, since the run is stopping. A resume takes it up. */
export class RunStopped extends Error {
  override readonly name = "RunStopped";
}

export function isBug(error: unknown): boolean {
  return error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
}

/** With `hasCandidate` the Actor has had its sandbox, so a failure there may be of its making. */
export function faultOf(cause: unknown, { hasCandidate = false } = {}): Fault {
  const fault = (kind: Fault["kind"]): Fault => ({ kind, message: messageOf(cause), cause });
  if (cause instanceof RunStopped || cause instanceof BudgetSpent) return fault("stopped");
  if (cause instanceof ModelError) return fault("model");
  if (cause instanceof RoleError) return fault("role");
  if (cause instanceof GraderError) return fault("grader");
  if (cause instanceof SandboxError) return fault(hasCandidate && cause.origin !== "outside" ? "candidate" : "sandbox");
  return fault(isBug(cause) ? "bug" : "host");
}

/**
 * The fault that decides what follows, or else the first. A bug or a stop concerns the whole run, and a fault that the
 * Actor may have caused rules out the retry that one of the infrastructure would allow.
 */
export function worseFault(first: Fault | undefined, later: Fault): Fault {
  const weight = ({ kind }: Fault): number =>
    kind === "bug" ? 3 : kind === "stopped" ? 2 : Number(!isInfrastructure(kind));
  return !first || weight(later) > weight(first) ? later : first;
}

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
      if (blocks > 0 && bavail * bsize < MIN_FREE_BYTES)
        this.stopRun(new Error(`The disk that holds ${folder} is full.`));
    }
  }

  /** For an error that every episode would meet. */
  stopRun(error: unknown): never {
    this.#stop.abort(error);
    throw error;
  }

  /** Stops the run if the fault is a bug, or comes of a full disk or of a back end that is down. */
  async examine({ kind, message, cause }: Fault): Promise<void> {
    if (this.#stop.signal.aborted || kind === "stopped") return;
    try {
      if (kind === "bug") throw cause;
      this.requireDiskSpace();
      // The engine, git and cp tell of a full disk only in words. A model's or a grader's words could be anything.
      const isOwnHost = kind === "host" || kind === "sandbox" || kind === "candidate";
      if (isOwnHost && DISK_FULL.test(message)) throw new Error(`A disk is full: ${message}`);
      await this.#backend.check();
    } catch (error) {
      this.#stop.abort(error);
    }
  }
}
