import { type BankUse, countUse, noUse, readUse } from "../../audits/journal/bank-journal.ts";
import type { JournalEvent } from "../../audits/journal/events.ts";
import { Journal, readJournal } from "../../audits/journal/journal.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import type { KeptTrajectory } from "../../audits/journal/trajectory.ts";
import { commitAttested } from "../../audits/memory/attested-commit.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { adding, type Lesson, type LessonEdits, pathOf } from "../../memory-dir/bank/lesson.ts";
import { changedLessons, filesAt, toFiles } from "../../memory-dir/bank/tree.ts";
import type { CommitMessage } from "../../memory-dir/message.ts";
import { readSnapshot } from "../../memory-dir/snapshots.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import type { TranscriptContext } from "../../roles/loop/transcript.ts";

/** Where a bank keeps its lessons and its journal. */
export interface Storage {
  /** Undefined if nothing is to be cached. */
  readonly indexFolder?: string;
  /** Made on first use, so that reading leaves no trace in a folder that has no bank. */
  journal(): TranscriptContext["journal"];
  trajectories(): AsyncIterable<KeptTrajectory>;
  use(): Promise<BankUse>;
  /** What has changed since the last call. */
  changes(): Promise<LessonEdits>;
  /** Stores those that are new. */
  add(
    lessons: readonly Lesson[],
    describe: (added: readonly Lesson[]) => CommitMessage,
  ): Promise<{ added: Lesson[]; commit: string | null }>;
  /** Edits the lessons as `changes` last gave them. Rejects with `WriteConflict` if one of them has changed since. */
  edit(edits: LessonEdits, message: CommitMessage): Promise<string | null>;
}

export class MemoryStorage implements Storage {
  readonly #secrets: Secrets;
  readonly #trajectories: KeptTrajectory[] = [];
  readonly #use = noUse();
  readonly #paths = new Set<string>();
  #changes: LessonEdits = new Map();

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  journal(): TranscriptContext["journal"] {
    const append = (event: JournalEvent): void => {
      if (event.type === "trajectory.recorded") this.#trajectories.push(event.trajectory);
      countUse(this.#use, { ...event, at: new Date().toISOString() });
    };
    return { append, keep: () => "", secrets: this.#secrets };
  }

  async *trajectories(): AsyncIterable<KeptTrajectory> {
    yield* this.#trajectories;
  }

  async use(): Promise<BankUse> {
    return this.#use;
  }

  async changes(): Promise<LessonEdits> {
    const changes = this.#changes;
    this.#changes = new Map();
    return changes;
  }

  async add(lessons: readonly Lesson[]): ReturnType<Storage["add"]> {
    const added = lessons.filter((lesson) => !this.#paths.has(pathOf(lesson)));
    return { added, commit: await this.edit(adding(added)) };
  }

  async edit(edits: LessonEdits): Promise<null> {
    for (const [path, lesson] of edits) {
      this.#changes.set(path, structuredClone(lesson));
      this.#paths[lesson ? "add" : "delete"](path);
    }
    return null;
  }
}

/** The lessons of one namespace in a workspace's memory, which other processes may be writing too. */
export class GitStorage implements Storage {
  readonly indexFolder: string;
  readonly #workspace: Workspace;
  readonly #secrets: Secrets;
  readonly #namespace: string;
  readonly #frozen?: string;
  #memory?: MemoryStore;
  #journal?: Journal;
  #seen: string | null = null;

  constructor(workspace: Workspace, secrets: Secrets, { namespace, frozen }: { namespace: string; frozen?: string }) {
    this.indexFolder = workspace.indexFolder(namespace);
    this.#workspace = workspace;
    this.#secrets = secrets;
    this.#namespace = namespace;
    this.#frozen = frozen;
  }

  journal(): Journal {
    if (!this.#journal) this.#workspace.prepare();
    this.#journal ??= new Journal(this.#workspace.bankJournal, this.#secrets);
    return this.#journal;
  }

  async *trajectories(): AsyncIterable<KeptTrajectory> {
    for await (const { trajectory } of readJournal(this.#workspace.bankJournal, ["trajectory.recorded"]))
      yield trajectory;
  }

  use(): Promise<BankUse> {
    return readUse(this.#workspace);
  }

  async changes(): Promise<LessonEdits> {
    this.#memory ??= await this.#workspace.findMemory();
    const commit =
      this.#frozen === undefined
        ? await this.#memory?.head()
        : (this.#seen ?? (await readSnapshot(this.#memory, this.#frozen)).commit);
    if (!this.#memory || !commit || commit === this.#seen) return new Map();
    const changes = await changedLessons(this.#memory, this.#seen, commit, this.#namespace);
    this.#seen = commit;
    return changes;
  }

  async add(
    lessons: readonly Lesson[],
    describe: (added: readonly Lesson[]) => CommitMessage,
  ): ReturnType<Storage["add"]> {
    if (lessons.length === 0) return { added: [], commit: null };
    this.#memory ??= await this.#workspace.createMemory();
    const base = await this.#memory.head();
    const present = await filesAt(this.#memory, base, lessons.map(pathOf));
    const added = lessons.filter((lesson) => !present.get(pathOf(lesson)));
    return { added, commit: added.length > 0 ? await this.#commit(base, adding(added), describe(added)) : null };
  }

  edit(edits: LessonEdits, message: CommitMessage): Promise<string> {
    return this.#commit(this.#seen as string, edits, message);
  }

  #commit(base: string, edits: LessonEdits, message: CommitMessage): Promise<string> {
    const ledger = new Journal(this.#workspace.ledger, this.#secrets);
    return commitAttested(this.#memory as MemoryStore, ledger, null, { base, bank: toFiles(edits), message });
  }
}
