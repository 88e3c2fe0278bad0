import { uniqBy } from "es-toolkit/array";
import type { Task } from "../../adapters/tasks/task.ts";
import { adviceText, type Lesson, pathOf, sourcesOf } from "../../memory-dir/bank/lesson.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { wordsOf } from "../../primitives/text.ts";
import { type Environment, foldersOf } from "../../sandbox/contract.ts";
import { piecesOf } from "../../sandbox/files/folder.ts";
import type { Leak } from "../journal/events.ts";
import { Passages, type Place, wholeWords } from "./passages.ts";

// What these searches find is for people, and never for a role.

/** The tasks whose words must stay out of notes and projects. Words of the goal and of the environments of practice are no leak. */
export interface HeldOut {
  tasks: readonly Task[];
  goal?: string;
  environments: readonly Environment[];
}

export function placesOfNotes(notes: readonly TreeFile[]): Place[] {
  return notes.map(({ path, content }) => ({ place: path, text: content.toString() }));
}

/** A lesson holds the texts of its tasks too, which no Actor is given. */
export function placesOfLessons(lessons: readonly Lesson[], { withSources = true } = {}): Place[] {
  return lessons.map((lesson) => ({
    place: `bank:${pathOf(lesson)}`,
    text: [adviceText(lesson), ...(withSources ? sourcesOf(lesson).map(({ query }) => query) : [])].join("\n"),
  }));
}

/** At most one leak for each place and task. */
export async function findLeaks(
  places: readonly Place[],
  { tasks, goal = "", environments }: HeldOut,
): Promise<Leak[]> {
  if (tasks.length === 0) return [];
  const passages = new Passages(places);
  const shared = new Map<Task, Set<string>>();
  for (const task of tasks) shared.set(task, await sharedWithTask(passages, task));
  await dropKnown(passages, [...shared.values()], goal, environments);
  return leaksIn(passages, shared);
}

/**
 * The leaks of an evaluation's tasks into a memory. What every arm is told or given anyway is no leak: the words of a
 * task's own environment, and those that stand in the instructions of several tasks.
 */
export async function findLeaksOfMeasured(places: readonly Place[], tasks: readonly Task[]): Promise<Leak[]> {
  const passages = new Passages(places);
  if (passages.isEmpty) return [];
  const tellers = new Map<string, number>();
  for (const { instruction } of uniqBy(tasks, (task) => task.instruction))
    for (const words of new Set(passages.sharedWith(instruction))) tellers.set(words, (tellers.get(words) ?? 0) + 1);
  const shared = new Map<Task, Set<string>>();
  for (const task of tasks) {
    const found = new Set([...(await sharedWithTask(passages, task))].filter((words) => (tellers.get(words) ?? 0) < 2));
    await dropKnown(passages, [found], "", [task.environment]);
    shared.set(task, found);
  }
  return leaksIn(passages, shared);
}

/** Passages of the instruction, the grader or the solution, and the whole of a short grader or solution. */
async function sharedWithTask(passages: Passages, task: Task): Promise<Set<string>> {
  const found = new Set(passages.sharedWith(task.instruction));
  for (const text of passages.isEmpty ? [] : await task.sealedTexts()) {
    for (const words of passages.sharedWith(text)) found.add(words);
    const whole = wholeWords(text);
    if (whole && passages.placesOf(whole).length > 0 && !hasWords(task.instruction, whole)) found.add(whole);
  }
  return found;
}

function hasWords(text: string, words: string): boolean {
  return ` ${wordsOf(text).join(" ")} `.includes(` ${words} `);
}

/** Takes out of each set the words that the goal or an environment has. */
async function dropKnown(
  passages: Passages,
  sets: readonly Set<string>[],
  goal: string,
  environments: readonly Environment[],
): Promise<void> {
  const wholes = sets.flatMap((set) => [...set].filter(wholeWords));
  const isDone = (): boolean => sets.every(({ size }) => size === 0);
  function drop(text: string): void {
    const known = [...passages.sharedWith(text), ...wholes.filter((words) => hasWords(text, words))];
    for (const set of sets) for (const words of known) set.delete(words);
  }
  drop(goal);
  for (const folder of uniqBy(environments.flatMap(foldersOf), ({ path, commit }) => `${path} ${commit}`)) {
    if (isDone()) return;
    for await (const { content } of piecesOf(folder)) drop(content.toString());
  }
}

function leaksIn(passages: Passages, shared: ReadonlyMap<Task, Set<string>>): Leak[] {
  return [...shared].flatMap(([{ name: task, digest }, found]) => {
    const leaks = [...found].flatMap((words) =>
      passages.placesOf(words).map((place) => ({ task, digest, place, words })),
    );
    return uniqBy(leaks, ({ place }) => place);
  });
}
