import { isOutside } from "../../adapters/agents/choice.ts";
import type { Finding, Reads, SavedCandidate, ServedBy, Stage, Submission } from "../../audits/journal/events.ts";
import { type Feedback, verdictOf } from "../../audits/journal/feedback.ts";
import type { Round } from "../../audits/journal/resume-state.ts";
import { joinReads } from "../../audits/journal/run-state.ts";
import type { KeptTrajectory } from "../../audits/journal/trajectory.ts";
import { type ReadWatch, watchReads } from "../../memory-dir/reads.ts";
import type { TreeFile } from "../../primitives/files.ts";
import type { Actor } from "../../roles/actor.ts";
import { type Sandbox, SandboxError } from "../../sandbox/contract.ts";
import { fillVariables } from "../../sandbox/variables.ts";
import { type Observed, outsideRound } from "../agents/outside-round.ts";
import type { LearningInput } from "../learning/learner.ts";
import { faultOf } from "../run/faults.ts";
import { type Run, warn } from "../run/run.ts";
import { usesNotes } from "../run/settings.ts";
import type { AttemptSteps, Handover, Opening } from "./attempt-machine.ts";
import { Episode } from "./episode.ts";
import { lowestReward, recordReward } from "./grading.ts";
import { checkCandidate, gradeCandidate, verifyCandidate } from "./judging.ts";
import { recallProgress, recallResult } from "./recall.ts";
import type { AttemptResult, AttemptRules, AttemptSpec } from "./spec.ts";
/** Does the steps of the attempt machine for one episode. */
export class AttemptWork implements AttemptSteps {
  readonly id: string;
  readonly episode: Episode;
  readonly retry?: () => AttemptWork;
  readonly servedBy: ServedBy;
  #rules: AttemptRules;
  /** The round that a resumed episode had got to, until the Actor works again. */
  #recalled?: Round;
  #submission?: Submission;
  /** Every verdict so far. Each has a conversation of its own. */
  #findings: Finding[] = [];
  /** What every source had said when it closed. */
  #feedback: Feedback[] = [];
  #notes: TreeFile[] = [];
  #watchReads?: ReadWatch;
  #reads?: Reads;

  constructor(run: Run, spec: AttemptSpec, retry?: () => AttemptWork) {
    // An attempt that starts again keeps the memory that it began with.
    const earlier = run.resumed.episodes.get(spec.id)?.hasEnded ? undefined : run.resumed.state.episodes.get(spec.id);
    this.episode = new Episode(run, { ...spec, memory: earlier ? earlier.memory : spec.memory });
    this.id = spec.id;
    this.retry = retry;
    this.servedBy = Object.assign(this.episode.roles.servedBy, earlier?.servedByRole);
    // Evidence is a list of checks, which only the built-in Actor can hand in.
    const evidenceRounds = spec.agent === "actor" ? spec.rules.evidenceRounds : 0;
    this.#rules = { ...spec.rules, evidenceRounds, gradesLast: !run.backend.capabilities.canFork };
  }

