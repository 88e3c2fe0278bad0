import { type AnyStateMachine, createActor, type InputFrom, type OutputFrom, toPromise } from "xstate";

/** The events by which an invoked or spawned actor ends. */
export const ACTOR_FAILED = "xstate.error.actor.*";
export const ACTOR_DONE = "xstate.done.actor.*";

/**
 * Runs a machine to its end.
 *
 * A run is never ended by stopping its machines, which would not wait for their clean-up. Its signal
 * fails the work in flight instead, and each machine follows its error path to a final state.
 */
export function drive<Machine extends AnyStateMachine>(
  machine: Machine,
  input: InputFrom<Machine>,
): Promise<OutputFrom<Machine>> {
  return toPromise(createActor(machine as AnyStateMachine, { input }).start());
}
