import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../adapters/tasks/task.ts";
import type { Bookmark, EpisodeIdentity, Finding, SavedCandidate, Submission, Verdict } from "../audits/events.ts";
import { lastAttempt, type Step } from "../audits/past.ts";
import type { KeptTrajectory } from "../audits/trajectory.ts";
import { stepsOf } from "../audits/trajectory.ts";
import { isWithin } from "../audits/usage.ts";
import { type ReadWatch, watchReads } from "../memory-dir/reads.ts";
import { Actor, actorConversation } from "../roles/actor.ts";
import { transcriptId } from "../roles/conversation.ts";
import { notesOf } from "../roles/inventory.ts";
import { inspect } from "../roles/verifier.ts";
import type { Sandbox } from "../sandbox/contract.ts";
import { fillVariables } from "../sandbox/variables.ts";
import type { TreeFile } from "../trees.ts";
import { Candidate } from "./candidate.ts";
import { drive } from "./drive.ts";
import { createEpisodeMachine, type EpisodeEnd, type EpisodeRules, type EpisodeWork } from "./episode-machine.ts";
import { gradeCandidate } from "./grading.ts";
import { type Run, release } from "./run.ts";
import { usesNotes } from "./run-bank.ts";

/** After learning, the next episode's begins at once. A clean-up does better while that waits for the model. */
const CLEANUP_DELAY_MS = 100;

/** `oracle` runs the task's reference solution, and `nop` does nothing. Neither needs a model. */
export type Agent = "actor" | "oracle" | "nop";

export interface EpisodeSpec extends Omit<EpisodeIdentity, "task"> {
  task: Task;
  /** The commit to attach, or null for empty memory. */
  memory: string | null;
  /** Only in practice is a task given the lessons that came from itself. */
  rules: EpisodeRules & { isPractice?: boolean };
  agent?: Agent;
  /** How many independent attempts are made, of which one is chosen. */
  tries?: number;
  /** It is one of a stream. */
  learns?: boolean;
}

/** The I/O of one episode. In a resumed run, each step that the journal holds is answered from there. */
export class Episode implements EpisodeWork {
  readonly id: string;
  readonly task: Task;
  readonly candidate: Candidate;
  /** The last verdict's. */
  finding?: Finding;
  readonly #run: Run;
  readonly #spec: EpisodeSpec;
  #finished: Step[] = [];
  #actor?: Actor;
  #submission?: Submission & { bookmark?: Bookmark };
  #rounds = 0;
  #readsSoFar?: ReadWatch;

  private constructor(run: Run, spec: EpisodeSpec) {
    this.id = spec.episode;
    this.task = spec.task;
    this.candidate = new Candidate(run, spec.task.environment);
    this.#run = run;
    this.#spec = spec;
  }

