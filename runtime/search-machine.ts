import { assign, fromPromise, setup } from "xstate";
import { firstError } from "./drive.ts";

export type Judgement = "good" | "bad" | "undecided";

export interface SearchWork {
  /** Whether repeats show that the task goes well at the first position, and badly at the last. */
  confirm(ends: Range): Promise<boolean>;
  judge(position: number): Promise<Judgement>;
}

/** Positions in a line of commits. */
export interface Range {
  good: number;
  bad: number;
}

/** A drop begins after `good`, and at `bad` at the latest. They are neighbours unless a commit stayed undecided. */
export interface SearchEnd extends Range {
  isDrop: boolean;
  error?: string;
}

const middle = ({ good, bad }: Range): number => Math.floor((good + bad) / 2);

/** The binary search of `audit bisect` and of the gate. */
export function createSearchMachine(work: SearchWork) {
  return setup({
    types: { input: {} as Range, context: {} as SearchEnd & { isStuck?: boolean }, output: {} as SearchEnd },
    actors: {
      confirm: fromPromise<boolean, Range>(({ input }) => work.confirm(input)),
      judge: fromPromise<Judgement, number>(({ input }) => work.judge(input)),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: { canNarrow: ({ context }) => context.isDrop && !context.isStuck && context.bad - context.good > 1 },
  }).createMachine({
    id: "search",
    context: ({ input }) => ({ ...input, isDrop: false }),
    output: ({ context: { good, bad, isDrop, error } }) => ({ good, bad, isDrop, error }),
    initial: "confirming",
    states: {
      confirming: {
        invoke: {
          src: "confirm",
          input: ({ context }) => context,
          onDone: { target: "choosing", actions: assign({ isDrop: ({ event }) => event.output }) },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      choosing: {
        always: [{ guard: "canNarrow", target: "judging" }, { target: "ended" }],
      },
      judging: {
        invoke: {
          src: "judge",
          input: ({ context }) => middle(context),
          onDone: {
            target: "choosing",
            actions: assign(({ context, event: { output } }) =>
              output === "undecided" ? { isStuck: true } : { [output]: middle(context) },
            ),
          },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      ended: { type: "final" },
    },
  });
}
