import type { Assessment } from "../../audits/journal/trajectory.ts";
import { type Action, countActions } from "../../memory-dir/bank/consolidation.ts";
import type { Lesson } from "../../memory-dir/bank/lesson.ts";

export interface Learned {
  /** For each trajectory, in order. */
  trajectories: { id: string; judgement: Assessment & { judge: string }; lessons: Lesson[] }[];
  /** How many of the lessons were new. */
  added: number;
  /** Null if none was, and in memory. */
  commit: string | null;
}

interface Counts {
  removedDuplicates: number;
  /** The pairs that were flagged this time. */
  contradictionsDetected: number;
  prunedPatterns: number;
  mergedPatterns: number;
}

export interface Consolidation extends Counts {
  before: number;
  after: number;
  /** All the lessons that wait to be settled. */
  withheld: number;
  actions: Action[];
  commit: string | null;
}

export function countsOf(actions: readonly Action[]): Counts {
  const { duplicate, contradiction, pruned, merged } = countActions(actions);
  return {
    removedDuplicates: duplicate,
    contradictionsDetected: contradiction,
    prunedPatterns: pruned,
    mergedPatterns: merged,
  };
}
