import pLimit from "p-limit";
import { Journal } from "../audits/journal.ts";
import type { Assessment } from "../audits/trajectory.ts";
import { isWithin } from "../audits/usage.ts";
import { UserError } from "../errors.ts";
import type { Lesson, Source } from "../memory-dir/bank/lesson.ts";
import { adviceText, isWithheld, MAX_QUERY_LENGTH, pathOf, sourcesOf } from "../memory-dir/bank/lesson.ts";
import { Shelf } from "../memory-dir/bank/shelf.ts";
import type { Embedder } from "../memory-dir/bank/space.ts";
import { changedLessons, namespacesAt } from "../memory-dir/bank/tree.ts";
import type { MemoryStore } from "../memory-dir/store.ts";
import { assess, distil } from "../roles/bank/pipeline.ts";
import { Reviewer } from "../roles/bank/reviewer.ts";
import { windowOf } from "../roles/context.ts";
import { abridge, wordsOf } from "../text.ts";
import type { TreeFile } from "../trees.ts";
import { openSpace } from "./bank/options.ts";
import type { Episode, EpisodeSpec } from "./episode.ts";
import type { Run, RunOptions } from "./run.ts";
import type { Settings } from "./settings.ts";
import { DEFAULTS } from "./settings.ts";

/** How many of the latest lessons a Curriculum gets a copy of. */
const CURRICULUM_LESSONS = 200;

export function usesNotes({ memory }: Settings): boolean {
  return memory !== "bank";
}

export function usesBank({ memory }: Settings): boolean {
  return memory !== "notes";
}

/** Refuses a measurement whose arm with memory would silently have none. */
export async function requireMemoryToGive(
  store: MemoryStore | undefined,
  commit: string | undefined,
  { memory = "both", namespace = DEFAULTS.namespace }: Partial<Settings> = {},
): Promise<void> {
  const namespaces = store && commit ? await namespacesAt(store, commit) : [];
  const hasNotes = store && commit && (await store.notes(commit)).length > 0;
  const isGiven = (memory !== "bank" && hasNotes) || (memory !== "notes" && namespaces.includes(namespace));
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

/** A run's use of the reasoning bank. One index follows whichever commit is asked for. */
export class RunBank {
  readonly #run: () => Run;
  readonly #options: Pick<RunOptions, "judge" | "distiller"> & { embedder?: Embedder };
  readonly #shelf: Shelf;
  readonly #oneAtATime = pLimit(1);
  #commit: string | null = null;

  constructor(run: () => Run, options: Pick<RunOptions, "judge" | "distiller"> & { embedder?: Embedder }) {
    this.#run = run;
    this.#options = options;
    this.#shelf = new Shelf(() => openSpace(options.embedder, run().workspace.indexFolder(run().settings.namespace)));
  }

  /** Retrieves the lessons for an attempt, and journals them. An embedder's fault stops the run, and is never an empty list. */
  async give({ episode, task, memory, without, rules: { isPractice }, learns }: EpisodeSpec): Promise<Lesson[]> {
    const { settings, journal, workspace, tally, past, health } = this.#run();
    if (!memory || !usesBank(settings)) return [];
    const query = journal.secrets.mask(task.instruction);
    const words = (text: string): string => wordsOf(text).join(" ");
    const own = words(abridge(query, MAX_QUERY_LENGTH));
    const isOwn = (source: Source): boolean =>
      source.digest === task.digest || source.task === task.name || words(source.query) === own;
    const accepts = (lesson: Lesson): boolean =>
      !isWithin(`bank:${pathOf(lesson)}`, without) &&
      (Boolean(isPractice || settings.sameTask) || !sourcesOf(lesson).some(isOwn));
    const hits = await this.#at(memory, async () =>
      this.#shelf.lessons.size > 0 || settings.memory === "bank"
        ? this.#shelf.retrieve(query, { ...settings, k: settings.retrievalK, accepts })
        : undefined,
    ).catch((error: unknown) => health.fail(error));
    if (hits && !tally.episodes.get(episode)?.lessons) {
      const lessons = hits.map(({ memory, relevanceScore: relevance }) => ({
        path: `bank:${pathOf(memory)}`,
        relevance,
      }));
      journal.append({
        type: "lessons.given",
        episode,
        ranking: this.#options.embedder?.name ?? "lexical",
        namespace: settings.namespace,
        lessons,
      });
      // What an evaluation retrieves must not decide which lessons are kept.
      if ((learns || isPractice) && !past.episodes.has(episode))
        new Journal(workspace.bankJournal, journal.secrets).append({
          type: "lessons.retrieved",
          lessons: hits.map(({ memory }) => pathOf(memory)),
        });
    }
    return hits?.map(({ memory }) => memory) ?? [];
  }

  /** The latest lessons as files, for a Curriculum to read. */
  async copyAt(commit: string): Promise<TreeFile[]> {
    if (!usesBank(this.#run().settings)) return [];
    const lessons = await this.#at(commit, async () =>
      [...this.#shelf.lessons.values()].filter((lesson) => !isWithheld(lesson)),
    );
    const latest = lessons.sort((one, other) => other.created.localeCompare(one.created)).slice(0, CURRICULUM_LESSONS);
    return latest.map((lesson) => ({
      path: `bank.lessons/${lesson.id}.md`,
      content: Buffer.from(`${adviceText(lesson)}\n`),
      executable: false,
    }));
  }

  /** Judges each attempt, and distils them together. The first is the one that counts. */
  async learnFrom(
    episodes: readonly Episode[],
  ): Promise<{ assessment: Assessment & { judge: string }; lessons: Lesson[] }> {
    const { settings, journal } = this.#run();
    const method = { ...this.#options, distillationThreshold: settings.distillationThreshold };
    const assessed = [];
    for (const episode of episodes) {
      const trajectory = episode.trajectory();
      const assessment = await assess(trajectory, method, this.reviewer(episode.id));
      journal.append({ type: "trajectory.judged", episode: episode.id, ...assessment });
      assessed.push({ trajectory, assessment });
    }
    const { id, task } = episodes[0] as Episode;
    const origin = {
      namespace: settings.namespace,
      secrets: journal.secrets,
      reviewer: this.reviewer(id),
      digest: task.digest,
    };
    const lessons = await distil(assessed, method, origin);
    return { assessment: (assessed[0] as (typeof assessed)[number]).assessment, lessons };
  }

  /** Its calls are the spending of `account`. */
  reviewer(episode: string, account = episode): Reviewer {
    const run = this.#run();
    const model = run.models.bank ?? run.models.actor;
    return new Reviewer(async () => ({
      ...run,
      model,
      windowTokens: windowOf(run, model),
      conversation: `${run.kind}/${episode}`,
      episode: account,
    }));
  }

  #at<Result>(commit: string, work: () => Promise<Result>): Promise<Result> {
    return this.#oneAtATime(async () => {
      const { memory, settings } = this.#run();
      if (commit !== this.#commit)
        this.#shelf.apply(await changedLessons(memory, this.#commit, commit, settings.namespace));
      this.#commit = commit;
      return work();
    });
  }
}
