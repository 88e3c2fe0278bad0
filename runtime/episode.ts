import type { Task } from "../adapters/tasks/task.ts";
import type { EpisodeIdentity, Finding, Verdict } from "../audits/events.ts";
import { messageOf } from "../errors.ts";
import { attachMemory, detachMemory } from "../memory-dir/attachment.ts";
import { Actor, type Submission } from "../roles/actor.ts";
import { type Note, notesOf } from "../roles/inventory.ts";
import { inspect } from "../roles/verifier.ts";
import type { Checkpoint, Environment, Sandbox, View } from "../sandbox/contract.ts";
import { isListening, openView, startFresh } from "../sandbox/lifecycle.ts";
import { drive } from "./drive.ts";
import { createEpisodeMachine, type EpisodeEnd, type EpisodeRules, type EpisodeWork } from "./episode-machine.ts";
import type { Run } from "./run.ts";

/** `oracle` runs the task's reference solution, and `nop` does nothing. Neither needs a model. */
export type Agent = "actor" | "oracle" | "nop";

export interface EpisodeSpec extends Omit<EpisodeIdentity, "task"> {
  task: Task;
  /** The commit to attach, or null for empty memory. */
  memory: string | null;
  agent?: Agent;
}

export function environmentFor({ settings }: Run, environment: Environment): Environment {
  return { ...environment, network: environment.network || settings.network };
}

/** The I/O of one episode, and the owner of its sandbox and its checkpoint. */
export class Episode implements EpisodeWork {
  readonly id: string;
  readonly task: Task;
  /** The last verdict's, and the Actor that earned it. */
  finding?: Finding;
  actor?: Actor;
  readonly #run: Run;
  readonly #spec: EpisodeSpec;
  readonly #environment: Environment;
  #sandbox?: Sandbox;
  #checkpoint?: Checkpoint;
  #notes: Note[] = [];
  #submission?: Submission;
  #rounds = 0;

  constructor(run: Run, spec: EpisodeSpec) {
    const { task, agent: _agent, ...identity } = spec;
    this.id = spec.episode;
    this.task = task;
    this.#run = run;
    this.#spec = spec;
    this.#environment = environmentFor(run, task.environment);
    run.journal.append({
      type: "episode.started",
      ...identity,
      task: task.name,
      instruction: task.instruction,
      digest: task.digest,
    });
  }

  /** Runs the attempt and its verification. Then only the checkpoint is held, until `end`. */
  async attempt(rules: EpisodeRules): Promise<EpisodeEnd> {
    try {
      return await drive(createEpisodeMachine(this), rules, (stage) => this.enter(stage));
    } finally {
      await this.release(this.#sandbox);
    }
  }

  enter(stage: string): void {
    this.#run.journal.append({ type: "episode.stage", episode: this.id, stage });
  }

  /** A new sandbox with the candidate's files and an empty `/memory`. The caller owns it. */
  restore(): Promise<Sandbox> {
    const environment = this.#environment;
    return this.#run.backend.start({ environment, from: this.#checkpoint, memory: true, network: environment.network });
  }

  async end(error?: string): Promise<void> {
    await this.release(this.#checkpoint);
    const { journal, signal } = this.#run;
    journal.append({
      type: "episode.ended",
      episode: this.id,
      error: error && (signal.aborted ? "The run was stopped." : error),
    });
  }

  /** A leftover is worth a warning, but not the loss of a result. */
  async release(resource: AsyncDisposable | undefined): Promise<void> {
    try {
      await resource?.[Symbol.asyncDispose]();
    } catch (error) {
      this.#run.journal.append({
        type: "run.warned",
        message: `Could not clean up after ${this.id}: ${messageOf(error)}`,
      });
    }
  }

  async start(): Promise<void> {
    const { backend, memory } = this.#run;
    const files = this.#spec.memory ? await memory.notes(this.#spec.memory) : [];
    this.#sandbox = await startFresh(backend, this.#environment);
    await attachMemory(this.#sandbox, files);
    this.#notes = notesOf(files);
  }

  async act(): Promise<void> {
    const { agent = "actor" } = this.#spec;
    const sandbox = this.#sandbox as Sandbox;
    if (agent === "oracle") await this.task.solve?.(sandbox, this.#run.signal);
    if (agent !== "actor") return;
    const workplace = { sandbox, openView: () => this.#openView({ afresh: true }).then((opened) => opened.sandbox) };
    this.actor = new Actor(this.#run, this.id, this.task, this.#notes, workplace);
    await this.#submit(await this.actor.attempt());
  }

  async sendBack(): Promise<void> {
    await this.#submit(await (this.actor as Actor).answer(this.finding as Finding));
  }

  async verify(): Promise<Verdict> {
    const earlier = this.finding;
    const { view, sandbox } = await this.#openView();
    try {
      this.finding = await inspect(this.#run, {
        ...{ episode: this.id, round: ++this.#rounds, instruction: this.task.instruction, view, sandbox },
        screen: this.#sandbox as Sandbox,
        evidence:
          earlier?.verdict === "unverified"
            ? { report: earlier.report, checks: this.#submission?.checks ?? [] }
            : undefined,
      });
    } finally {
      await this.release(sandbox);
    }
    this.#run.journal.append({ type: "verdict.given", episode: this.id, ...this.finding });
    return this.finding.verdict;
  }

  async grade(): Promise<void> {
    const { backend, journal, signal } = this.#run;
    const [candidate, environment] = [this.#sandbox as Sandbox, this.#environment];
    signal.throwIfAborted();
    // A fork would not have the service that the grader is to reach.
    const inPlace = await isListening(candidate);
    if (inPlace) await detachMemory(candidate);
    const sandbox = inPlace
      ? candidate
      : await backend.start({ environment, from: await this.#keep(), network: environment.network });
    try {
      const reward = await (this.task as Required<Task>).grade(sandbox, signal);
      journal.append({ type: "reward.given", episode: this.id, reward, inPlace });
    } finally {
      await this.release(sandbox);
    }
  }

  async #submit(submission: Submission): Promise<void> {
    const { ending, summary, checks } = submission;
    this.#submission = submission;
    this.#run.journal.append({ type: "attempt.ended", episode: this.id, ending, summary });
    // Only a checkpoint that was taken for the accepted checks still shows the candidate.
    if (checks.length === 0) await this.#forget();
  }

  async #forget(): Promise<void> {
    await this.release(this.#checkpoint);
    this.#checkpoint = undefined;
  }

  async #keep(): Promise<Checkpoint> {
    this.#checkpoint ??= await (this.#sandbox as Sandbox).checkpoint();
    return this.#checkpoint;
  }

  async #openView({ afresh = false } = {}): Promise<{ view: View; sandbox: Sandbox }> {
    const { backend, settings } = this.#run;
    const sandbox = this.#sandbox as Sandbox;
    if (afresh) await this.#forget();
    const view = settings.verifierView ?? (settings.network || (await isListening(sandbox)) ? "live" : "rollback");
    const candidate = { environment: this.#environment, sandbox, checkpoint: await this.#keep() };
    return { view, sandbox: await openView(backend, candidate, view) };
  }
}
