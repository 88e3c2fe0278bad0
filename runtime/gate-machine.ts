import { assign, fromPromise, setup } from "xstate";
import { firstError } from "./drive.ts";

export interface GateWork {
  /** Attempts a sample of the projects that passed earlier, once each. Resolves to those that failed. */
  sample(): Promise<string[]>;
  /** Whether repeats on both memories confirm the drop. If so, it has searched for the commit that began it. */
  confirm(project: string): Promise<boolean>;
  /** Undoes that commit alone. False if that cannot be done. */
  undo(): Promise<boolean>;
  /** Whether the project passes again. */
  recheck(): Promise<boolean>;
  /** Puts the notes back as they were at the last commit on which it passed. */
  restore(): Promise<void>;
}

interface Gate {
  suspects: string[];
  /** What the last step resolved to. */
  answer: boolean;
  error?: string;
}

export function createGateMachine(work: GateWork) {
  const onDone = (target: string) => ({ target, actions: "recordAnswer" }) as const;
  const onError = { target: "ended", actions: "recordError" } as const;
  return setup({
    types: { context: {} as Gate, output: {} as { error?: string } },
    actors: {
      sample: fromPromise(() => work.sample()),
      confirm: fromPromise<boolean, string>(({ input }) => work.confirm(input)),
      undo: fromPromise(() => work.undo()),
      recheck: fromPromise(() => work.recheck()),
      restore: fromPromise(() => work.restore()),
    },
    actions: {
      recordAnswer: assign({ answer: ({ event }) => event.output }),
      recordError: assign({ error: ({ context, event }) => firstError(context, event) }),
    },
    guards: {
      hasSuspects: ({ context }) => context.suspects.length > 0,
      isDrop: ({ context }) => context.answer,
      isUndone: ({ context }) => context.answer,
      passesAgain: ({ context }) => context.answer,
    },
  }).createMachine({
    id: "gate",
    context: { suspects: [], answer: false },
    output: ({ context: { error } }) => ({ error }),
    initial: "sampling",
    states: {
      sampling: {
        invoke: {
          src: "sample",
          onDone: { target: "choosing", actions: assign({ suspects: ({ event }) => event.output }) },
          onError,
        },
      },
      choosing: { always: [{ guard: "hasSuspects", target: "confirming" }, { target: "ended" }] },
      confirming: {
        exit: assign({ suspects: ({ context }) => context.suspects.slice(1) }),
        invoke: {
          src: "confirm",
          input: ({ context }) => context.suspects[0] as string,
          onDone: onDone("confirmed"),
          onError,
        },
      },
      confirmed: { always: [{ guard: "isDrop", target: "undoing" }, { target: "choosing" }] },
      undoing: { invoke: { src: "undo", onDone: onDone("undone"), onError } },
      undone: { always: [{ guard: "isUndone", target: "rechecking" }, { target: "restoring" }] },
      rechecking: { invoke: { src: "recheck", onDone: onDone("rechecked"), onError } },
      rechecked: { always: [{ guard: "passesAgain", target: "choosing" }, { target: "restoring" }] },
      restoring: { invoke: { src: "restore", onDone: "choosing", onError } },
      ended: { type: "final" },
    },
  });
}
