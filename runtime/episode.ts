import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../adapters/tasks/task.ts";
import type {
  Bookmark,
  EpisodeIdentity,
  EventOf,
  Finding,
  SavedCandidate,
  Submission,
  Verdict,
} from "../audits/events.ts";
import type { Round } from "../audits/past.ts";
import { requireScore, scoreOfReward } from "../audits/rewards.ts";
import type { KeptTrajectory } from "../audits/trajectory.ts";
import { stepsOf } from "../audits/trajectory.ts";
import { isWithin } from "../audits/usage.ts";
import { messageOf } from "../errors.ts";
import { type ReadWatch, watchReads } from "../memory-dir/reads.ts";
import { Actor, actorConversation } from "../roles/actor.ts";
import { transcriptId } from "../roles/conversation.ts";
import { notesOf } from "../roles/inventory.ts";
import { inspect } from "../roles/verifier.ts";
import { type Sandbox, SandboxError } from "../sandbox/contract.ts";
import { fillVariables } from "../sandbox/variables.ts";
import type { TreeFile } from "../trees.ts";
import { Candidate } from "./candidate.ts";
import { drive } from "./drive.ts";
import {
  createEpisodeMachine,
  type EpisodeEnd,
  type EpisodeRules,
  type EpisodeWork,
  type Handover,
} from "./episode-machine.ts";
import { type Graded, Grader, lowestReward } from "./grading.ts";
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
  #rules: EpisodeRules;
  /** The round that a resumed episode had got to, until the Actor works again. */
  #recalled?: Round;
  #retryable?: EventOf<"episode.ended">["retryable"];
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
    this.#rules = { ...spec.rules, gradesLast: run.backend.capabilities.machines !== undefined };
  }

  /** Begins the episode, or takes it up after its last finished step. Rejects if the run may start nothing more. */
  static async open(run: Run, given: EpisodeSpec): Promise<Episode> {
    run.signal.throwIfAborted();
    const past = run.past.episodes.get(given.episode);
    const spec = { ...given, memory: past ? past.memory : given.memory };
    const resumed = new Episode(run, spec);
    if (past && (await resumed.#adopt(past.rounds))) {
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
      network: resumed.candidate.hasNetwork,
    });
    return new Episode(run, spec);
  }

  /** Runs the attempt, its grading and its verification. Then only the checkpoint is held, until `end`. */
  async attempt(): Promise<{ verdict: Verdict | null; error?: string }> {
    try {
      const { verdict, failure } = await drive(createEpisodeMachine(this), this.#rules, (stage) => this.enter(stage));
      this.#retryable = failure && retryableAfter(failure);
      return { verdict, error: failure && messageOf(failure.cause) };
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
    journal.append({ type: "episode.ended", episode: this.id, error, retryable: this.#retryable });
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
      workplace: { sandbox: () => this.candidate.sandbox as Sandbox, openView: () => this.candidate.viewForChecks() },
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
    if (this.#recalled) return;
    await this.#run.reset();
    await this.#openSandbox();
  }

  async act(): Promise<Handover> {
    if (this.#recalled) return this.#handover();
    const { agent = "actor" } = this.#spec;
    if (agent === "actor") return this.#submit(async () => (await this.actor()).attempt());
    return this.#submit(async () => {
      const variables = fillVariables(this.task.solutionVariables, this.#run.hostVariables);
      const failure =
        agent === "oracle" && (await this.task.solve?.(this.candidate.sandbox as Sandbox, this.#run.signal, variables));
      if (failure) this.#warn(`The solution of ${this.task.name} ${failure}`);
      return { ending: "done", summary: "", checks: [] };
    });
  }

  async recheck(): Promise<Handover> {
    // An Actor that ran out of steps or time gets no more by this route.
    if (this.#submission?.ending !== "done") return this.#handover();
    const isFork = await this.#reopenSandbox();
    return this.#submit(async () => (await this.actor()).recheck({ isFork }));
  }

  async sendBack(): Promise<Handover> {
    const isFork = await this.#reopenSandbox();
    return this.#submit(async () => (await this.actor()).answer(this.finding as Finding, { isFork }));
  }

  async grade(): Promise<void> {
    const { journal, signal, budget, health } = this.#run;
    const recalled = this.#recalled?.grade;
    if (recalled?.type === "grading.failed") throw new Error(recalled.error);
    if (recalled) return;
    // Where grading comes last, a reward would close the episode before the Verifier has had its turn.
    if (signal.aborted || budget.hasHalted(this.id)) throw new Error("The run was stopped.");
    try {
      const graded = await new Grader(this.#run, this).grade();
      health.requireDiskSpace();
      this.#reward(graded);
    } catch (error) {
      if (!signal.aborted && !isFromOutside(error))
        journal.append({ type: "grading.failed", episode: this.id, error: messageOf(error) });
      throw error;
    } finally {
      if (this.#isGradedInside()) await this.candidate.seal();
    }
  }

  async verify(): Promise<Verdict> {
    const round = ++this.#rounds;
    this.finding = this.#recalled?.finding ?? (await this.#inspect(round));
    return this.finding.verdict;
  }

  /** Takes up the last round. False if that needs what ended with the old sandbox, so that the attempt has to start again. */
  async #adopt(rounds: readonly Round[]): Promise<boolean> {
    const last = rounds.at(-1);
    if (!last) return false;
    const { candidate } = this;
    const hasCheckpoint = !last.attempt.candidate || (await candidate.adopt(last.attempt.candidate));
    const findings = rounds.slice(0, -1).flatMap(({ finding }) => finding ?? []);
    const given = (verdict: Verdict): number => findings.filter((finding) => finding.verdict === verdict).length;
    const { isGraded, repairs, evidenceRounds, rechecks = 0 } = this.#rules;
    const isRechecked = findings.length > 0 || last.finding || last.grade;
    const rules = {
      ...this.#rules,
      repairs: repairs - given("fail"),
      evidenceRounds: evidenceRounds - given("unverified"),
      rechecks: isRechecked ? 0 : rechecks - (rounds.length - 1),
    };
    const verdict = last.finding?.verdict;
    const isScored = isGraded ? Boolean(last.grade) : verdict === "pass" || verdict === "fail";
    const goesBack =
      (verdict === "fail" && rules.repairs > 0) || (verdict === "unverified" && rules.evidenceRounds > 0);
    const needsSandbox = !isScored && (isGraded ? candidate.hasLiveState : candidate.live.isListening);
    const needsCheckpoint = !(isGraded && isScored) || goesBack;
    if (needsSandbox || (needsCheckpoint && !hasCheckpoint)) return false;

    this.#rules = rules;
    this.#recalled = last;
    this.#submission = last.attempt;
    this.#rounds = findings.length;
    this.finding = findings.at(-1);
    return true;
  }

  #isGradedInside(): boolean {
    const { isGraded, gradesLast } = this.#rules;
    return isGraded && !gradesLast && !this.task.grader?.staysOutside;
  }

  #handover(): Handover {
    const needsFork = this.#isGradedInside() || !this.candidate.sandbox;
    return {
      isWrecked: this.#submission?.ending === "wrecked",
      wouldLoseState: this.#rules.isGraded && needsFork && this.candidate.hasLiveState,
    };
  }

  /** Rewards that give no score stop the run once they are journalled, since only the user can say how they count. */
  #reward(graded: Graded): void {
    const { journal, settings, tally, health } = this.#run;
    journal.append({ type: "reward.given", episode: this.id, ...graded });
    try {
      requireScore(this.task.name, graded.rewards ?? { reward: graded.reward as number }, settings);
    } catch (error) {
      health.fail(error);
    }
    if (this.#spec.agent !== "oracle" || scoreOfReward(graded.reward, settings) === 1) return;
    const output = tally.episodes.get(this.id)?.graderOutputs?.at(-1)?.output.trim().slice(-1000);
    this.#warn(
      `The reference solution of ${this.task.name} got the reward ${graded.reward}.${output ? ` The grader's output ended: ${output}` : ""}`,
    );
  }

  #warn(message: string): void {
    this.#run.journal.append({ type: "run.warned", message });
  }

  async #notes(): Promise<TreeFile[]> {
    const { memory, without } = this.#spec;
    const notes = memory && usesNotes(this.#run.settings) ? await this.#run.memory.notes(memory) : [];
    return without ? notes.filter(({ path }) => !isWithin(path, without)) : notes;
  }

  async #openSandbox(): Promise<void> {
    const notes = await this.#notes();
    this.#readsSoFar = await watchReads(await this.candidate.open(notes, { boot: true }), notes);
  }

  /** Resolves to true if the Actor goes on in a fork, since its sandbox is gone or has held the grader. */
  async #reopenSandbox(): Promise<boolean> {
    this.#recalled = undefined;
    if (this.candidate.sandbox && !this.candidate.isSealed) return false;
    await this.#openSandbox();
    return true;
  }

  /** A sandbox that the Actor's own programs have ended is its result, and no fault. */
  async #submit(work: () => Promise<Submission>): Promise<Handover> {
    try {
      await this.#save(await work());
    } catch (error) {
      const { journal, health, signal, settings } = this.#run;
      if (!(error instanceof SandboxError && error.origin === "inside") || this.#spec.rules.isPractice) throw error;
      await health.examine(error.message);
      signal.throwIfAborted();
      const wreck: Submission = { ending: "wrecked", summary: error.message, checks: [] };
      this.#submission = { ...wreck, bookmark: this.#actor?.bookmark() };
      journal.append({ type: "attempt.ended", episode: this.id, ...this.#submission, reads: null });
      if (this.#rules.isGraded) this.#reward(lowestReward(settings, error.message));
    }
    return this.#handover();
  }

  async #save(submission: Submission): Promise<void> {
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
      // The host alone captures the screen, so that may come from a sandbox that has held the grader.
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

function isFromOutside(error: unknown): boolean {
  const { cause } = error as Error;
  return [error, cause].some((one) => one instanceof SandboxError && one.origin === "outside");
}

/** What the Actor did never earns it a second attempt, so none follows a failure that its work may have caused. */
function retryableAfter({ cause, during }: NonNullable<EpisodeEnd["failure"]>): EventOf<"episode.ended">["retryable"] {
  if (isFromOutside(cause)) return "always";
  const mayBeOwn = during === "grading" || (during !== "start" && cause instanceof SandboxError);
  return mayBeOwn ? undefined : "when-measuring";
}
