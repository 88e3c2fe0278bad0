import { uniqBy } from "es-toolkit/array";
import type { Task } from "../../adapters/tasks/task.ts";
import type { ArmMemory, SharedNote } from "../../audits/evaluation/report.ts";
import { findSharedNotes } from "../../audits/evaluation/shared-notes.ts";
import type { Leak } from "../../audits/journal/events.ts";
import { findLeaksOfMeasured, placesOfLessons, placesOfNotes } from "../../audits/memory/leaks.ts";
import type { Place } from "../../audits/memory/passages.ts";
import { lessonsAt } from "../../memory-dir/bank/tree.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { isWithin } from "../../primitives/files.ts";
import type { Backend, Folder } from "../../sandbox/contract.ts";

export interface ArmSearch {
  leaks: Leak[];
  sharedNotes: SharedNote[];
}

interface SearchOptions {
  store: MemoryStore;
  backend: Backend;
  /** The files of outside agents, which every sandbox of their arms shows. */
  programs?: readonly Folder[];
  acceptsSharedNotes: boolean;
}

/** The first of the tasks that are the same to an Actor. To attempt the others would count one task several times. */
export function withoutCopies(tasks: readonly Task[]): Task[] {
  return uniqBy(tasks, ({ digest, environment }) => JSON.stringify([digest, environment.variables]));
}

/**
 * Searches each arm's memory for the tasks' words, and the tasks' environments for the memory's. Rejects with `UserError`
 * if an environment holds a note that some arm is meant to lack.
 */
export async function searchArms(
  memories: readonly ArmMemory[],
  tasks: readonly Task[],
  { store, backend, programs = [], acceptsSharedNotes }: SearchOptions,
): Promise<ArmSearch> {
  const arms = await Promise.all(memories.map((memory) => placesOf(store, memory)));
  const sharedNotes = await findSharedNotes(arms, tasks, backend, programs);
  const [first] = sharedNotes;
  if (first && !acceptsSharedNotes) {
    const more = sharedNotes.length > 1 ? ` So it is with ${sharedNotes.length - 1} more.` : "";
    throw new UserError(
      `The environment of the task ${first.task} holds the note ${first.note}, in ${first.file}, so an arm without that note could read it too.${more}`,
      {
        fix: "Take that file out of the environment, or pass --accept-shared-notes to measure what the memory adds to it.",
      },
    );
  }
  const places = uniqBy(arms.flat(), ({ place, text }) => `${place}\0${text}`);
  return { leaks: await findLeaksOfMeasured(places, tasks), sharedNotes };
}

async function placesOf(store: MemoryStore, { commit, without }: ArmMemory): Promise<Place[]> {
  if (!commit) return [];
  const lessons = placesOfLessons(await lessonsAt(store, commit), { withSources: false });
  return [...placesOfNotes(await store.notes(commit)), ...lessons].filter(({ place }) => !isWithin(place, without));
}
