import { assign, fromPromise, setup } from "xstate";
import { firstError } from "./drive.ts";

/** Each step but the last resolves to whether there is a reason to take the next. */
export interface GateWork {
  /** Attempts a sample of the projects that passed earlier, once each. True if one did not pass. */
  sample(): Promise<boolean>;
  /** Searches, for each of those, for the commit that began a drop. True if repeats confirm one. */
  confirm(): Promise<boolean>;
  /** Undoes those commits alone. False if that cannot be done. */
  undo(): Promise<boolean>;
  /** True if one of those projects still fails. */
  recheck(): Promise<boolean>;
  /** Puts the notes back as they were before the first of those commits. */
  restore(): Promise<void>;
}

export function createGateMachine(work: GateWork) {
  const onError = { target: "ended", actions: "recordError" } as const;
  return setup({
    types: { context: {} as { error?: string }, output: {} as { error?: string } },
    actors: {
      sample: fromPromise(() => work.sample()),
      confirm: fromPromise(() => work.confirm()),
      undo: fromPromise(() => work.undo()),
      recheck: fromPromise(() => work.recheck()),
      restore: fromPromise(() => work.restore()),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: {
      hasSuspects: ({ event }) => event.output,
      hasDrops: ({ event }) => event.output,
      isUndone: ({ event }) => event.output,
      stillFails: ({ event }) => event.output,
    },
  }).createMachine({
    id: "gate",
    context: {},
    output: ({ context: { error } }) => ({ error }),
    initial: "sampling",
    states: {
      sampling: {
        invoke: {
          src: "sample",
          onDone: [{ guard: "hasSuspects", target: "confirming" }, { target: "ended" }],
          onError,
        },
      },
      confirming: {
        invoke: { src: "confirm", onDone: [{ guard: "hasDrops", target: "undoing" }, { target: "ended" }], onError },
      },
      undoing: {
        invoke: {
          src: "undo",
          onDone: [{ guard: "isUndone", target: "rechecking" }, { target: "restoring" }],
          onError,
        },
      },
      rechecking: {
        invoke: {
          src: "recheck",
          onDone: [{ guard: "stillFails", target: "restoring" }, { target: "ended" }],
          onError,
        },
      },
      restoring: { invoke: { src: "restore", onDone: "ended", onError } },
      ended: { type: "final" },
    },
  });
}
