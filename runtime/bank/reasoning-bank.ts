import { basename, posix } from "node:path";
import { uniqBy } from "es-toolkit/array";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { readRecords, toRecords } from "../../adapters/exports/bank-records.ts";
import { openEmbedder } from "../../adapters/models/embedders.ts";
import { KEY_VARIABLES } from "../../adapters/models/providers.ts";
import { isUnusedSince } from "../../audits/journal/bank-journal.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import type { Usage } from "../../audits/journal/spending.ts";
import type { Assessment, KeptTrajectory, Trajectory } from "../../audits/journal/trajectory.ts";
import { keepTrajectory } from "../../audits/journal/trajectory.ts";
import { auditLesson } from "../../audits/memory/checks.ts";
import { Workspace } from "../../audits/workspace/workspace.ts";
import { consolidate, describeAction, describeCounts, settle } from "../../memory-dir/bank/consolidation.ts";
import { isWithheld, type Lesson, pathOf } from "../../memory-dir/bank/lesson.ts";
import { type Hit, LessonIndex } from "../../memory-dir/bank/lesson-index.ts";
import type { CommitMessage } from "../../memory-dir/message.ts";
import { WriteConflict } from "../../memory-dir/store.ts";
import { decodeText } from "../../primitives/decoding.ts";
import { UserError } from "../../primitives/errors.ts";
import { count } from "../../primitives/text.ts";
import { assess, distil } from "../../roles/bank/pipeline.ts";
import { type BankOptions, MAX_K, openRanker, type SettledOptions, settleOptions } from "./bank-options.ts";
import { type Consolidation, countsOf, type Learned } from "./outcomes.ts";
import { Reviewers } from "./reviewers.ts";
import { keepSteps, readSteps } from "./steps.ts";
import { GitStorage, MemoryStorage, type Storage } from "./storage.ts";

const DAY_MS = 86_400_000;
const WRITE_TRIES = 5;
const MAX_ACTIONS_LISTED = 200;

/** Lessons from trajectories, retrieved by relevance. Extend it, or pass functions, to judge or distil in your own way. */
export class ReasoningBank {
  readonly namespace: string;
  /** `lexical`, or the embedder's name. */
  readonly ranking: string;
  readonly #options: SettledOptions;
  readonly #secrets: Secrets;
  readonly #storage: Storage;
  readonly #index: LessonIndex;
  readonly #reviewers: Reviewers;
  /** The index and the storage's place in the history move together. */
  readonly #oneAtATime = pLimit(1);
  readonly #known = new WeakMap<Trajectory, { json: string; isStored?: boolean; judgement?: Assessment }>();

