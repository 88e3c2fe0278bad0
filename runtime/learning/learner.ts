import { isOutside } from "../../adapters/agents/choice.ts";
import { codeOf } from "../../adapters/tasks/environment.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { Leak, LearningStage } from "../../audits/journal/events.ts";
import { decide, type Feedback, type Verdict } from "../../audits/journal/feedback.ts";
import type { KeptTrajectory } from "../../audits/journal/trajectory.ts";
import { commitAttested } from "../../audits/memory/attested-commit.ts";
import { auditLog } from "../../audits/memory/audit-log.ts";
import { type Audit, auditLesson } from "../../audits/memory/checks.ts";
import { findLeaks, type HeldOut, placesOfLessons, placesOfNotes } from "../../audits/memory/leaks.ts";
import type { NoteReader } from "../../audits/memory/note-usage.ts";
import { findOverwritten } from "../../audits/memory/sources.ts";
import { adding, type Lesson, type LessonEdits, pathOf } from "../../memory-dir/bank/lesson.ts";
import { toFiles } from "../../memory-dir/bank/tree.ts";
import type { CommitMessage } from "../../memory-dir/message.ts";
import { type Exposure, formatExposure } from "../../memory-dir/snapshots.ts";
import type { Models } from "../../roles/context.ts";
import { describeFeedback } from "../../roles/feedback-text.ts";
import { Episode } from "../attempt/episode.ts";
import { NO_RULES } from "../attempt/spec.ts";
import { drive } from "../run/drive.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { usesBank, usesNotes } from "../run/settings.ts";
import { type Extraction, extractLessons, findDisagreeing } from "./extract-lessons.ts";
import type { LearningResult, LearningRules, LearningSteps, Objections, Written } from "./learning-machine.ts";
import { learningMachine } from "./learning-machine.ts";
import { NoteWriter } from "./note-writer.ts";
export interface LearningInput {
  /** Of the episode that learns. */
  id: string;
  task: Task;
  trajectory: KeptTrajectory;
  /** In the order of the sources. Notes need some. For lessons alone, the bank's judge can stand in. */
  feedback: readonly Feedback[];
  models: Models;
  /** The waiting episode, if the attempt was ours. Its Actor then goes on in the same conversation. */
  episode?: Episode;
  /** Other tries at the task, for the lessons to contrast it with. */
  others?: readonly Pick<LearningInput, "id" | "trajectory" | "feedback">[];
  /** There was no attempt: the feedback is a person's rule, and the task only gives the environment. */
  isRule?: boolean;
  /** The ids of the statements that are its feedback. */
  follows?: string[];
  rules?: Partial<Pick<LearningRules, "reconciles" | "diagnoses">>;
  /** The tasks, besides its own, that had a part in it. */
  exposed?: readonly Exposure[];
  /** Those that were found in its project, and what to look for in what it writes. */
  leaks?: readonly Leak[];
  heldOut?: HeldOut;
  /** Begins to start the sandbox of the episode that learns next. */
  prefetch?(): void;
  /** The practice attempts so far, for what they read. */
  practice?: readonly NoteReader[];
}

const VERDICTS = { success: "pass", failure: "fail", partial: "unverified", error: "unverified" } as const;

/** Learns from one trajectory and its feedback, as one audited commit. The attempt need not have been ours. */
export function learn(run: Run, input: LearningInput): Promise<LearningResult> {
  return drive(learningMachine, new Learner(run, input));
}

/** Does the steps of the learning machine. */
export class Learner implements LearningSteps {
  readonly id: string;
  readonly rules: LearningRules;
  readonly #run: Run;
  readonly #input: LearningInput;
  readonly #episode: Episode;
  #writer?: NoteWriter;
  #extraction?: Extraction;
  #retracted: Lesson[] = [];
  /** What the last audit read and found. */
  #audited: Audit & { leaks: Leak[] } = { files: [], findings: [], dropped: [], leaks: [] };

  constructor(run: Run, input: LearningInput) {
    const { id, task, models, feedback } = input;
    const keepsNotes = usesNotes(run.settings) && Boolean(decide(feedback));
    this.id = id;
    this.rules = {
      reconciles: true,
      diagnoses: false,
      ...input.rules,
      keepsNotes,
      keepsLessons: usesBank(run.settings),
    };
    this.#run = run;
    this.#input = input;
    this.#episode =
      input.episode ??
      new Episode(run, { id, task, models, memory: null, agent: "actor", rules: NO_RULES, waitsTo: "learn" });
  }

