import type { SavedCandidate } from "../audits/events.ts";
import { attachMemory, detachMemory } from "../memory-dir/attachment.ts";
import type { Checkpoint, Environment, Sandbox, View } from "../sandbox/contract.ts";
import { isListening, openView, startFresh, viewOn } from "../sandbox/lifecycle.ts";
import { fillVariables } from "../sandbox/variables.ts";
import type { TreeFile } from "../trees.ts";
import { type Run, release } from "./run.ts";

export function withNetwork({ settings }: Run, environment: Environment): Environment {
  return { ...environment, network: environment.network || settings.network };
}

/** For a sandbox alone. With its secrets, it must never be saved. */
export function environmentFor(run: Run, environment: Environment): Environment {
  return {
    ...withNetwork(run, environment),
    variables: { ...fillVariables(environment.variables, run.hostVariables), ...run.secretVariables },
  };
}

/** The state that an Actor works on and leaves behind: the owner of its sandbox and of its checkpoints. */
export class Candidate {
  /** Absent before the work, after `park`, and in a resumed episode until the Actor needs it again. */
  sandbox?: Sandbox;
  readonly #run: Run;
  readonly #environment: Environment;
  /** The last one that the journal knows. A resume goes on from it. */
  #saved?: { checkpoint: Checkpoint; isListening: boolean };
  /** The last one that was taken for the Actor's checks. */
  #draft?: Checkpoint;
  /** A fork that is being started ahead of `open`. Undefined if that failed, which `open` will find for itself. */
  #ahead?: Promise<Sandbox | undefined>;

  constructor(run: Run, environment: Environment) {
    this.#run = run;
    this.#environment = environmentFor(run, environment);
  }

  get hasNetwork(): boolean {
    return this.#environment.network || Boolean(this.#run.backend.capabilities.hasOpenNetwork);
  }

  get #canFork(): boolean {
    return this.#run.backend.capabilities.machines === undefined;
  }

  /** False if the checkpoint is gone. */
  async adopt({ checkpoint: id }: SavedCandidate): Promise<boolean> {
    const checkpoint = await this.#run.backend.adopt(id);
    this.#saved = checkpoint && { checkpoint, isListening: false };
    return Boolean(checkpoint);
  }

  /** Begins what `open` would wait for. */
  prepare(): void {
    if (this.#saved) this.#ahead ??= this.fork({ memory: true }).catch(() => undefined);
  }

  /** Starts the Actor's sandbox, from the saved state if there is one, with `notes` as its memory. */
  async open(notes: readonly TreeFile[]): Promise<Sandbox> {
    const ready = await this.#takeAhead();
    await this.park();
    this.sandbox =
      ready ?? (await (this.#saved ? this.fork({ memory: true }) : startFresh(this.#run.backend, this.#environment)));
    await attachMemory(this.sandbox, notes);
    return this.sandbox;
  }

  async viewForChecks(): Promise<Sandbox> {
    const sandbox = this.sandbox as Sandbox;
    await release(this.#run, this.#draft);
    this.#draft = await sandbox.checkpoint();
    return (await this.#view(this.#draft, await this.#hasService())).sandbox;
  }

  /** The older checkpoint is deleted only after `record` has journalled the new one. */
  async save(isDraftCurrent: boolean, record: (saved: SavedCandidate) => void): Promise<void> {
    const sandbox = this.sandbox as Sandbox;
    const hasService = await this.#hasService();
    if (!isDraftCurrent || !this.#draft) {
      await release(this.#run, this.#draft);
      this.#draft = await sandbox.checkpoint();
    }
    record({ checkpoint: this.#draft.id, isListening: hasService });
    const older = this.#saved;
    this.#saved = { checkpoint: this.#draft, isListening: hasService };
    this.#draft = undefined;
    await release(this.#run, older?.checkpoint);
  }

  view(): Promise<{ view: View; sandbox: Sandbox }> {
    return this.#view(this.#saved?.checkpoint as Checkpoint, this.#saved?.isListening ?? false);
  }

  /** A fresh fork or, since a fork would lack a service that was left listening, the sandbox itself. */
  async forGrader(network: boolean): Promise<{ sandbox: Sandbox; inPlace: boolean }> {
    if (!this.#saved?.isListening || !this.sandbox) {
      await this.park();
      return { sandbox: await this.fork({ memory: false, network }), inPlace: false };
    }
    if (network && !this.hasNetwork)
      throw new Error(
        "The grader needs the network, and the service that it has to reach runs without one. Pass --network.",
      );
    await detachMemory(this.sandbox);
    return { sandbox: this.sandbox, inPlace: true };
  }

  fork({ memory, network = this.#environment.network }: { memory: boolean; network?: boolean }): Promise<Sandbox> {
    return this.#run.backend.start({ environment: this.#environment, from: this.#saved?.checkpoint, memory, network });
  }

  /** Frees all but the saved checkpoint. */
  async park(): Promise<void> {
    const resources = [this.sandbox, this.#draft];
    this.sandbox = undefined;
    this.#draft = undefined;
    for (const resource of [await this.#takeAhead(), ...resources]) await release(this.#run, resource);
  }

  async discard(): Promise<void> {
    await this.park();
    await release(this.#run, this.#saved?.checkpoint);
  }

  #takeAhead(): Promise<Sandbox | undefined> | undefined {
    const ahead = this.#ahead;
    this.#ahead = undefined;
    return ahead;
  }

  /** A whole machine always has some. */
  async #hasService(): Promise<boolean> {
    return !this.#canFork || isListening(this.sandbox as Sandbox);
  }

  async #view(checkpoint: Checkpoint, hasService: boolean): Promise<{ view: View; sandbox: Sandbox }> {
    const { backend, settings } = this.#run;
    const view = viewOn(backend.capabilities, settings.verifierView, settings.network || hasService) ?? "rollback";
    return {
      view,
      sandbox: await openView(backend, { environment: this.#environment, sandbox: this.sandbox, checkpoint }, view),
    };
  }
}
