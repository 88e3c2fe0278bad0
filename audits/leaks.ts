import type { Task } from "../adapters/tasks/task.ts";
import type { Lesson } from "../memory-dir/bank/lesson.ts";
import { adviceText, pathOf, sourcesOf } from "../memory-dir/bank/lesson.ts";
import { readFolder } from "../sandbox/archive.ts";
import { type Environment, foldersOf } from "../sandbox/contract.ts";
import { wordsOf } from "../text.ts";
import type { Leak } from "./events.ts";

/** Long enough that two writers do not meet by chance, short enough to catch one copied sentence. */
const LEAK_WORDS = 12;
const MAX_TEXT_LENGTH = 4 << 20;
/** Every run of `length` words in a text. Case, spacing and punctuation do not count. */
export function* wordRuns(text: string, length: number): Generator<string> {
  const words = wordsOf(text.slice(0, MAX_TEXT_LENGTH));
  for (let at = 0; at + length <= words.length; at++) yield words.slice(at, at + length).join(" ");
}

/** Finds the words of held-out tasks in notes and projects. What it finds is for people, never for a role. */
export class LeakFinder {
  readonly #owners = new Map<string, Set<Task>>();

  /** Words that stand in the goal or in the environments of practice are no leak. */
  static async of(heldOut: readonly Task[], goal: string, environments: readonly Environment[]): Promise<LeakFinder> {
    const finder = new LeakFinder();
    if (heldOut.length === 0) return finder;
    for (const task of heldOut) {
      for (const text of [task.instruction, ...(await task.sealedTexts())]) {
        for (const run of wordRuns(text, LEAK_WORDS))
          finder.#owners.set(run, (finder.#owners.get(run) ?? new Set()).add(task));
      }
    }
    finder.#allow(goal);
    for (const folder of environments.flatMap(foldersOf)) {
      for (const { content } of await readFolder(folder)) finder.#allow(content.toString("utf8", 0, MAX_TEXT_LENGTH));
    }
    return finder;
  }

  /** At most one leak for each task. */
  find(place: string, text: string): Leak[] {
    if (this.#owners.size === 0) return [];
    const leaks = new Map<Task, Leak>();
    for (const words of wordRuns(text, LEAK_WORDS)) {
      for (const task of this.#owners.get(words) ?? []) {
        if (!leaks.has(task)) leaks.set(task, { task: task.name, digest: task.digest, place, words });
      }
    }
    return [...leaks.values()];
  }

  /** A lesson holds the texts of its tasks too. */
  inLessons(lessons: readonly Lesson[]): Leak[] {
    return lessons.flatMap((lesson) =>
      this.find(
        `bank:${pathOf(lesson)}`,
        [adviceText(lesson), ...sourcesOf(lesson).map(({ query }) => query)].join("\n"),
      ),
    );
  }

  #allow(text: string): void {
    for (const run of wordRuns(text, LEAK_WORDS)) this.#owners.delete(run);
  }
}
