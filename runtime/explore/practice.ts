import type { AttemptSteps } from "../attempt/attempt-machine.ts";
import type { AttemptResult } from "../attempt/spec.ts";
import type { LearningResult, LearningSteps } from "../learning/learning-machine.ts";
import type { Fault } from "../run/faults.ts";
/** What the broad and the deep machine both need of an exploration. */
export interface PracticeSteps {
  /** The input of the attempt machine for an episode that has been set, and of the learning machine once it waits. */
  attemptOf(id: string): AttemptSteps;
  /** `next` is the episode that learns after it. */
  learnerOf(id: string, next?: string): LearningSteps;
  /** Keeps a result for the Curriculum and the gate. */
  attempted(result: AttemptResult): void;
  learned(result: LearningResult): void;
  /** Checks what has been learned since the last time, if the gate is on. */
  gate(): Promise<void>;
}

/** Ends an exploration in which an episode was suspended. */
export const STOPPED: Fault = { kind: "stopped", message: "The run was stopped." };
