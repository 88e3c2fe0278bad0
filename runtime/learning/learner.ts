import type { Task } from "../../adapters/tasks/task.ts";
import type { Leak, LearningStage } from "../../audits/journal/events.ts";
import type { Feedback, KeptTrajectory, Verdict } from "../../audits/journal/trajectory.ts";
import { commitAttested } from "../../audits/memory/attested-commit.ts";
import { auditLog } from "../../audits/memory/audit-log.ts";
import { type Audit, auditLesson } from "../../audits/memory/checks.ts";
import { findLeaks, type HeldOut, placesOfLessons, placesOfNotes } from "../../audits/memory/leaks.ts";
import type { NoteReader } from "../../audits/memory/note-usage.ts";
import { adding } from "../../memory-dir/bank/lesson.ts";
import { toFiles } from "../../memory-dir/bank/tree.ts";
import type { CommitMessage } from "../../memory-dir/message.ts";
import { type Exposure, formatExposure } from "../../memory-dir/snapshots.ts";
import type { Models } from "../../roles/context.ts";
import { Episode } from "../attempt/episode.ts";
import { NO_RULES } from "../attempt/spec.ts";
import { drive } from "../run/drive.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { usesBank, usesNotes } from "../run/settings.ts";
import { type Extraction, extractLessons } from "./extract-lessons.ts";
import type { LearningResult, LearningRules, LearningSteps, Objections, Written } from "./learning-machine.ts";
import { learningMachine } from "./learning-machine.ts";
import { NoteWriter } from "./note-writer.ts";
export interface LearningInput {
  /** Of the episode that learns. */
  id: string;
  task: Task;
  trajectory: KeptTrajectory;
  /** Notes need it. For lessons alone, the bank's judge can stand in. */
  feedback?: Feedback;
  models: Models;
  /** The waiting episode, if the attempt was ours. Its Actor then goes on in the same conversation. */
  episode?: Episode;
  /** Other tries at the task, by the ids of their episodes, for the lessons to contrast it with. */
  others?: ReadonlyMap<string, KeptTrajectory>;
  rules?: Partial<Pick<LearningRules, "reconciles" | "diagnoses">>;
  /** The tasks, besides its own, that had a part in it. */
  exposed?: readonly Exposure[];
  /** Those that were found in its project, and what to look for in what it writes. */
  leaks?: readonly Leak[];
  heldOut?: HeldOut;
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
  /** What the last audit read and found. */
  #audited: Audit & { leaks: Leak[] } = { files: [], findings: [], dropped: [], leaks: [] };

  constructor(run: Run, input: LearningInput) {
    const { id, task, models, feedback } = input;
    const keepsNotes = usesNotes(run.settings) && Boolean(feedback);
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
    if (!this.#input.episode) this.#episode.begin();
    const [entry] = resumed.episodes.has(episode) ? await auditLog(memory, { run, episode, limit: 1 }) : [];
    if (!entry) return undefined;
    const { commit, refused: reasons } = entry;
    journal.append(
      reasons.length > 0 ? { type: "memory.refused", episode, reasons } : { type: "memory.committed", episode, commit },
    );
    return reasons.length > 0 ? { refused: reasons } : { commit };
  }

  async extract(): Promise<string | undefined> {
    const { trajectory, others = [] } = this.#input;
    this.#episode.enter("extracting");
    this.#extraction = await extractLessons(this.#episode, new Map([[this.id, trajectory], ...others]));
    return this.#extraction.lessons.map(({ title }) => `Lesson: ${title}`).join("\n") || undefined;
  }

  async restore(): Promise<void> {
    const { episode, trajectory } = this.#input;
    this.#episode.enter("restoring");
    this.#writer = await NoteWriter.open(this.#episode, episode ? undefined : trajectory);
  }

  distil(): Promise<string> {
    return this.#writerAt("distilling").distil(this.#input.feedback as Feedback);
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
    const { id, task, exposed = [] } = this.#input;
    const { files, dropped, leaks } = this.#audited;
    this.#episode.enter("committing");
    const exposures: Exposure[] = [
      { task: task.name, digest: task.digest, through: "exploration" },
      ...exposed,
      ...leaks.map((leak) => ({ ...leak, through: "leak" as const })),
    ];
    const trailers = { ...this.#trailers(), Exposed: [...new Set(exposures.map(formatExposure))], Dropped: dropped };
    const message = { subject: `Learn from ${id} (${this.#verdict()})`, remark: summaries.join("\n\n"), trailers };
    const notes =
      this.rules.keepsNotes && this.#writer ? { base: this.#writer.base, files } : { base: await memory.head() };
    return commitAttested(memory, journal, id, {
      ...notes,
      bank: toFiles(adding(this.#extraction?.lessons ?? [])),
      message,
    });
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

  /** With no feedback, the bank's judge stands in. */
  #verdict(): Verdict {
    return this.#input.feedback?.verdict ?? VERDICTS[this.#extraction?.assessment.outcome ?? "partial"];
  }

  #trailers(): CommitMessage["trailers"] {
    const { id, task, models } = this.#input;
    const judge = this.#extraction?.assessment.judge ?? "verdict";
    return {
      Run: this.#run.id,
      Episode: id,
      Task: task.name,
      Verdict: this.#verdict(),
      Judge: judge === "verdict" ? [] : judge,
      Model: models.actor.name,
    };
  }
}
