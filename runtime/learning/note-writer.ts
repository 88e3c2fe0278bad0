import { partition } from "es-toolkit/array";
import type { Feedback } from "../../audits/journal/feedback.ts";
import { type Audit, auditFiles, LIMITS } from "../../audits/memory/checks.ts";
import type { NoteReader } from "../../audits/memory/note-usage.ts";
import { attachMemory, detachMemory } from "../../memory-dir/attachment.ts";
import { TAUGHT } from "../../memory-dir/taught.ts";
import { hashTree, type TreeFile } from "../../primitives/files.ts";
import type { Actor, ActorInput } from "../../roles/actor.ts";
import { notesOf } from "../../roles/inventory.ts";
import type { LoopEnd } from "../../roles/loop/loop.ts";
import { MEMORY, type Sandbox } from "../../sandbox/contract.ts";
import { asEntries } from "../../sandbox/files/archive.ts";
import { download } from "../../sandbox/transfer.ts";
import type { Episode } from "../attempt/episode.ts";
import { warn } from "../run/run.ts";
import { usesNotes } from "../run/settings.ts";
/** An Actor at work on the notes, in a sandbox that has the latest memory. */
export class NoteWriter {
  /** The commit whose notes it began with, and those notes. */
  readonly base: string;
  readonly before: TreeFile[];
  readonly #episode: Episode;
  readonly #actor: Actor;
  readonly #sandbox: Sandbox;

  private constructor(episode: Episode, parts: { actor: Actor; sandbox: Sandbox; base: string; before: TreeFile[] }) {
    this.#episode = episode;
    this.#actor = parts.actor;
    this.#sandbox = parts.sandbox;
    this.base = parts.base;
    this.before = parts.before;
  }

  /** The Actor of the episode's own attempt goes on in a fork of what it left. With `record`, a new Actor reads that first. */
  static async open(episode: Episode, record?: ActorInput["record"]): Promise<NoteWriter> {
    const { memory, settings } = episode.run;
    const base = await memory.head();
    const before = usesNotes(settings) ? await memory.notes(base) : [];
    const sandbox = await episode.candidate.open(before);
    return new NoteWriter(episode, { actor: await episode.actor({ notes: before, record }), sandbox, base, before });
  }

  async distil(feedback: readonly Feedback[]): Promise<string> {
    const end = await this.#actor.distil(this.#sandbox, {
      feedback,
      notes: notesOf(this.before),
      questions: this.#episode.run.questions.open,
    });
    return this.#keepIfDone("Distilling", end, this.before);
  }

  async reconcile(practice: readonly NoteReader[]): Promise<string> {
    const { files, findings } = await this.inspect();
    const end = await this.#actor.reconcile(this.#sandbox, notesOf(files), {
      budgetBytes: this.#budgetBytes(),
      practice,
    });
    return this.#keepIfDone("Reconciling", end, findings.length === 0 ? files : this.before);
  }

  async diagnose(): Promise<string | undefined> {
    const end = await this.#actor.diagnose(this.#sandbox);
    return end.ending === "done" ? end.value : undefined;
  }

  async mend(findings: readonly string[]): Promise<boolean> {
    return (await this.#actor.mend(this.#sandbox, findings)).ending === "done";
  }

  /** Audits the notes as they now stand in the sandbox. Whatever was done to the file of what people taught is dropped. */
  async inspect(): Promise<Audit> {
    // An archive pads its files, so it may be well over the size of what it holds.
    const folder = await download(this.#sandbox, MEMORY, LIMITS.totalMb * 2);
    if ("problem" in folder) return { files: this.before, findings: [`${folder.problem}.`], dropped: [] };
    const [left, own] = partition(folder.entries, standsForTaught);
    const taught = this.before.filter(standsForTaught);
    const audit = auditFiles([...own, ...asEntries(taught)], this.#episode.run.journal.secrets, this.#budgetBytes());
    return hashTree(left) === hashTree(taught)
      ? audit
      : { ...audit, dropped: [...audit.dropped, `the changes to ${TAUGHT}`] };
  }

  /** A step that broke off may have left the notes half rewritten, so they are put back as they were before it. */
  async #keepIfDone(step: string, end: LoopEnd<string>, before: readonly TreeFile[]): Promise<string> {
    if (end.ending === "done") return end.value;
    const summary = `${step} did not finish, and its edits were undone. ${end.reason}`;
    warn(this.#episode.run, `${this.#episode.id}: ${summary}`);
    await detachMemory(this.#sandbox);
    await attachMemory(this.#sandbox, before);
    return summary;
  }

  #budgetBytes(): number {
    return this.#episode.run.settings.memoryBudgetKb * 1024;
  }
}

/** A name in other letters, or a folder of that name, could pass for it. */
function standsForTaught({ path }: TreeFile): boolean {
  return path.split("/")[0]?.toLowerCase() === TAUGHT.toLowerCase();
}
