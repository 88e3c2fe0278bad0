import {
  type AnyEventObject,
  type AnyStateMachine,
  createActor,
  type InputFrom,
  type OutputFrom,
  toPromise,
} from "xstate";
import { messageOf } from "../errors.ts";

/**
 * Runs a machine to its end. `onStage` hears of each state that does work.
 *
 * A run is never ended by stopping its machines, which would not wait for their clean-up. Its signal
 * fails the work in flight instead, and each machine follows its error path to a final state.
 */
export async function drive<Machine extends AnyStateMachine>(
  machine: Machine,
  input: InputFrom<Machine>,
  onStage: (stage: string) => void = () => {},
): Promise<OutputFrom<Machine>> {
  const actor = createActor(machine as AnyStateMachine, { input });
  const failure = new Promise<never>((_, reject) => {
    actor.subscribe({
      next({ status, value }) {
        // XState would raise an observer's error as an uncaught exception.
        try {
          if (status === "active") onStage(`${value}`);
        } catch (error) {
          reject(error);
        }
      },
      error: reject,
    });
  });
  return Promise.race([toPromise(actor.start()), failure]);
}

/** What a machine records when an invoked actor fails. The first failure is the one reported. */
export function firstError(context: { error?: string }, event: AnyEventObject): string {
  return context.error ?? messageOf(event.error);
}
