import { type Audit, auditFiles, auditLesson, LIMITS } from "../audits/checks.ts";
import { commitAttested } from "../audits/commits.ts";
import type { Finding, Leak, Verdict } from "../audits/events.ts";
import { auditLog } from "../audits/history.ts";
import { findLeaks, type HeldOut, placesOfLessons, placesOfNotes } from "../audits/leaks.ts";
import type { EpisodeState } from "../audits/tally.ts";
import type { Assessment } from "../audits/trajectory.ts";
import { UserError } from "../errors.ts";
import { attachMemory, detachMemory } from "../memory-dir/attachment.ts";
import type { Lesson } from "../memory-dir/bank/lesson.ts";
import { adding } from "../memory-dir/bank/lesson.ts";
import { toFiles } from "../memory-dir/bank/tree.ts";
import type { CommitMessage } from "../memory-dir/message.ts";
import { type Exposure, formatExposure } from "../memory-dir/snapshots.ts";
import type { Actor } from "../roles/actor.ts";
import { notesOf } from "../roles/inventory.ts";
import type { Outcome } from "../roles/loop.ts";
import { MEMORY, type Sandbox } from "../sandbox/contract.ts";
import { download } from "../sandbox/transfer.ts";
import type { TreeFile } from "../trees.ts";
import { drive } from "./drive.ts";
import type { Episode } from "./episode.ts";
import { type AuditResult, createLearningMachine, type LearningRules, type LearningWork } from "./learning-machine.ts";
import type { Run } from "./run.ts";
import { usesBank, usesNotes } from "./run-bank.ts";

export type LearningSteps = Pick<LearningRules, "reconciles" | "diagnoses">;

export interface Lineage {
  /** The tasks, besides its own, that had a part in this episode. */
  exposed: readonly Exposure[];
  /** Found in the episode's project. */
  leaks: readonly Leak[];
  heldOut: HeldOut;
  /** The episodes of earlier explorations, for what they read. */
  earlier: readonly EpisodeState[];
  /** Other tries at its task, to contrast it with. */
  siblings?: readonly Episode[];
}

/** The I/O of what follows one `pass` or `fail`. */
export class Learning implements LearningWork {
  readonly #run: Run;
  readonly #episode: Episode;

  readonly #lineage: Lineage;
  #actor?: Actor;
  #sandbox?: Sandbox;
  #base = "";
  #before: TreeFile[] = [];
  #summaries: string[] = [];
  #audit: Audit = { files: [], findings: [], dropped: [] };
  #leaks: Leak[] = [];
  #lessons: Lesson[] = [];
  #assessment?: Assessment & { judge: string };
  #isMendUnfinished = false;

  constructor(run: Run, episode: Episode, lineage: Lineage) {
    this.#run = run;
    this.#episode = episode;

    this.#lineage = lineage;
  }