  constructor(options: BankOptions = {}) {
    this.#options = settleOptions(options);
    const {
      namespace,
      workspace = ".",
      branch,
      variables = {},
      secrets = [],
      inMemory,
      enableMofloDb,
      vectorDimension,
    } = this.#options;
    const embedder = openEmbedder(options.embedder, options);
    this.namespace = namespace;
    this.ranking = embedder?.name ?? "lexical";
    this.#secrets = new Secrets([...secrets, ...KEY_VARIABLES.flatMap((name) => variables[name] ?? [])]);
    this.#storage =
      (inMemory ?? enableMofloDb === false)
        ? new MemoryStorage(this.#secrets)
        : new GitStorage(
            new Workspace(workspace, { branch, searchPath: variables.PATH }),
            this.#secrets,
            this.#options,
          );
    this.#reviewers = new Reviewers(this.#options, this.#storage, this.#secrets);
    this.#index = new LessonIndex(() => openRanker(embedder, this.#storage.indexFolder, vectorDimension));
  }

  /** What its model calls have cost. */
  get usage(): Usage {
    return this.#reviewers.usage;
  }

  /** Reads the lessons now, and not at their first use. */
  async initialize(): Promise<void> {
    await this.#current(async () => {});
  }

  /** Waits for the work under way. Nothing else needs closing. */
  async shutdown(): Promise<void> {
    await this.#oneAtATime(() => {});
  }

  /** Returns its id. */
  storeTrajectory(trajectory: Trajectory): string {
    this.#requireWritable();
    const { kept, known } = this.#take(trajectory);
    if (!known.isStored) this.#storage.journal().append({ type: "trajectory.recorded", trajectory: kept });
    known.isStored = true;
    return kept.id;
  }

  /** The latest with this id. Those of runs are in their journals. */
  async getTrajectory(id: string): Promise<KeptTrajectory | undefined> {
    let found: KeptTrajectory | undefined;
    for await (const trajectory of this.#storage.trajectories()) if (trajectory.id === id) found = trajectory;
    return found;
  }

  async judge(trajectory: Trajectory): Promise<Assessment> {
    const { kept, known } = this.#take(trajectory);

    known.judgement ??= await assess(kept, this.#options, this.#reviewers.about(kept));
    return { ...known.judgement };
  }

  /** Stores the trajectory's lessons, and resolves to the first. Null if it teaches none, as below the threshold. */
  async distill(trajectory: Trajectory): Promise<Lesson | null> {
    return (await this.distillBatch([trajectory]))[0] ?? null;
  }

  async distillBatch(trajectories: readonly Trajectory[]): Promise<Lesson[]> {
    return (await this.record(trajectories)).trajectories.flatMap(({ lessons }) => lessons);
  }

  /** Stores, judges and distils, with one commit for all. If a model fails, what was distilled until then is kept. */
  async record(given: Trajectory | readonly Trajectory[]): Promise<Learned> {
    this.#requireWritable();
    const all = [given].flat().map((trajectory) => ({ trajectory, kept: this.#take(trajectory).kept }));
    const trajectories: Learned["trajectories"] = [];
    const store = (): ReturnType<Storage["add"]> =>
      this.#add(
        trajectories.flatMap(({ lessons }) => lessons),
        `Learn from ${all.length === 1 ? all[0]?.kept.id : count(trajectories.length, "trajectory", "trajectories")}`,
        [...new Set(trajectories.flatMap(({ lessons, judgement }) => (lessons.length > 0 ? judgement.judge : [])))],
      );
    try {
      for (const { trajectory, kept } of all) {
        if (!this.#known.get(trajectory)?.isStored) this.storeTrajectory(trajectory);
        const judgement = { judge: "own", ...(await this.judge(trajectory)) };
        const origin = { namespace: this.namespace, secrets: this.#secrets, reviewer: this.#reviewers.about(kept) };
        const lessons =
          kept.outcome === "error"
            ? []
            : await distil([{ trajectory: kept, assessment: judgement }], this.#options, origin);
        for (const lesson of lessons) this.#requireClean(lesson, `The trajectory ${kept.id}`);
        trajectories.push({ id: kept.id, judgement, lessons });
      }
    } catch (error) {
      await store();
      throw error;
    }
    const { added, commit } = await store();
    return { trajectories, added: added.length, commit };
  }

  /** By a vector of the bank's embedder. */
  retrieve(vector: ArrayLike<number>, k?: number): Promise<Hit[]> {
    return this.#retrieve(typeof vector === "string" ? vector : new Float32Array(vector), k);
  }

  retrieveByContent(text: string, k?: number): Promise<Hit[]> {
    return this.#retrieve(text, k);
  }

  /** Oldest first, the withheld ones too. */
  list(): Promise<Lesson[]> {
    return this.#current(async () =>
      structuredClone([...this.#index.lessons.values()]).sort(
        (one, other) => one.created.localeCompare(other.created) || one.number - other.number,
      ),
    );
  }

  /** Prunes, flags contradictions, and removes or merges near copies, all in one commit. */
  consolidate({ dryRun = false } = {}): Promise<Consolidation> {
    if (!dryRun) this.#requireWritable();
    return this.#current(async () => {
      const [use, cutoff] = [await this.#storage.use(), Date.now() - this.#options.maxPatternAgeDays * DAY_MS];
      const { actions, edits, lessons } = await consolidate(this.#index, {
        ...this.#options,
        isStale: (lesson) => isUnusedSince(lesson, cutoff, use),
      });
      const remark = [describeCounts(actions), ...actions.slice(0, MAX_ACTIONS_LISTED).map(describeAction)].join("\n");
      const commit =
        dryRun || edits.size === 0
          ? null
          : await this.#storage.edit(edits, this.#message(`Consolidate ${this.namespace}`, remark));
      return {
        ...countsOf(actions),
        before: this.#index.lessons.size,
        after: lessons.size,
        withheld: [...lessons.values()].filter(isWithheld).length,
        actions,
        commit,
      };
    });
  }

  /** Ends a contradiction: these lessons are given out again, and the others that contradict them are deleted. */
  settle(keep: readonly string[]): Promise<{ removed: string[]; commit: string | null }> {
    this.#requireWritable();
    return this.#current(async () => {
      const edits = settle(this.#index.lessons, keep);
      const removed = [...edits].flatMap(([path, lesson]) => (lesson ? [] : posix.basename(path, ".md")));
      return {
        removed,
        commit: edits.size > 0 ? await this.#storage.edit(edits, this.#message(`Settle for ${keep.join(", ")}`)) : null,
      };
    });
  }

  /** Takes ReasoningBank's JSON Lines, whole or not at all. `name` stands in messages and in the commit. */
  async importJsonLines(
    text: string,
    name = "the text",
  ): Promise<{ records: number; lessons: number; added: number; commit: string | null }> {
    this.#requireWritable();
    const records = readRecords(decodeText(Buffer.from(text)), name, {
      namespace: this.namespace,
      created: new Date().toISOString(),
    });
    for (const { place, lessons } of records) for (const lesson of lessons) this.#requireClean(lesson, place);
    const lessons = records.flatMap((record) => record.lessons);
    const overruled = await this.#current(
      async () => new Set([...this.#index.lessons.values()].flatMap(({ overrules = [] }) => overrules)),
    );
    const { added, commit } = await this.#add(
      lessons.filter(({ id }) => !overruled.has(id)),
      `Import ${basename(name)}`,
    );
    const isNew = new Set(added.map(({ trajectory }) => trajectory));
    keepSteps(
      this.#storage,
      records.filter(({ trajectory }) => isNew.has(trajectory)),
    );
    return { records: records.length, lessons: lessons.length, added: added.length, commit };
  }

  /** As ReasoningBank's JSON Lines, without the withheld lessons. */
  async exportJsonLines(): Promise<string> {
    const lessons = (await this.list()).filter((lesson) => !isWithheld(lesson));
    for (const lesson of lessons) this.#requireClean(lesson, `bank:${pathOf(lesson)}`);
    const steps = await readSteps(this.#storage);
    return toRecords(lessons, steps)
      .map((record) => `${this.#secrets.toJson(record)}\n`)
      .join("");
  }

  #retrieve(query: string | Float32Array, k = this.#options.retrievalK): Promise<Hit[]> {
    return this.#current(async () => {
      if (!Number.isInteger(k) || k < 0 || k > MAX_K)
        throw new UserError(`${k} lessons cannot be retrieved.`, { fix: `Ask for 0 to ${MAX_K}.` });
      const hits = await this.#index.retrieve(typeof query === "string" ? this.#secrets.mask(query) : query, {
        ...this.#options,
        k,
      });
      if (hits.length > 0 && this.#options.frozen === undefined)
        this.#storage
          .journal()
          .append({ type: "lessons.retrieved", lessons: hits.map(({ memory }) => pathOf(memory)) });
      return hits;
    });
  }

  /** Does the work on the latest lessons. */
  #current<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#retrying(async () => {
      this.#index.apply(await this.#storage.changes());
      return work();
    });
  }

  #add(lessons: readonly Lesson[], subject: string, judges: string[] = []): ReturnType<Storage["add"]> {
    const describe = (added: readonly Lesson[]): CommitMessage =>
      this.#message(
        subject,
        added.length > 5 ? count(added.length, "lesson") : added.map(({ title }) => title).join("\n"),
        judges,
      );
    return this.#retrying(() =>
      this.#storage.add(
        uniqBy(lessons, ({ id }) => id),
        describe,
      ),
    );
  }

  /** Another process may change a lesson between the reading and the writing. The work then starts again. */
  #retrying<Result>(work: () => Promise<Result>): Promise<Result> {
    const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof WriteConflict;
    return this.#oneAtATime(() => pRetry(work, { retries: WRITE_TRIES - 1, minTimeout: 0, shouldRetry }));
  }

  #message(subject: string, remark?: string, judges: string[] = []): CommitMessage {
    return {
      subject,
      remark,
      trailers: { Person: this.#options.author ?? "a program", Namespace: this.namespace, Judge: judges },
    };
  }

  /** Remembers whether a trajectory was stored and how it was judged, unless the caller has changed that object since. */
  #take(trajectory: Trajectory) {
    const kept = keepTrajectory(trajectory, this.#secrets);
    const json = JSON.stringify(kept);
    const earlier = this.#known.get(trajectory);
    const known = earlier?.json === json ? earlier : { json };
    this.#known.set(trajectory, known);
    return { kept, known };
  }

  #requireClean(lesson: Lesson, place: string): void {
    const finding = auditLesson(lesson, this.#secrets);
    if (finding) throw new UserError(`${place}: ${finding}.`, { fix: "Take that out, and try again." });
  }

  #requireWritable(): void {
    const { frozen } = this.#options;
    if (frozen !== undefined)
      throw new UserError(`The snapshot "${frozen}" never changes.`, {
        fix: "Leave out `frozen` to write to the bank.",
      });
  }
}

export async function createInitializedReasoningBank(options?: BankOptions): Promise<ReasoningBank> {
  const bank = new ReasoningBank(options);
  await bank.initialize();
  return bank;
}
