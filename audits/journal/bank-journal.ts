import { type Lesson, pathOf } from "../../memory-dir/bank/lesson.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Recorded } from "./events.ts";
import { readJournal } from "./journal.ts";

/** What the bank knows outside git. */
export interface BankUse {
  /** When this workspace began to count. Undefined if it has not. */
  since?: string;
  /** By a lesson's path below `bank/`. Retrievals of an evaluation or from a snapshot are not among them. */
  retrievals: Map<string, { count: number; last: string }>;
  /** The ids of the trajectories that were recorded here, whose lessons have been counted from their start. */
  recorded: Set<string>;
}

export function noUse(): BankUse {
  return { retrievals: new Map(), recorded: new Set() };
}

export function countUse(use: BankUse, event: Recorded): void {
  use.since ??= event.at;
  if (event.type === "trajectory.recorded") use.recorded.add(event.trajectory.id);
  if (event.type !== "lessons.retrieved") return;
  for (const path of event.lessons)
    use.retrievals.set(path, { count: (use.retrievals.get(path)?.count ?? 0) + 1, last: event.at });
}

export async function readUse({ bankJournal }: Workspace): Promise<BankUse> {
  const use = noUse();
  for await (const event of readJournal(bankJournal, ["trajectory.recorded", "lessons.retrieved"]))
    countUse(use, event);
  return use;
}

/** A clone has no counts, so there a lesson's age runs from when counting began. */
export function isUnusedSince(lesson: Lesson, time: number, { since, retrievals, recorded }: BankUse): boolean {
  const watched = recorded.has(lesson.trajectory) ? lesson.created : since;
  return [lesson.created, watched, retrievals.get(pathOf(lesson))?.last ?? watched].every(
    (at) => Date.parse(at ?? "") < time,
  );
}
