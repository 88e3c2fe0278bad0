import type { Bookmark, Raised, ServedBy, Stage } from "../../audits/journal/events.ts";
import { stepsOf, type TrajectoryStep } from "../../audits/journal/trajectory.ts";
import type { Lesson } from "../../memory-dir/bank/lesson.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import { type Statement, TAUGHT } from "../../memory-dir/taught.ts";
import { isWithin, type TreeFile } from "../../primitives/files.ts";
import { Actor, type ActorInput, actorConversation } from "../../roles/actor.ts";
import type { RoleContext } from "../../roles/context.ts";
import { notesOf } from "../../roles/inventory.ts";
import { transcriptId } from "../../roles/loop/conversation.ts";
import type { Sandbox } from "../../sandbox/contract.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { usesNotes } from "../run/settings.ts";
import { Candidate } from "./candidate.ts";
import { listImageSkills } from "./image-skills.ts";
import type { AttemptSpec } from "./spec.ts";
/** The life of one episode: its entries in the journal and the budget, and the owner of its candidate and its Actor. */
export class Episode {
  readonly id: string;
  readonly run: Run;
  readonly spec: AttemptSpec;
  /** What its roles work with: the run's, with the models of its spec. */
  readonly roles: RoleContext & { servedBy: ServedBy };
  readonly candidate: Candidate;
  /** Where the Actor's conversation stood at its last submission. */
  bookmark?: Bookmark;
  /** It has begun in this process, and has neither ended nor been suspended. */
  isOpen = false;
  /** Those that its Actor was given in this process. */
  lessons: Lesson[] = [];
  #actor?: Actor;
  #taught?: Statement[];

  constructor(run: Run, spec: AttemptSpec) {
    this.id = spec.id;
    this.run = run;
    this.spec = spec;
    this.roles = { ...run, models: spec.models, servedBy: {} };
    this.candidate = new Candidate(run, spec);
  }

  /** Begins it, or begins it again. Throws if the run may start nothing more. */
  begin(): void {
    const { signal, budget, journal } = this.run;
    const { task, memory, arm, trial, without, gate, retries, rules } = this.spec;
    signal.throwIfAborted();
    budget.requireRoomToStart();
    const { name, instruction, digest, folder } = task;
    const identity = { episode: this.id, task: name, arm, trial, without, gate, retries, isGraded: rules.isGraded };
    journal.append({
      type: "episode.started",
      ...identity,
      memory,
      instruction,
      digest,
      folder,
      network: this.candidate.hasNetwork,
    });
    this.isOpen = true;
    this.enter("starting");
  }

  resume(): void {
    this.run.signal.throwIfAborted();
    this.run.journal.append({ type: "episode.resumed", episode: this.id });
    this.isOpen = true;
    this.enter("starting");
  }

  enter(stage: Stage): void {
    const { waitsTo, isUnscored } = this.spec;
    const learns = waitsTo === "learn";
    this.run.budget.enter(this.id, { stage, learns, mayBeCutShort: learns && Boolean(isUnscored) });
    this.run.journal.append({ type: "episode.stage", episode: this.id, stage });
  }

  /** A fault that comes of the run's stopping is not the episode's. It is then suspended, and keeps its checkpoint. */
  async end(fault?: Fault): Promise<"ended" | "faulted" | "suspended"> {
    const { journal, signal, health, budget, cleanups } = this.run;
    if (fault) await health.examine(fault);
    if (!this.isOpen || (fault && signal.aborted) || fault?.kind === "stopped" || fault?.kind === "bug") {
      await this.suspend();
      return "suspended";
    }
    this.isOpen = false;
    budget.leave(this.id);
    journal.append({ type: "episode.ended", episode: this.id, error: fault?.message, fault: fault?.kind });
    cleanups.push(this.candidate.discard().catch(() => {}));
    return fault ? "faulted" : "ended";
  }

  async suspend(): Promise<void> {
    await this.candidate.releaseSandbox();
    this.run.budget.leave(this.id);
    if (this.isOpen) this.run.journal.append({ type: "episode.suspended", episode: this.id });
    this.isOpen = false;
  }

  /** The notes that its attempt is given. */
  async notes(): Promise<TreeFile[]> {
    const { memory, without } = this.spec;
    const notes = memory && usesNotes(this.run.settings) ? await this.run.memory.notes(memory) : [];
    return notes.filter(({ path }) => !isWithin(path, without));
  }

  /** What people have taught. It is given whichever parts of the memory are in use. */
  async taught(): Promise<Statement[]> {
    const { memory, without } = this.spec;
    this.#taught ??= memory && !isWithin(TAUGHT, without) ? await statementsAt(this.run.memory, memory) : [];
    return this.#taught;
  }

  /** Keeps a role's questions for a person. Those of an attempt that does not learn are dropped. */
  raise(raised: Raised): void {
    const { id: run, journal, questions } = this.run;
    if (this.spec.waitsTo !== "learn" || !(raised.questions?.length || raised.duplicates?.length)) return;
    const masked = journal.secrets.maskFreeText(raised);
    journal.append({ type: "questions.raised", episode: this.id, ...masked });
    questions.add({ run, episode: this.id }, masked);
  }

  /** The one Actor of this episode. It needs the candidate's sandbox to be open, and `notes` only when it is first made. */
  async actor({
    notes = [],
    record,
  }: {
    notes?: readonly TreeFile[];
    record?: ActorInput["record"];
  } = {}): Promise<Actor> {
    const { task } = this.spec;
    if (this.#actor) return this.#actor;
    if (!this.bookmark && !record?.holdsWork) this.lessons = await this.#findLessons();
    const skills = await listImageSkills(this.candidate.sandbox as Sandbox, task.environment);
    const guide = [task.environment.guide, skills && this.run.prompts.fill("image-skills", { skills })];
    this.#actor = new Actor(this.roles, {
      episode: this.id,
      task,
      guide: guide.filter(Boolean).join("\n\n"),
      notes: notesOf(notes),
      lessons: this.lessons,
      workplace: { sandbox: () => this.candidate.sandbox as Sandbox, openView: () => this.candidate.viewForChecks() },
      taught: await this.taught(),
      raise: (raised) => this.raise(raised),
      record,
      bookmark: this.bookmark,
    });
    return this.#actor;
  }

  /** Marks where the Actor's conversation stands. Undefined for an agent that has none. */
  markConversation(): Bookmark | undefined {
    this.bookmark = this.#actor?.bookmark() ?? this.bookmark;
    return this.bookmark;
  }

  /** The Actor's steps up to its last submission. */
  steps(): TrajectoryStep[] {
    const { transcripts, messages: amount, workLog } = this.bookmark as Bookmark;
    const conversation = transcriptId(actorConversation(this.run.kind, this.id), transcripts);
    const messages = this.#actor?.messages.slice(0, amount) ?? this.run.resumed.messages(conversation, amount);
    return [
      ...(workLog ? [{ action: "(wrote a log of its earlier work)", observation: workLog }] : []),
      ...stepsOf(messages),
    ];
  }

  /** An embedder's fault stops the run, so that no attempt runs quietly without its lessons. */
  async #findLessons(): Promise<Lesson[]> {
    const { lessons, resumed, health } = this.run;
    const { task, memory: commit, without, isUnscored = false, waitsTo } = this.spec;
    if (!commit) return [];
    const isCounted = (isUnscored || waitsTo === "learn") && !resumed.episodes.has(this.id);
    return lessons
      .give({ episode: this.id, task, commit, without, isPractice: isUnscored, isCounted })
      .catch((error) => health.stopRun(error));
  }
}
