import { type Audit, auditFiles, LIMITS } from "../audits/checks.ts";
import { commitAttested } from "../audits/commits.ts";
import type { Finding, Leak } from "../audits/events.ts";
import type { LeakFinder } from "../audits/leaks.ts";
import { attachMemory } from "../memory-dir/attachment.ts";
import type { CommitMessage } from "../memory-dir/message.ts";
import { type Exposure, formatExposure } from "../memory-dir/snapshots.ts";
import type { Actor } from "../roles/actor.ts";
import { notesOf } from "../roles/inventory.ts";
import type { TreeFile } from "../sandbox/archive.ts";
import { MEMORY, type Sandbox } from "../sandbox/contract.ts";
import { download } from "../sandbox/transfer.ts";
import { drive } from "./drive.ts";
import type { Episode } from "./episode.ts";
import { type AuditResult, createLearningMachine, type LearningWork } from "./learning-machine.ts";
import type { Run } from "./run.ts";

export interface Lineage {
  /** The tasks, besides its own, that had a part in this episode. */
  exposed: readonly Exposure[];
  /** Found in the episode's project. */
  leaks: readonly Leak[];
  leakFinder: LeakFinder;
}

/** The I/O of what follows one `pass` or `fail`. */
export class Learning implements LearningWork {
  diagnosis?: string;
  readonly #run: Run;
  readonly #episode: Episode;
  readonly #actor: Actor;
  readonly #finding: Finding;
  readonly #lineage: Lineage;
  #sandbox?: Sandbox;
  #base = "";
  #before: TreeFile[] = [];
  #summaries: string[] = [];
  #audit: Audit = { files: [], findings: [], dropped: [] };
  #leaks: Leak[] = [];

  constructor(run: Run, episode: Episode, lineage: Lineage) {
    this.#run = run;
    this.#episode = episode;
    this.#actor = episode.actor as Actor;
    this.#finding = episode.finding as Finding;
    this.#lineage = lineage;
  }

  /** Resolves to the error that kept it from a commit or a refusal, if one did. */
  async perform(): Promise<string | undefined> {
    try {
      const input = { isDeep: this.#run.kind === "deep" };
      return (await drive(createLearningMachine(this), input, (stage) => this.#episode.enter(stage))).error;
    } finally {
      await this.#episode.release(this.#sandbox);
    }
  }

  async restore(): Promise<void> {
    const { memory, signal } = this.#run;
    signal.throwIfAborted();
    this.#base = await memory.head();
    this.#before = await memory.notes(this.#base);
    this.#sandbox = await this.#episode.restore();
    await attachMemory(this.#sandbox, this.#before);
  }

  async distil(): Promise<void> {
    this.#summaries.push(await this.#actor.distil(this.#sandbox as Sandbox, this.#finding, notesOf(this.#before)));
  }

  async reconcile(): Promise<void> {
    const { files } = await this.#inspect();
    const summary = await this.#actor.reconcile(this.#sandbox as Sandbox, notesOf(files), this.#budgetBytes());
    if (!this.#summaries.includes(summary)) this.#summaries.push(summary);
  }

  async diagnose(): Promise<void> {
    this.diagnosis = await this.#actor.diagnose(this.#sandbox as Sandbox);
  }

  async audit(): Promise<AuditResult> {
    const { journal, settings } = this.#run;
    const episode = this.#episode.id;
    this.#audit = await this.#inspect();
    const { files, findings, dropped } = this.#audit;
    journal.append({ type: "memory.audited", episode, findings, dropped });
    if (findings.length > 0) return "findings";

    const before = new Map(this.#before.map(({ path, content }) => [path, content]));
    const changed = files.filter(({ path, content }) => !before.get(path)?.equals(content));
    const found = changed.flatMap(({ path, content }) => this.#lineage.leakFinder.find(path, content.toString()));
    for (const leak of found) journal.append({ type: "leak.found", episode, ...leak });
    this.#leaks = [...this.#lineage.leaks, ...found];
    return this.#leaks.length > 0 && settings.onLeak === "refuse" ? "leaking" : "clean";
  }

  async mend(): Promise<void> {
    await this.#actor.mend(this.#sandbox as Sandbox, this.#audit.findings);
  }

  async commit(): Promise<void> {
    const { id, task } = this.#episode;
    const exposed: Exposure[] = [
      { task: task.name, digest: task.digest, through: "exploration" },
      ...this.#lineage.exposed,
      ...this.#leaks.map((leak) => ({ ...leak, through: "leak" as const })),
    ];
    const message = {
      subject: `Learn from ${id} (${this.#finding.verdict})`,
      remark: this.#summaries.join("\n\n"),
      trailers: {
        ...this.#trailers(),
        Exposed: [...new Set(exposed.map(formatExposure))],
        Dropped: this.#audit.dropped,
      },
    };
    await commitAttested(this.#run.memory, this.#run.journal, id, {
      base: this.#base,
      files: this.#audit.files,
      message,
    });
  }

  async refuse(): Promise<void> {
    const { id: run, journal, memory } = this.#run;
    const episode = this.#episode.id;
    const leaks = this.#leaks.map(
      ({ place, task }) => `${place} shares a long run of words with the held-out task ${task}.`,
    );
    const reasons = [...this.#audit.findings, ...leaks];
    journal.append({ type: "memory.refused", episode, reasons });
    // The Actor's summary is left out, since it may repeat what was refused.
    await memory.refuse(`${run}-${episode}`, {
      subject: `Refuse the write of ${episode}`,
      trailers: { ...this.#trailers(), Refused: reasons },
    });
  }

  #trailers(): CommitMessage["trailers"] {
    const { id, task } = this.#episode;
    return {
      Run: this.#run.id,
      Episode: id,
      Task: task.name,
      Verdict: this.#finding.verdict,
      Model: this.#run.models.actor.name,
    };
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
