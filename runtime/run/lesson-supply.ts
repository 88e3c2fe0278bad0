import pLimit from "p-limit";
import type { Task } from "../../adapters/tasks/task.ts";
import { Journal } from "../../audits/journal/journal.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import type { Lesson, Source } from "../../memory-dir/bank/lesson.ts";
import { adviceText, isWithheld, MAX_QUERY_LENGTH, pathOf, sourcesOf } from "../../memory-dir/bank/lesson.ts";
import { LessonIndex } from "../../memory-dir/bank/lesson-index.ts";
import type { Embedder } from "../../memory-dir/bank/ranker.ts";
import { changedLessons, namespacesAt } from "../../memory-dir/bank/tree.ts";
import { type MemoryStore, statementsAt } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { isWithin, type TreeFile } from "../../primitives/files.ts";
import { abridge, wordsOf } from "../../primitives/text.ts";
import { openRanker } from "../bank/bank-options.ts";
import { type Settings, usesBank } from "./settings.ts";

/** How many of the latest lessons a Curriculum gets a copy of. */
const CURRICULUM_LESSONS = 200;
/** How many a model compares with what a person has taught. */
const RELATED_LESSONS = 40;

/** Refuses a measurement whose arm with memory would silently have none. */
export async function requireMemoryToGive(
  store: MemoryStore | undefined,
  commit: string | undefined,
  { memory, namespace }: Settings,
): Promise<void> {
  const namespaces = store && commit ? await namespacesAt(store, commit) : [];
  const hasNotes = store && commit && (await store.notes(commit)).length > 0;
  const isTaught = store && commit && (await statementsAt(store, commit)).length > 0;
  const isGiven = isTaught || (memory !== "bank" && hasNotes) || (memory !== "notes" && namespaces.includes(namespace));
  if (isGiven || (memory !== "bank" && namespaces.length === 0)) return;
  const held = [hasNotes && "notes", namespaces.length > 0 && `lessons in ${namespaces.join(", ")}`]
    .filter(Boolean)
    .join(", and ");
  throw new UserError(
    `With --memory ${memory} and the namespace ${namespace}, the Actor would get nothing of this memory, which holds ${held || "nothing"}.`,
    {
      fix: "Change --memory or --namespace, or learn some lessons first.",
    },
  );
}

export interface LessonRequest {
  episode: string;
  task: Task;
  commit: string;
  /** A file or folder that is left out of the memory. */
  without?: string;
  /** Only in practice is a task given the lessons that came from itself. */
  isPractice: boolean;
  /** Counts the retrieval towards keeping these lessons. What an evaluation retrieves must not decide that. */
  isCounted: boolean;
}

interface SupplyContext {
  workspace: Workspace;
  memory: MemoryStore;
  settings: Settings;
  journal: Journal;
}

/** Gives a run's roles the lessons of the reasoning bank. One index follows whichever commit is asked for. */
export class LessonSupply {
  readonly #context: SupplyContext;
  readonly #ranking: string;
  readonly #index: LessonIndex;
  readonly #oneAtATime = pLimit(1);
  #commit: string | null = null;

  constructor(context: SupplyContext, embedder: Embedder | undefined) {
    this.#context = context;
    this.#ranking = embedder?.name ?? "lexical";
    this.#index = new LessonIndex(() =>
      openRanker(embedder, context.workspace.indexFolder(context.settings.namespace)),
    );
  }

  /** Retrieves the lessons for an attempt, and journals them. */
  async give(request: LessonRequest): Promise<Lesson[]> {
    const { episode, task, commit, isCounted } = request;
    const { settings, journal, workspace } = this.#context;
    if (!usesBank(settings)) return [];
    const query = journal.secrets.mask(task.instruction);
    const accepts = this.acceptorFor(request);
    const hits = await this.#at(commit, async () =>
      this.#index.lessons.size > 0 || settings.memory === "bank"
        ? this.#index.retrieve(query, { ...settings, k: settings.retrievalK, accepts })
        : undefined,
    );
    if (!hits) return [];
    const lessons = hits.map(({ memory, relevanceScore: relevance }) => ({
      path: `bank:${pathOf(memory)}`,
      relevance,
    }));
    journal.append({ type: "lessons.given", episode, ranking: this.#ranking, namespace: settings.namespace, lessons });
    const paths = hits.map(({ memory }) => pathOf(memory));
    if (isCounted)
      new Journal(workspace.bankJournal, journal.secrets).append({ type: "lessons.retrieved", lessons: paths });
    return hits.map(({ memory }) => memory);
  }

  /** Tells the lessons that an attempt may be given. */
  acceptorFor({
    task,
    without,
    isPractice,
  }: Pick<LessonRequest, "task" | "without" | "isPractice">): (lesson: Lesson) => boolean {
    const { settings, journal } = this.#context;
    const words = (text: string): string => wordsOf(text).join(" ");
    const own = words(abridge(journal.secrets.mask(task.instruction), MAX_QUERY_LENGTH));
    const isOwn = (source: Source): boolean =>
      source.digest === task.digest || source.task === task.name || words(source.query) === own;
    return (lesson) =>
      usesBank(settings) &&
      !isWithin(`bank:${pathOf(lesson)}`, without) &&
      (Boolean(isPractice || settings.sameTask) || !sourcesOf(lesson).some(isOwn));
  }

  /** The lessons that a statement may bear on: all of a small bank, and otherwise the nearest. */
  related(commit: string, text: string): Promise<Lesson[]> {
    return this.#at(commit, async () => {
      if (this.#index.lessons.size <= RELATED_LESSONS) return [...this.#index.lessons.values()];
      const hits = await this.#index.retrieve(text, { k: RELATED_LESSONS, mmrLambda: 1, minRelevance: 0 });
      return hits.map(({ memory }) => memory);
    });
  }

  /** The latest lessons as files, for a Curriculum to read. */
  async copyAt(commit: string): Promise<TreeFile[]> {
    if (!usesBank(this.#context.settings)) return [];
    const lessons = await this.#at(commit, async () =>
      [...this.#index.lessons.values()].filter((lesson) => !isWithheld(lesson)),
    );
    const latest = lessons.sort((one, other) => other.created.localeCompare(one.created)).slice(0, CURRICULUM_LESSONS);
    return latest.map((lesson) => ({
      path: `bank.lessons/${lesson.id}.md`,
      content: Buffer.from(`${adviceText(lesson)}\n`),
      executable: false,
    }));
  }

  #at<Result>(commit: string, work: () => Promise<Result>): Promise<Result> {
    return this.#oneAtATime(async () => {
      const { memory, settings } = this.#context;
      if (commit !== this.#commit)
        this.#index.apply(await changedLessons(memory, this.#commit, commit, settings.namespace));
      this.#commit = commit;
      return work();
    });
  }
}