  async open(): Promise<Opening> {
    const { episode } = this;
    const { run, spec } = episode;
    const recalled = recallResult(run, spec);
    // A recorded result stands, except that each resume runs a spoiled retry again, under the same id.
    if (recalled && !(recalled.isSpoiled && spec.retries)) return { recalled };
    const progress = await recallProgress(
      run.resumed.episodes.get(spec.id)?.rounds ?? [],
      this.#rules,
      episode.candidate,
    );
    if (progress) {
      episode.resume();
      episode.bookmark = progress.round.submission.bookmark;
      this.#rules = progress.rules;
      this.#recalled = progress.round;
      this.#submission = progress.round.submission;
      this.#findings = progress.findings;
      this.#reads = run.resumed.state.episodes.get(spec.id)?.reads;
    } else {
      episode.begin();
      await episode.candidate.resetForRestart();
      await run.reset();
      await this.#openSandbox();
    }
    return { rules: this.#rules, memory: spec.memory };
  }

  async act(): Promise<Handover> {
    if (this.#recalled) return this.#handover();
    const { episode } = this;
    episode.enter("acting");
    const { agent } = episode.spec;
    if (isOutside(agent)) return this.#submit(() => outsideRound(episode, agent));
    const agents = {
      actor: () => this.#observe((actor) => actor.attempt()),
      oracle: () => this.#solve(),
      nop: async () => NOTHING_SAID,
    };
    return this.#submit(agents[agent]);
  }

  async recheck(): Promise<Handover> {
    // An Actor that ran out of steps or time gets no more by this route.
    if (this.#submission?.ending !== "done") return this.#handover();
    const place = await this.#goBackToWork("rechecking");
    return this.#submitAgain((actor) => actor.recheck(place), "agent-recheck");
  }

  async sendBack(feedback: Feedback): Promise<Handover> {
    const place = await this.#goBackToWork(feedback.verdict === "fail" ? "repairing" : "evidencing");
    return this.#submitAgain((actor) => actor.answer(feedback, place), "agent-repair", { report: feedback.report });
  }

  async grade(): ReturnType<AttemptSteps["grade"]> {
    try {
      return await gradeCandidate(this.episode, this.#recalled?.grade);
    } finally {
      if (this.#isGradedInside()) await this.episode.candidate.seal();
    }
  }

  async verify(): Promise<Feedback> {
    const finding =
      this.#recalled?.finding ?? (await verifyCandidate(this.episode, this.#findings, this.#submission?.checks ?? []));
    this.#findings.push(finding);
    return { source: "verifier", verdict: finding.verdict, report: finding.report };
  }

  async check(): Promise<Feedback> {
    return this.#recalled?.check ?? checkCandidate(this.episode);
  }

  async close({
    feedback,
    decision,
    fault,
  }: Pick<AttemptResult, "feedback" | "decision" | "fault">): Promise<AttemptResult["status"]> {
    const { episode } = this;
    const { waitsTo, isUnscored, rules } = episode.spec;
    this.#feedback = feedback;
    await episode.candidate.releaseSandbox();
    // A grader's word is enough to learn from, even if the Verifier gave none.
    const isFaultHarmless =
      !fault || (decision?.source === "grader" && fault.kind !== "stopped" && fault.kind !== "bug");
    const teaches = isFaultHarmless && decision !== undefined && decision.verdict !== "unverified";
    // Whether a grader failed must not decide which try is chosen, since it may fail on bad work.
    const hasWork = this.#submission?.ending !== "wrecked" && (!fault || fault.kind === "grader");
    const canBeChosen = hasWork && (!rules.isVerified || Boolean(verdictOf(feedback, "verifier")));
    if (!waitsTo || !(isUnscored ? teaches : canBeChosen)) return episode.end(fault);
    if (fault && isUnscored) warn(episode.run, `${this.id} learns from its grader alone: ${fault.message}`);
    episode.enter("waiting");
    return "waiting";
  }

  /** What `learn` needs to learn from this attempt, once it is waiting. */
  learningInput(): Pick<LearningInput, "id" | "task" | "trajectory" | "feedback" | "models" | "episode"> {
    const { id, episode } = this;
    const { task, models } = episode.spec;
    return { id, episode, task, models, trajectory: this.trajectory(), feedback: this.#feedback };
  }

  /** What the Actor did, with the Verifier's verdict. It never has the reward, so a try can be chosen by it. */
  trajectory(): KeptTrajectory {
    const { id, run, spec } = this.episode;
    const { ending, summary, actions } = this.#submission as Submission;
    const finding = this.#findings.at(-1);
    const judgement: Partial<KeptTrajectory> = finding
      ? { verdict: finding.verdict, report: finding.report }
      : ending === "done"
        ? {}
        : { outcome: "failure", report: summary };
    return run.journal.secrets.maskFreeText({
      id: `${run.id}/${id}`,
      task: spec.task.name,
      input: spec.task.instruction,
      actions: actions ?? this.episode.steps(),
      ...judgement,
      // The run's budget says nothing of the Actor.
      ...(ending === "budget" && { outcome: "error" as const }),
    });
  }

  #isGradedInside(): boolean {
    const { isGraded, gradesLast } = this.#rules;
    return isGraded && !gradesLast && !this.episode.spec.task.grader?.staysOutside;
  }

  #handover(): Handover {
    const { candidate } = this.episode;
    const needsFork = this.#isGradedInside() || !candidate.sandbox;
    return {
      isWrecked: this.#submission?.ending === "wrecked",
      wouldLoseState: this.#rules.isGraded && needsFork && candidate.hasLiveState,
      reads: this.#reads,
    };
  }

  async #solve(): Promise<Submission> {
    const { run, spec, candidate } = this.episode;
    const variables = fillVariables(spec.task.solutionVariables, run.hostVariables);
    const failure = await spec.task.solve?.(candidate.sandbox as Sandbox, run.signal, variables);
    if (failure) warn(run, `The solution of ${spec.task.name} ${failure}`);
    return NOTHING_SAID;
  }

  async #openSandbox(): Promise<void> {
    const { run, spec, candidate } = this.episode;
    const { name, problem, solve } = spec.task;
    if (problem) throw problem;
    if (spec.agent === "oracle" && !solve) throw new Error(`The task ${name} has no solution for the oracle to run.`);
    if (isOutside(spec.agent)) {
      // It gets its notes as a skill in its home.
      const { build } = await run.programs.of(spec.agent, spec.task.environment);
      await candidate.open([], { boot: true, program: build });
      return;
    }
    this.#notes = await this.episode.notes();
    this.#watchReads = await watchReads(await candidate.open(this.#notes, { boot: true }), this.#notes);
  }

  /** Has the built-in Actor work, and sees what it took of its memory. Lessons and statements are in its prompt. */
  async #observe(work: (actor: Actor) => Promise<Submission>): Promise<Observed> {
    const { episode } = this;
    const submission = await work(await episode.actor({ notes: this.#notes }));
    const reads = usesNotes(episode.run.settings) ? await this.#watchReads?.() : undefined;
    const isShown = episode.lessons.length + (await episode.taught()).length > 0;
    const opened = isShown || (reads === null ? null : Boolean(reads?.length));
    return { ...submission, reads, uptake: { offered: isShown || this.#notes.length > 0, opened } };
  }

  /** The Actor goes on in its conversation. An outside agent starts afresh, with the prompt of this name after the task. */
  #submitAgain(work: (actor: Actor) => Promise<Submission>, prompt: string, values = {}): Promise<Handover> {
    const { episode } = this;
    const { agent } = episode.spec;
    if (!isOutside(agent)) return this.#submit(() => this.#observe(work));
    const request = episode.run.prompts.fill(prompt, values);
    return this.#submit(() => outsideRound(episode, agent, { request, earlier: this.#submission }));
  }

  /** The Actor goes on in a fork if its sandbox is gone, or has held the grader. */
  async #goBackToWork(stage: Stage): Promise<{ isFork: boolean }> {
    const { sandbox, isSealed } = this.episode.candidate;
    const isFork = !sandbox || isSealed;
    this.#recalled = undefined;
    this.episode.enter(stage);
    if (isFork) await this.#openSandbox();
    return { isFork };
  }

  /** Has the agent work, and saves what it leaves. A sandbox that its own programs have ended is its result, and no fault. */
  async #submit(work: () => Promise<Observed>): Promise<Handover> {
    const { run, spec, candidate } = this.episode;
    try {
      const submission = await work();
      const { isVerified, isGraded, isChecked, rechecks } = spec.rules;
      const record = (saved?: SavedCandidate): void => this.#record(submission, saved);
      run.health.requireDiskSpace();
      // Checks that were accepted ran on a checkpoint of just this state.
      if (isVerified || isGraded || isChecked || rechecks > 0)
        await candidate.save(submission.checks.length > 0, record);
      else record();
    } catch (error) {
      if (!(error instanceof SandboxError && error.origin === "inside") || spec.isUnscored) throw error;
      await run.health.examine(faultOf(error));
      run.signal.throwIfAborted();
      this.#record({
        ending: "wrecked",
        summary: error.message,
        checks: [],
        reads: null,
        actions: isOutside(spec.agent) ? [] : undefined,
      });
      if (spec.rules.isGraded) recordReward(this.episode, lowestReward(run.settings, error.message));
    }
    return this.#handover();
  }

  #record(submission: Observed, candidate?: SavedCandidate): void {
    const { id: episode, run } = this.episode;
    this.#submission = submission;
    this.#reads = joinReads(this.#reads, submission.reads);
    run.journal.append({
      type: "attempt.ended",
      episode,
      ...submission,
      candidate,
      bookmark: this.episode.markConversation(),
    });
  }
}

const NOTHING_SAID: Submission = { ending: "done", summary: "", checks: [] };
