import { wantsNetwork } from "../../adapters/tasks/task.ts";
import type { SavedCandidate } from "../../audits/journal/events.ts";
import { attachMemory } from "../../memory-dir/attachment.ts";
import type { TreeFile } from "../../primitives/files.ts";
import type { Launch, ProgramFiles } from "../../sandbox/contract.ts";
import {
  type Checkpoint,
  type Environment,
  type Sandbox,
  SandboxError,
  SCRATCH,
  type View,
} from "../../sandbox/contract.ts";
import { openView, startFresh, viewOn } from "../../sandbox/lifecycle.ts";
import { type LiveState, observeLiveState } from "../../sandbox/live-state.ts";
import { shell } from "../../sandbox/transfer.ts";
import { fillVariables } from "../../sandbox/variables.ts";
import { type Run, release } from "../run/run.ts";
import type { AttemptSpec } from "./spec.ts";

export function withNetwork({ settings }: Pick<Run, "settings">, environment: Environment): Environment {
  return { ...environment, network: environment.network || settings.network };
}

/** The environment as a sandbox gets it. It holds the secrets' values, so it must never be saved. */
export function environmentFor(
  run: Pick<Run, "settings" | "hostVariables" | "secretVariables">,
  environment: Environment,
): Environment {
  return {
    ...withNetwork(run, environment),
    variables: { ...fillVariables(environment.variables, run.hostVariables), ...run.secretVariables },
  };
}

/** The state that an Actor works on and leaves behind: the owner of its sandbox and of its checkpoints. */
export class Candidate {
  /** Absent before the work, after `releaseSandbox`, and in a resumed episode until the Actor needs it again. */
  sandbox?: Sandbox;
  /** The processes and unsaved files that the sandbox had at its last checkpoint, which omits them. */
  live: Partial<LiveState> = {};
  /** A grader has been in the sandbox, so no role may run a program there again. */
  isSealed = false;
  readonly #run: Run;
  readonly #environment: Environment;
  readonly #launch: Pick<Launch, "expectsGraderNetwork">;
  /** The last checkpoint that the journal knows. A resume goes on from it. */
  #saved?: Checkpoint;
  #wasSaved = false;
  /** The last checkpoint that was taken for the Actor's checks. */
  #draft?: Checkpoint;
  /** Resolves to undefined if it failed to start. `open` then starts another, and reports the fault. */
  #prefetchedFork?: Promise<Sandbox | undefined>;

