import { assign, enqueueActions, fromCallback, setup } from "xstate";
import { messageOf } from "../errors.ts";

export interface Slot {
  id: string;
  isRetry?: boolean;
}

export interface EvaluationWork {
  /** One episode. Resolves to false if it is worth making once more, and rejects only if the whole run has to end. */
  attempt(slot: Slot): Promise<boolean>;
}

export interface EvaluationRules {
  waiting: Slot[];
  concurrency: number;
}

type Report = { type: "attempt.ended"; slot: Slot; isSettled: boolean } | { type: "attempt.aborted"; error: string };

/** Keeps `concurrency` episodes running until every slot is filled. Nothing in it can write to memory. */
export function createEvaluationMachine(work: EvaluationWork) {
  return setup({
    types: {
      input: {} as EvaluationRules,
      context: {} as EvaluationRules & { running: number; started: number; error?: string },
      events: {} as Report,
      output: {} as { error?: string },
    },
    actors: {
      attempt: fromCallback<Report, Slot>(({ input: slot, sendBack }) => {
        work.attempt(slot).then(
          (isSettled) => sendBack({ type: "attempt.ended", slot, isSettled }),
          (error: unknown) => sendBack({ type: "attempt.aborted", error: messageOf(error) }),
        );
      }),
    },
    guards: {
      hasRoom: ({ context }) => context.waiting.length > 0 && context.running < context.concurrency && !context.error,
      isBusy: ({ context }) => context.running > 0,
      canRetry: ({ event }) => event.type === "attempt.ended" && !event.isSettled && !event.slot.isRetry,
    },
  }).createMachine({
    id: "evaluation",
    context: ({ input }) => ({ ...input, running: 0, started: 0 }),
    output: ({ context: { error } }) => ({ error }),
    initial: "choosing",
    states: {
      choosing: {
        always: [
          { guard: "hasRoom", target: "launching" },
          { guard: "isBusy", target: "attempting" },
          { target: "ended" },
        ],
      },
      launching: {
        entry: enqueueActions(({ context: { waiting, running, started }, enqueue }) => {
          enqueue.spawnChild("attempt", { id: `attempt-${started}`, input: waiting[0] as Slot });
          enqueue.assign({ waiting: waiting.slice(1), running: running + 1, started: started + 1 });
        }),
        always: "choosing",
      },
      attempting: {
        exit: assign({ running: ({ context }) => context.running - 1 }),
        on: {
          "attempt.ended": [
            {
              guard: "canRetry",
              target: "choosing",
              actions: assign({
                waiting: ({ context, event }) => [...context.waiting, { ...event.slot, isRetry: true }],
              }),
            },
            { target: "choosing" },
          ],
          "attempt.aborted": { target: "choosing", actions: assign({ error: ({ event }) => event.error }) },
        },
      },
      ended: { type: "final" },
    },
  });
}
