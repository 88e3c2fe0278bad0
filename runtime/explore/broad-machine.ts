import { type AnyEventObject, assign, enqueueActions, fromPromise, setup } from "xstate";
import { attemptMachine } from "../attempt/attempt-machine.ts";
import type { AttemptResult } from "../attempt/spec.ts";
import { learningMachine } from "../learning/learning-machine.ts";
import { ACTOR_DONE, ACTOR_FAILED } from "../run/drive.ts";
import { type Fault, faultOf } from "../run/faults.ts";
import { type PracticeSteps, STOPPED } from "./practice.ts";

export interface BroadInput {
  practice: PracticeSteps;
  /** Sets the next wave on the latest memory, and resolves to the ids of its episodes, at most `remaining`. None means stop. */
  plan(remaining: number): Promise<string[]>;
  projects: number;
  concurrency: number;
}

interface Context extends BroadInput {
  /** The wave, in planned order, and how many of its attempts have been started. */
  wave: string[];
  started: number;
  /** By the id under which each was planned. A retry has another in its result. */
  results: Record<string, AttemptResult>;
  /** The episodes that have yet to learn. */
  waiting: string[];
  fault?: Fault;
}

const input = ({ context }: { context: Context }): Context => context;

/** Waves of projects. A wave's attempts run side by side from one commit, and then learn one after another. */
export const broadMachine = setup({
  types: {
    input: {} as BroadInput,
    context: {} as Context,
    events: {} as AnyEventObject,
    output: {} as { fault?: Fault },
  },
  actors: {
    plan: fromPromise<string[], Context>(({ input }) => input.plan(input.projects)),
    attempt: attemptMachine,
    learning: learningMachine,
    gate: fromPromise<void, Context>(({ input }) => input.practice.gate()),
  },
  actions: {
    recordFault: assign({ fault: ({ event }) => faultOf(event.error) }),
    startAttempt: enqueueActions(({ context: { practice, wave, started }, enqueue }) => {
      const id = wave[started] as string;
      enqueue.spawnChild("attempt", { id, input: practice.attemptOf(id) });
      enqueue.assign({ started: started + 1 });
    }),
    collectAttempt: enqueueActions(({ context: { practice, results }, event: { actorId, output }, enqueue }) => {
      enqueue(() => practice.attempted(output));
      enqueue.stopChild(actorId);
      enqueue.assign({ results: { ...results, [actorId]: output } });
    }),
    // When the budget runs out, the attempts that have a verdict still learn.
    lineUp: assign(({ context: { wave, results } }) => ({
      waiting: wave.flatMap((id) => (results[id]?.status === "waiting" ? results[id].id : [])),
      fault: wave.some((id) => results[id]?.status === "suspended") ? STOPPED : undefined,
    })),
    collectLearning: enqueueActions(({ context: { practice, waiting }, event: { output }, enqueue }) => {
      enqueue(() => practice.learned(output));
      enqueue.assign(output.status === "suspended" ? { waiting: [], fault: STOPPED } : { waiting: waiting.slice(1) });
    }),
  },
  guards: {
    hasNoProjectsLeft: ({ context }) => context.projects <= 0,
    isWaveEmpty: ({ context }) => context.wave.length === 0,
    canStartAttempt: ({ context: { wave, started, results, concurrency } }) =>
      started < Math.min(wave.length, Object.keys(results).length + concurrency),
    isWaveOver: ({ context: { wave, results } }) => Object.keys(results).length === wave.length,
    hasWaiting: ({ context }) => context.waiting.length > 0,
    isStopped: ({ context }) => Boolean(context.fault),
  },
}).createMachine({
  id: "broad",
  context: ({ input }) => ({ ...input, wave: [], started: 0, results: {}, waiting: [] }),
  output: ({ context: { fault } }) => ({ fault }),
  on: { [ACTOR_FAILED]: { target: ".ended", actions: "recordFault" } },
  initial: "planning",
  states: {
    planning: {
      always: { guard: "hasNoProjectsLeft", target: "ended" },
      invoke: {
        src: "plan",
        input,
        onDone: {
          target: "attempting",
          actions: assign(({ context, event: { output: wave } }) => ({
            wave,
            started: 0,
            results: {},
            projects: context.projects - wave.length,
          })),
        },
      },
    },
    attempting: {
      meta: { spawns: attemptMachine },
      always: [
        { guard: "isWaveEmpty", target: "ended" },
        { guard: "canStartAttempt", actions: "startAttempt" },
        { guard: "isWaveOver", target: "attempted", actions: "lineUp" },
      ],
      on: { [ACTOR_DONE]: { actions: "collectAttempt" } },
    },
    attempted: {
      always: [
        { guard: "hasWaiting", target: "learning" },
        { guard: "isStopped", target: "ended" },
        { target: "gating" },
      ],
    },
    learning: {
      invoke: {
        src: "learning",
        input: ({ context: { practice, waiting } }) => practice.learnerOf(waiting[0] as string, waiting[1]),
        onDone: { target: "attempted", actions: "collectLearning" },
      },
    },
    gating: { invoke: { src: "gate", input, onDone: "planning" } },
    ended: { type: "final" },
  },
});