  /** Git is asked, since a process may die between a commit and the journal's line about it. */
  async open(): Promise<Written | undefined> {
    const { id: run, memory, journal, resumed, signal } = this.#run;
    const episode = this.id;
    signal.throwIfAborted();
    if (!this.#input.episode) {
      this.#episode.begin();
      for (const one of this.#input.feedback)
        if (!this.#input.isRule) journal.append({ type: "feedback.given", episode, ...one });
      await this.#run.reset();
    }
    const [entry] = resumed.episodes.has(episode) ? await auditLog(memory, { run, episode, limit: 1 }) : [];
    if (!entry) return undefined;
    const { commit, refused: reasons } = entry;
    journal.append(
      reasons.length > 0 ? { type: "memory.refused", episode, reasons } : { type: "memory.committed", episode, commit },
    );
    return reasons.length > 0 ? { refused: reasons } : { commit };
  }

  async extract(): Promise<string | undefined> {
    const { feedback, others = [], isRule } = this.#input;
    const decision = decide(feedback);
    this.#episode.enter("extracting");
    if (decision?.source === "person") this.#retracted = await findDisagreeing(this.#episode, decision.report);
    const tries = [this.#input, ...others].map((one) => [one.id, this.#judged(one)] as const);
    if (!isRule) this.#extraction = await extractLessons(this.#episode, new Map(tries));
    const titles = (label: string, lessons: readonly Lesson[] = []): string[] =>
      lessons.map(({ title }) => `${label}: ${title}`);
    return (
      [...titles("Lesson", this.#extraction?.lessons), ...titles("Taken back", this.#retracted)].join("\n") || undefined
    );
  }

  async restore(): Promise<void> {
    const { episode, trajectory, isRule } = this.#input;
    this.#episode.enter("restoring");
    const isOwnAttempt = episode?.spec.agent === "actor";
    const record = isOwnAttempt || isRule ? undefined : { trajectory, holdsWork: Boolean(episode) };
    this.#writer = await NoteWriter.open(this.#episode, record);
  }

  prefetchNext(): void {
    this.#input.prefetch?.();
  }

  distil(): Promise<string> {
    return this.#writerAt("distilling").distil(this.#input.feedback);
  }

  reconcile(): Promise<string> {
    return this.#writerAt("reconciling").reconcile(this.#input.practice ?? []);
  }

  async diagnose(): Promise<string | undefined> {
    const diagnosis = await this.#writerAt("diagnosing").diagnose();
    if (diagnosis !== undefined) this.#run.journal.append({ type: "diagnosis.given", episode: this.id, diagnosis });
    return diagnosis;
  }

  mend(reasons: readonly string[]): Promise<boolean> {
    return this.#writerAt("mending").mend(reasons);
  }

  async audit(): Promise<Objections> {
    const { journal, settings, health } = this.#run;
    const { id: episode, leaks: inProject = [], heldOut } = this.#input;
    const writer = this.rules.keepsNotes ? this.#writer : undefined;
    const lessons = this.#extraction?.lessons ?? [];
    this.#episode.enter("auditing");
    const { files, findings, dropped } = (await writer?.inspect()) ?? this.#audited;
    health.requireDiskSpace();
    const ofLessons = lessons.flatMap((lesson) => auditLesson(lesson, journal.secrets) ?? []);
    if (ofLessons.length > 0)
      return { reasons: [...findings, ...ofLessons.map((one) => `The bank: ${one}.`)], isMendable: false };
    journal.append({ type: "memory.audited", episode, findings, dropped });
    if (findings.length > 0) return { reasons: findings, isMendable: true };

    const before = new Map(writer?.before.map(({ path, content }) => [path, content]));
    const changed = files.filter(({ path, content }) => !before.get(path)?.equals(content));
    const found = heldOut ? await findLeaks([...placesOfNotes(changed), ...placesOfLessons(lessons)], heldOut) : [];
    for (const leak of found) journal.append({ type: "leak.found", episode, ...leak });
    this.#audited = { files, findings, dropped, leaks: [...inProject, ...found] };
    const refused = settings.onLeak === "refuse" ? this.#audited.leaks : [];
    return {
      reasons: refused.map(({ place, task }) => `${place} shares a long run of words with the held-out task ${task}.`),
      isMendable: false,
    };
  }

  async commit(summaries: readonly string[]): Promise<string> {
    const { memory, journal } = this.#run;
    const { id, task, exposed = [], isRule, follows = [] } = this.#input;
    const { files, dropped, leaks } = this.#audited;
    this.#episode.enter("committing");
    const exposures: Exposure[] = [
      ...(isRule ? [] : [{ task: task.name, digest: task.digest, through: "exploration" as const }]),
      ...exposed,
      ...leaks.map((leak) => ({ ...leak, through: "leak" as const })),
    ];
    const trailers = {
      ...this.#trailers(),
      Exposed: [...new Set(exposures.map(formatExposure))],
      Dropped: dropped,
      Follows: follows,
    };
    const message = {
      subject: isRule ? "Follow what a person taught" : `Learn from ${id} (${this.#verdict()})`,
      remark: summaries.join("\n\n"),
      trailers,
    };
    const writer = this.rules.keepsNotes ? this.#writer : undefined;
    const overwritten = writer ? await findOverwritten(memory, writer, files) : [];
    if (overwritten.length > 0) journal.append({ type: "memory.overwrote", episode: id, overwritten });
    const lessons: LessonEdits = new Map([
      ...this.#retracted.map((lesson) => [pathOf(lesson), null] as const),
      ...adding(this.#extraction?.lessons ?? []),
    ]);
    const notes = writer ? { base: writer.base, files } : { base: await memory.head() };
    const marked = { ...message, trailers: { ...trailers, Overwrote: overwritten.map(({ path }) => path) } };
    return commitAttested(memory, journal, id, { ...notes, bank: toFiles(lessons), message: marked });
  }

  /** The Actor's summary is left out, since it may repeat what was refused. */
  async refuse(reasons: readonly string[]): Promise<void> {
    const { id: run, journal, memory } = this.#run;
    this.#episode.enter("refusing");
    await memory.refuse(`${run}-${this.id}`, {
      subject: `Refuse the write of ${this.id}`,
      trailers: { ...this.#trailers(), Refused: [...reasons] },
    });
    journal.append({ type: "memory.refused", episode: this.id, reasons: [...reasons] });
  }

  close(fault?: Fault): Promise<LearningResult["status"]> {
    return this.#episode.end(fault);
  }

  /** The machine restores before any step that needs the writer. */
  #writerAt(stage: LearningStage): NoteWriter {
    this.#episode.enter(stage);
    return this.#writer as NoteWriter;
  }

  /** A trajectory as the bank's judge and distiller get it: with the verdict that decides, and with what each source said. */
  #judged({ trajectory, feedback }: Pick<LearningInput, "trajectory" | "feedback">): KeptTrajectory {
    const decision = decide(feedback);
    if (!decision || feedback.every(({ source }) => source === "verifier"))
      return { ...trajectory, ...(decision && { verdict: decision.verdict, report: decision.report }) };
    return { ...trajectory, verdict: decision.verdict, report: describeFeedback(feedback.toReversed()) };
  }

  /** With no feedback, the bank's judge stands in. */
  #verdict(): Verdict {
    return decide(this.#input.feedback)?.verdict ?? VERDICTS[this.#extraction?.assessment.outcome ?? "partial"];
  }

  #trailers(): CommitMessage["trailers"] {
    const { id, task, models, feedback, isRule } = this.#input;
    const judge = this.#extraction?.assessment.judge ?? "verdict";
    return {
      Run: this.#run.id,
      Episode: id,
      ...(!isRule && { Task: task.name, Verdict: this.#verdict() }),
      Judge: [decide(feedback)?.source ?? [], judge === "verdict" ? [] : judge].flat(),
      Model: models.actor.name,
      Agent: isOutside(this.#episode.spec.agent) ? this.#episode.spec.agent.name : [],
      Code: codeOf(task.environment)?.commit ?? [],
    };
  }
}