  /** Resolves to the error that kept it from a commit or a refusal, if one did. The episode's end frees the sandbox. */
  async perform(steps: LearningSteps, onDistilling = (): void => {}): Promise<string | undefined> {
    if (await this.#isWritten()) return undefined;
    const { settings } = this.#run;
    const rules = { ...steps, keepsNotes: usesNotes(settings), keepsLessons: usesBank(settings) };
    const announce = (stage: string): void => {
      this.#episode.enter(stage);
      if (stage === "distilling") onDistilling();
    };
    return (await drive(createLearningMachine(this), rules, announce)).error;
  }

  async extract(): Promise<void> {
    this.#run.signal.throwIfAborted();
    const { assessment, lessons } = await this.#run.bank
      .learnFrom([this.#episode, ...(this.#lineage.siblings ?? [])])
      .catch((error: unknown) => (error instanceof UserError ? this.#run.health.fail(error) : Promise.reject(error)));
    this.#assessment = assessment;
    this.#lessons = lessons;
    if (lessons.length > 0) this.#summaries.push(lessons.map(({ title }) => `Lesson: ${title}`).join("\n"));
  }

  async restore(): Promise<void> {
    const { memory, signal, settings } = this.#run;
    signal.throwIfAborted();
    this.#base = await memory.head();
    this.#before = usesNotes(settings) ? await memory.notes(this.#base) : [];
    this.#sandbox = await this.#episode.candidate.open(this.#before);
    this.#actor = await this.#episode.actor();
  }

  async distil(): Promise<void> {
    const outcome = await (this.#actor as Actor).distil(
      this.#sandbox as Sandbox,
      this.#episode.finding as Finding,
      notesOf(this.#before),
    );
    await this.#keepIfDone("Distilling", outcome, this.#before);
  }

  async reconcile(): Promise<void> {
    const { files, findings } = await this.#inspect();
    const outcome = await (this.#actor as Actor).reconcile(this.#sandbox as Sandbox, notesOf(files), {
      budgetBytes: this.#budgetBytes(),
      practice: [...this.#lineage.earlier, ...this.#run.tally.ownEpisodes],
    });
    await this.#keepIfDone("Reconciling", outcome, findings.length === 0 ? files : this.#before);
  }

  async diagnose(): Promise<void> {
    const outcome = await (this.#actor as Actor).diagnose(this.#sandbox as Sandbox);
    if (outcome.ending === "done")
      this.#run.journal.append({ type: "diagnosis.given", episode: this.#episode.id, diagnosis: outcome.value });
  }

  async audit(): Promise<AuditResult> {
    const { journal, settings } = this.#run;
    const episode = this.#episode.id;
    // A mend that broke off may have left anything, so the findings stand.
    if (usesNotes(settings) && !this.#isMendUnfinished) this.#audit = await this.#inspect();
    this.#run.health.requireDiskSpace();
    const faults = this.#lessons.flatMap((lesson) => auditLesson(lesson, journal.secrets) ?? []);
    if (faults.length > 0) {
      this.#audit.findings.push(...faults.map((fault) => `The bank: ${fault}.`));
      return "unmendable";
    }
    const { files, findings, dropped } = this.#audit;
    journal.append({ type: "memory.audited", episode, findings, dropped });
    if (findings.length > 0) return "findings";

    const before = new Map(this.#before.map(({ path, content }) => [path, content]));
    const changed = files.filter(({ path, content }) => !before.get(path)?.equals(content));
    const found = await findLeaks(
      [...placesOfNotes(changed), ...placesOfLessons(this.#lessons)],
      this.#lineage.heldOut,
    );
    for (const leak of found) journal.append({ type: "leak.found", episode, ...leak });
    this.#leaks = [...this.#lineage.leaks, ...found];
    return this.#leaks.length > 0 && settings.onLeak === "refuse" ? "unmendable" : "clean";
  }

  async mend(): Promise<void> {
    const outcome = await (this.#actor as Actor).mend(this.#sandbox as Sandbox, this.#audit.findings);
    this.#isMendUnfinished = outcome.ending !== "done";
  }

  async commit(): Promise<void> {
    const { id, task } = this.#episode;
    const exposed: Exposure[] = [
      { task: task.name, digest: task.digest, through: "exploration" },
      ...this.#lineage.exposed,
      ...this.#leaks.map((leak) => ({ ...leak, through: "leak" as const })),
    ];
    const message = {
      subject: `Learn from ${id} (${this.#verdict()})`,
      remark: this.#summaries.join("\n\n"),
      trailers: {
        ...this.#trailers(),
        Exposed: [...new Set(exposed.map(formatExposure))],
        Dropped: this.#audit.dropped,
      },
    };
    const { memory, journal, settings } = this.#run;
    const notes = usesNotes(settings) ? { base: this.#base, files: this.#audit.files } : { base: await memory.head() };
    await commitAttested(memory, journal, id, { ...notes, bank: toFiles(adding(this.#lessons)), message });
  }

  async refuse(): Promise<void> {
    const { id: run, journal, memory } = this.#run;
    const episode = this.#episode.id;
    const leaks = this.#leaks.map(
      ({ place, task }) => `${place} shares a long run of words with the held-out task ${task}.`,
    );
    const reasons = [...this.#audit.findings, ...leaks];

    // The Actor's summary is left out, since it may repeat what was refused.
    await memory.refuse(`${run}-${episode}`, {
      subject: `Refuse the write of ${episode}`,
      trailers: { ...this.#trailers(), Refused: reasons },
    });
    journal.append({ type: "memory.refused", episode, reasons });
  }

  /** A step that broke off may have left the notes half rewritten, so they are put back as they were before it. */
  async #keepIfDone(step: string, outcome: Outcome<string>, before: readonly TreeFile[]): Promise<void> {
    const summary =
      outcome.ending === "done"
        ? outcome.value
        : `${step} did not finish, and its edits were undone. ${outcome.reason}`;
    if (!this.#summaries.includes(summary)) this.#summaries.push(summary);
    if (outcome.ending === "done") return;
    this.#run.journal.append({ type: "run.warned", message: `${this.#episode.id}: ${summary}` });
    await detachMemory(this.#sandbox as Sandbox);
    await attachMemory(this.#sandbox as Sandbox, before);
  }

  /** Git is asked, since a process may die between a commit and the journal's line about it. */
  async #isWritten(): Promise<boolean> {
    const { id: run, memory, journal, past, tally } = this.#run;
    const episode = this.#episode.id;
    if (!past.episodes.has(episode)) return false;
    const [entry] = await auditLog(memory, { run, episode, limit: 1 });
    if (entry?.refused.length) journal.append({ type: "memory.refused", episode, reasons: entry.refused });
    else if (entry && !tally.episodes.get(episode)?.commit)
      journal.append({ type: "memory.committed", episode, commit: entry.commit });
    return Boolean(entry);
  }

  #trailers(): CommitMessage["trailers"] {
    const { id, task } = this.#episode;
    return {
      Run: this.#run.id,
      Episode: id,
      Task: task.name,
      Verdict: this.#verdict(),
      Judge: this.#assessment && this.#assessment.judge !== "verdict" ? this.#assessment.judge : [],
      Model: this.#run.models.actor.name,
    };
  }

  /** With no Verifier, the judge stands in. */
  #verdict(): Verdict {
    const judged = { success: "pass", failure: "fail", partial: "unverified", error: "unverified" } as const;
    return this.#episode.finding?.verdict ?? judged[this.#assessment?.outcome ?? "partial"];
  }

  #budgetBytes(): number {
    return this.#run.settings.memoryBudgetKb * 1024;
  }

  async #inspect(): Promise<Audit> {
    // An archive pads its files, so it may be well over the size of what it holds.
    const folder = await download(this.#sandbox as Sandbox, MEMORY, LIMITS.totalMb * 2);
    if ("problem" in folder) return { files: this.#before, findings: [`${folder.problem}.`], dropped: [] };
    return auditFiles(folder.entries, this.#run.journal.secrets, this.#budgetBytes());
  }
}
