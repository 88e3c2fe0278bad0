import pLimit from "p-limit";
import { retryOf } from "../../audits/journal/run-state.ts";
import { drive } from "../run/drive.ts";
import { RunStopped } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { attemptMachine } from "./attempt-machine.ts";
import { AttemptWork } from "./attempt-work.ts";
import type { AttemptResult, AttemptSpec } from "./spec.ts";

/** The attempts of one run that are under way or waiting. Its disposal suspends those that are left. */
export class Attempts implements AsyncDisposable {
  readonly run: Run;
  readonly #works = new Map<string, AttemptWork>();

  constructor(run: Run) {
    this.run = run;
  }

  /** Returns the input of the attempt machine for this spec. */
  add(spec: AttemptSpec): AttemptWork {
    const retry = (): AttemptWork => {
      this.forget(spec.id);
      return this.add({ ...spec, id: retryOf(spec.id), retries: spec.id });
    };
    const work = new AttemptWork(this.run, spec, spec.retries ? undefined : retry);
    this.#works.set(spec.id, work);
    return work;
  }

  workOf(id: string): AttemptWork {
    return this.#works.get(id) as AttemptWork;
  }

  /** Lets go of an episode that has ended, and of its Actor's conversation. */
  forget(id: string): void {
    this.#works.delete(id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled(
      [...this.#works.values()].flatMap(({ episode }) => (episode.isOpen ? episode.suspend() : [])),
    );
  }
}

/** Makes one attempt. Every kind of run is built on this machine: here, or invoked by a machine of its own. */
export async function attempt(attempts: Attempts, spec: AttemptSpec): Promise<AttemptResult> {
  const result = await drive(attemptMachine, attempts.add(spec));
  if (result.status !== "waiting") attempts.forget(result.id);
  return result;
}

/** Makes attempts that do not learn, starting them in the order given. Rejects if the run stops before all have ended. */
export async function attemptAll(run: Run, specs: readonly AttemptSpec[]): Promise<AttemptResult[]> {
  await using attempts = new Attempts(run);
  const limit = pLimit(run.settings.concurrency);
  return requireEnded(await limit.map(specs, (spec) => attempt(attempts, spec)));
}

export function requireEnded<Result extends { status: string }>(results: Result[]): Result[] {
  if (results.some(({ status }) => status === "suspended")) throw new RunStopped("The run was stopped.");
  return results;
}
