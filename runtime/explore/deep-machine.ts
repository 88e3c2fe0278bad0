import { type AnyEventObject, assign, enqueueActions, fromPromise, setup } from "xstate";
import type { Verdict } from "../../audits/journal/feedback.ts";
import { attemptMachine } from "../attempt/attempt-machine.ts";
import type { AttemptResult } from "../attempt/spec.ts";
import { learningMachine } from "../learning/learning-machine.ts";
import { ACTOR_FAILED } from "../run/drive.ts";
import { type Fault, faultOf, worseFault } from "../run/faults.ts";
import { type PracticeSteps, STOPPED } from "./practice.ts";

/** With `practice` it has set an episode on a project. */
export type Decision = { decision: "practice"; id: string } | { decision: "target" | "stop" };

export interface DeepInput {
  practice: PracticeSteps;
  /** Sets an episode on the target, with the latest memory, and resolves to its id. */
  setTarget(): Promise<string>;
  /** `cycles` counts the decisions that are left, this one included. */
  consult(cycles: number): Promise<Decision>;
  /** A cycle is one decision of the Curriculum and the episode that follows from it. */
  cycles: number;
  afterPass: "review" | "stop";
}

interface Context extends DeepInput {
  /** The episode in hand. */
  id: string;
  isTarget: boolean;
  /** The last one on the target. */
  verdict?: Verdict;
  /** Since that verdict, which then says nothing about the present memory. */
  hasPractised: boolean;
  isLastAttempt: boolean;
  fault?: Fault;
}

const input = ({ context }: { context: Context }): Context => context;

/** The exploration of one target. */
export const deepMachine = setup({
  types: {
    input: {} as DeepInput,
    context: {} as Context,
    events: {} as AnyEventObject,
    output: {} as { fault?: Fault },
  },
  actors: {
    setTarget: fromPromise<string, Context>(({ input }) => input.setTarget()),
    consult: fromPromise<Decision, Context>(({ input }) => input.consult(input.cycles)),
    attempt: attemptMachine,
    learning: learningMachine,
    gate: fromPromise<void, Context>(({ input }) => input.practice.gate()),
  },
  actions: {
    recordFault: assign({ fault: ({ context, event }) => worseFault(context.fault, faultOf(event.error)) }),
    recordStop: assign({ fault: STOPPED }),
    collectAttempt: enqueueActions(({ context: { practice, isTarget, hasPractised }, event, enqueue }) => {
      const result: AttemptResult = event.output;
      const verdict = result.decision?.verdict;
      enqueue(() => practice.attempted(result));
      enqueue.assign({
        id: result.id,
        ...(isTarget ? { verdict, hasPractised: hasPractised && !verdict } : { hasPractised: true }),
      });
    }),
    collectLearning: ({ context, event }) => context.practice.learned(event.output),
  },
  guards: {
    isSuspended: ({ event }) => event.output.status === "suspended",
    isWaiting: ({ event }) => event.output.status === "waiting",
    wasLastAttempt: ({ context }) => context.isLastAttempt,
    isAcceptedPass: ({ context }) => context.verdict === "pass" && context.afterPass === "stop",
    hasCycles: ({ context }) => context.cycles > 0,
    wantsPractice: ({ event }) => event.output.decision === "practice",
    wantsTarget: ({ event }) => event.output.decision === "target",
    owesAttempt: ({ context: { hasPractised, verdict, fault } }) =>
      (hasPractised || verdict === "fail") && fault?.kind !== "bug",
  },
}).createMachine({
  id: "deep",
  context: ({ input }) => ({ ...input, id: "", isTarget: true, hasPractised: false, isLastAttempt: false }),
  output: ({ context: { fault } }) => ({ fault }),
  on: { [ACTOR_FAILED]: { target: ".ended", actions: "recordFault" } },
  initial: "settingTarget",
  states: {
    settingTarget: {
      invoke: {
        src: "setTarget",
        input,
        onDone: { target: "attempting", actions: assign(({ event }) => ({ id: event.output, isTarget: true })) },
      },
    },
    attempting: {
      invoke: {
        src: "attempt",
        input: ({ context: { practice, id } }) => practice.attemptOf(id),
        onDone: [
          { guard: "isSuspended", target: "ended", actions: "recordStop" },
          { guard: "isWaiting", target: "learning", actions: "collectAttempt" },
          { target: "gating", actions: "collectAttempt" },
        ],
      },
    },
    learning: {
      invoke: {
        src: "learning",
        input: ({ context: { practice, id } }) => practice.learnerOf(id),
        onDone: [
          { guard: "isSuspended", target: "ended", actions: "recordStop" },
          { target: "gating", actions: "collectLearning" },
        ],
      },
    },
    gating: { invoke: { src: "gate", input, onDone: "choosing" } },
    choosing: {
      always: [
        { guard: "wasLastAttempt", target: "ended" },
        { guard: "isAcceptedPass", target: "ended" },
        { guard: "hasCycles", target: "consulting" },
        { target: "stopping" },
      ],
    },
    consulting: {
      exit: assign({ cycles: ({ context }) => context.cycles - 1 }),
      invoke: {
        src: "consult",
        input,
        onDone: [
          {
            guard: "wantsPractice",
            target: "attempting",
            actions: assign(({ event }) => ({ id: (event.output as { id: string }).id, isTarget: false })),
          },
          { guard: "wantsTarget", target: "settingTarget" },
          { target: "stopping" },
        ],
        onError: { target: "stopping", actions: "recordFault" },
      },
    },
    stopping: {
      always: [
        { guard: "owesAttempt", target: "settingTarget", actions: assign({ isLastAttempt: true }) },
        { target: "ended" },
      ],
    },
    ended: { type: "final" },
  },
});