  /** Begins the episode, or takes it up after its last finished step. Rejects if the run may start nothing more. */
  static async open(run: Run, given: EpisodeSpec): Promise<Episode> {
    run.signal.throwIfAborted();
    const past = run.past.episodes.get(given.episode);
    const spec = { ...given, memory: past ? past.memory : given.memory };
    const resumed = new Episode(run, spec);
    if (past && (await resumed.#adopt(past.steps))) {
      run.journal.append({ type: "episode.resumed", episode: spec.episode });
      return resumed;
    }
    await resumed.candidate.discard();
    run.budget.requireRoomToStart();
    const { task, agent: _agent, rules: _rules, tries: _tries, learns: _learns, ...identity } = spec;
    run.journal.append({
      type: "episode.started",
      ...identity,
      task: task.name,
      instruction: task.instruction,
      digest: task.digest,
      folder: task.folder,
    });
    return new Episode(run, spec);
  }

  /** Runs the attempt and its verification. Then only the checkpoint is held, until `end`. */
  async attempt(): Promise<EpisodeEnd> {
    try {
      const announce = (stage: string): void => void (this.#finished.length === 0 && this.enter(stage));
      return await drive(createEpisodeMachine(this), this.#spec.rules, announce);
    } finally {
      await this.candidate.park();
    }
  }

  enter(stage: string): void {
    this.#run.journal.append({ type: "episode.stage", episode: this.id, stage });
  }

  /** An error that comes of the run's stopping is not the episode's. It is suspended, and keeps its checkpoint. */
  async end(error?: string): Promise<void> {
    const { journal, signal, budget, health } = this.#run;
    if (error) await health.examine(error);
    if (error && (signal.aborted || budget.hasHalted(this.id))) return this.suspend();
    journal.append({ type: "episode.ended", episode: this.id, error });
    this.#run.cleanups.push(
      sleep(this.candidate.sandbox ? CLEANUP_DELAY_MS : 0)
        .then(() => this.candidate.discard())
        .catch(() => {}),
    );
  }

  async suspend(): Promise<void> {
    await this.candidate.park();
    this.#run.journal.append({ type: "episode.suspended", episode: this.id });
  }

  /** The one Actor of this episode. It needs the candidate's sandbox to be open. */
  async actor(): Promise<Actor> {
    this.#actor ??= new Actor(this.#run, {
      episode: this.id,
      task: this.task,
      guide: this.task.environment.guide,
      notes: notesOf(await this.#notes()),
      lessons: await this.#run.bank.give(this.#spec),
      workplace: { sandbox: this.candidate.sandbox as Sandbox, openView: () => this.candidate.viewForChecks() },
      bookmark: this.#submission?.bookmark,
    });
    return this.#actor;
  }

  /** What the Actor did, with the verdict and never the reward. It is to be taken before the Actor learns. */
  trajectory(): KeptTrajectory {
    const { id: run, kind, past, journal } = this.#run;
    const { bookmark, ending, summary } = this.#submission as Submission & { bookmark: Bookmark };
    const messages =
      this.#actor?.messages ??
      past.messages(transcriptId(actorConversation(kind, this.id), bookmark.transcripts), bookmark.messages);
    const earlier = bookmark.workLog
      ? [{ action: "(wrote a log of its earlier work)", observation: bookmark.workLog }]
      : [];
    const trajectory = {
      id: `${run}/${this.id}`,
      task: this.task.name,
      input: this.task.instruction,
      actions: [...earlier, ...stepsOf(messages)],
      ...(this.finding
        ? { verdict: this.finding.verdict, report: this.finding.report }
        : ending !== "done" && { outcome: "failure", report: summary }),
      // The run's budget says nothing of the Actor.
      ...(ending === "budget" && { outcome: "error" }),
    };
    return JSON.parse(journal.secrets.toJson(trajectory));
  }

  async start(): Promise<void> {
    if (this.#finished.length > 0) return;
    await this.#run.reset();
    await this.#openSandbox();
  }

  async act(): Promise<void> {
    if (this.#recallAttempt()) return;
    const { agent = "actor" } = this.#spec;
    if (agent === "actor") return this.#submit(await (await this.actor()).attempt());
    const variables = fillVariables(this.task.solutionVariables, this.#run.hostVariables);
    const failure =
      agent === "oracle" && (await this.task.solve?.(this.candidate.sandbox as Sandbox, this.#run.signal, variables));
    if (failure)
      this.#run.journal.append({ type: "run.warned", message: `The solution of ${this.task.name} ${failure}` });
    return this.#submit({ ending: "done", summary: "", checks: [] });
  }

  async recheck(): Promise<void> {
    // An Actor that ran out of steps or time gets no more by this route.
    if (this.#submission?.ending !== "done" || this.#recallAttempt()) return;
    if (!this.candidate.sandbox) await this.#openSandbox();
    await this.#submit(await (await this.actor()).recheck());
  }

  async sendBack(): Promise<void> {
    if (this.#recallAttempt()) return;
    if (!this.candidate.sandbox) await this.#openSandbox();
    await this.#submit(await (await this.actor()).answer(this.finding as Finding));
  }

  async verify(): Promise<Verdict> {
    const round = ++this.#rounds;
    const recalled = this.#finished.shift();
    if (recalled?.type === "reward.given") {
      this.#finished.push(recalled);
      throw new Error("The Verifier gave no verdict.");
    }
    this.finding = recalled?.type === "verdict.given" ? recalled : await this.#inspect(round);
    return this.finding.verdict;
  }

  async grade(): Promise<void> {
    const { journal, signal, budget, health } = this.#run;
    if (this.#finished.shift()) return;
    // A reward would close the episode before the Verifier has had its turn.
    if (signal.aborted || budget.hasHalted(this.id)) throw new Error("The run was stopped.");
    const graded = await gradeCandidate(this.#run, this.task, this.candidate);
    health.requireDiskSpace();
    journal.append({ type: "reward.given", episode: this.id, ...graded });
  }

  /** A service dies with its sandbox, so an attempt that left one is kept only if nothing else needs it. */
  async #adopt(steps: readonly Step[]): Promise<boolean> {
    const saved = lastAttempt(steps)?.candidate;
    const last = steps.at(-1);
    const isAdopted = saved ? await this.candidate.adopt(saved) : Boolean(last);
    const isJudged = last?.type === "verdict.given" && last.verdict !== "unverified" && !this.#spec.rules.isGraded;

    if (last?.type !== "reward.given" && (!isAdopted || (saved?.isListening && !isJudged))) return false;
    this.#finished = [...steps];
    return true;
  }

  #recallAttempt(): boolean {
    const recalled = this.#finished.shift();
    if (recalled?.type === "attempt.ended") this.#submission = recalled;
    return Boolean(recalled);
  }

  async #notes(): Promise<TreeFile[]> {
    const { memory, without } = this.#spec;
    const notes = memory && usesNotes(this.#run.settings) ? await this.#run.memory.notes(memory) : [];
    return without ? notes.filter(({ path }) => !isWithin(path, without)) : notes;
  }

  async #openSandbox(): Promise<void> {
    const notes = await this.#notes();
    this.#readsSoFar = await watchReads(await this.candidate.open(notes), notes);
  }

  async #submit(submission: Submission): Promise<void> {
    const { journal, health } = this.#run;
    const { isVerified, isGraded, rechecks } = this.#spec.rules;
    const reads = this.#actor && usesNotes(this.#run.settings) ? await this.#readsSoFar?.() : undefined;
    const record = (candidate?: SavedCandidate): void =>
      journal.append({
        type: "attempt.ended",
        episode: this.id,
        ...submission,
        reads,
        candidate,
        bookmark: this.#actor?.bookmark(),
      });
    health.requireDiskSpace();
    this.#submission = { ...submission, bookmark: this.#actor?.bookmark() };
    // Checks that were accepted ran on a checkpoint of just this state.
    if (isVerified || isGraded || rechecks) await this.candidate.save(submission.checks.length > 0, record);
    else record();
  }

  async #inspect(round: number): Promise<Finding> {
    const { id: episode, task, finding: earlier } = this;
    const evidence =
      earlier?.verdict === "unverified"
        ? { report: earlier.report, checks: this.#submission?.checks ?? [] }
        : undefined;
    const { view, sandbox } = await this.candidate.view();
    try {
      const screen = this.candidate.sandbox ?? sandbox;
      const judged = await inspect(this.#run, {
        episode,
        round,
        instruction: task.instruction,
        guide: task.environment.guide,
        view,
        sandbox,
        screen,
        evidence,
      });
      const finding = { ...judged, outsideRollback: view === "live" || this.candidate.hasNetwork };
      this.#run.health.requireDiskSpace();
      this.#run.journal.append({ type: "verdict.given", episode, ...finding });
      return finding;
    } catch (error) {
      await this.#run.health.examine(`${error}`);
      throw error;
    } finally {
      await release(this.#run, sandbox);
    }
  }
}