  constructor(run: Run, { task, rules }: AttemptSpec) {
    this.#run = run;
    this.#environment = environmentFor(run, task.environment);
    this.#launch = {
      expectsGraderNetwork: rules.isGraded && (wantsNetwork(run.settings, task) || Boolean(task.grader?.environment)),
    };
  }

  get hasNetwork(): boolean {
    return this.#environment.network || Boolean(this.#run.backend.capabilities.hasOpenNetwork);
  }

  get hasLiveState(): boolean {
    const { hasProcesses, isListening, hasUnsavedFiles } = this.live;
    return Boolean(hasProcesses || isListening || hasUnsavedFiles);
  }

  /** False if the checkpoint is gone. */
  async adopt({ checkpoint, ...live }: SavedCandidate): Promise<boolean> {
    this.live = live;
    this.#wasSaved = true;
    this.#saved = await this.#run.backend.adopt(checkpoint);
    return Boolean(this.#saved);
  }

  /** Begins to start the fork in which the Actor will learn, so that `open` need not wait for it. */
  prefetchFork(): void {
    if (this.#run.backend.capabilities.canFork)
      this.#prefetchedFork ??= this.fork({ memory: true }).catch(() => undefined);
  }

  /**
   * Starts the Actor's sandbox, from the saved state if there is one, with `notes` as its memory. With `boot`, a fork
   * starts the image's own services again. `program` is that of an outside agent.
   */
  async open(
    notes: readonly TreeFile[],
    { boot = false, program }: { boot?: boolean; program?: ProgramFiles } = {},
  ): Promise<Sandbox> {
    const prefetched = await this.#takePrefetchedFork();
    await this.releaseSandbox();
    this.sandbox =
      prefetched ??
      (await (this.#wasSaved
        ? this.fork({ memory: true, boot, program })
        : startFresh(this.#run.backend, this.#environment, { ...this.#launch, program })));
    await attachMemory(this.sandbox, notes);
    return this.sandbox;
  }

  async viewForChecks(): Promise<Sandbox> {
    const sandbox = this.sandbox as Sandbox;
    await release(this.#run, this.#draft);
    this.#draft = await sandbox.checkpoint();
    return (await this.#view(this.#draft, await this.#observe(), this.#run.settings.verifierView)).sandbox;
  }

  /** The older checkpoint is deleted only after `record` has journalled the new one. */
  async save(isDraftCurrent: boolean, record: (saved: SavedCandidate) => void): Promise<void> {
    const live = await this.#observe();
    if (!isDraftCurrent || !this.#draft) {
      await release(this.#run, this.#draft);
      this.#draft = await (this.sandbox as Sandbox).checkpoint();
    }
    record({ checkpoint: this.#draft.id, ...live });
    const older = this.#saved;
    this.live = live;
    this.#wasSaved = true;
    this.#saved = this.#draft;
    this.#draft = undefined;
    await release(this.#run, older);
  }

  /** `asked` is the kind of view, if not the best that there is. */
  async view(asked?: View): Promise<{ view: View; sandbox: Sandbox }> {
    if (this.live.isListening && !this.sandbox)
      throw new SandboxError("The service that the Actor left has ended, so the Verifier cannot examine it.");
    return this.#view(this.#checkpoint(), this.live, asked);
  }

  async fork(launch: Pick<Launch, "memory" | "boot" | "program"> & { network?: boolean }): Promise<Sandbox> {
    const environment = this.#environment;
    return this.#run.backend.start({
      environment,
      from: this.#checkpoint(),
      network: environment.network,
      ...this.#launch,
      ...launch,
    });
  }

  /**
   * After a grader has been in the sandbox. It stays only for its processes, which the Verifier may need to reach. One of
   * them could serve the grader's files, so those are deleted, and a sandbox where that fails goes too.
   */
  async seal(): Promise<void> {
    this.isSealed = Boolean(this.sandbox);
    const isClean = this.sandbox && this.live.hasProcesses && (await wipeGrader(this.sandbox).catch(() => false));
    if (!isClean) await this.releaseSandbox();
  }

  /** Frees all but the saved checkpoint. */
  async releaseSandbox(): Promise<void> {
    const resources = [await this.#takePrefetchedFork(), this.sandbox, this.#draft];
    this.sandbox = undefined;
    this.#draft = undefined;
    this.isSealed = false;
    for (const resource of resources) await release(this.#run, resource);
  }

  async discard(): Promise<void> {
    await this.releaseSandbox();
    await release(this.#run, this.#saved);
  }

  /** Drops a checkpoint from before a resume, for an attempt that starts again. */
  async resetForRestart(): Promise<void> {
    await this.discard();
    this.#saved = undefined;
    this.#wasSaved = false;
    this.live = {};
  }

  #takePrefetchedFork(): Promise<Sandbox | undefined> | undefined {
    const fork = this.#prefetchedFork;
    this.#prefetchedFork = undefined;
    return fork;
  }

  #checkpoint(): Checkpoint {
    if (this.#saved) return this.#saved;
    throw new SandboxError("The candidate's checkpoint is gone.");
  }

  /** A back end that cannot fork runs whole machines, so assume that the candidate has processes and a listening service. */
  async #observe(): Promise<Partial<LiveState>> {
    return this.#run.backend.capabilities.canFork
      ? observeLiveState(this.sandbox as Sandbox)
      : { hasProcesses: true, isListening: true };
  }

  async #view(
    checkpoint: Checkpoint,
    { isListening }: Partial<LiveState>,
    asked?: View,
  ): Promise<{ view: View; sandbox: Sandbox }> {
    const { backend, settings } = this.#run;
    const view = viewOn(backend.capabilities, asked, settings.network || isListening) ?? "rollback";
    return {
      view,
      sandbox: await openView(backend, { environment: this.#environment, sandbox: this.sandbox, checkpoint }, view),
    };
  }
}

/** The channels' folders hold the grader's command and its output. */
async function wipeGrader(sandbox: Sandbox): Promise<boolean> {
  await using root = await sandbox.as("root");
  const code = `rm -rf /tests/* /tests/.[!.]* /logs/verifier /logs/.moved-* ${SCRATCH}/.rsi*/*.code ${SCRATCH}/.rsi*/*.out ${SCRATCH}/.rsi*/*.in`;
  return (await shell(root, code)).exitCode === 0;
}
