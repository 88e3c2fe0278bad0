import { assign, fromPromise, setup } from "xstate";
import type { Plan, Verdict } from "../audits/events.ts";
import { firstError } from "./drive.ts";

export interface DeepWork {
  /** One episode on the target, with its learning. Resolves to null if it ended with no verdict. */
  attempt(): Promise<Verdict | null>;
  /** `cycles` counts the decisions that are left, this one included. */
  consult(cycles: number): Promise<Plan["decision"]>;
  /** One episode on the project that was just set, with its learning. */
  practise(): Promise<void>;
  /** Checks what the last episode has learned, if the gate is on. */
  gate(): Promise<void>;
}

export interface DeepRules {
  /** A cycle is one decision of the Curriculum and the episode that follows from it. */
  cycles: number;
  afterPass: "review" | "stop";
}

interface Deep extends DeepRules {
  verdict: Verdict | null;
  decision?: Plan["decision"];
  /** Since the last verdict on the target, which then says nothing about the present memory. */
  hasPractised: boolean;
  isConcluded?: boolean;
  error?: string;
}

/** The exploration of one target. */
export function createDeepMachine(work: DeepWork) {
  return setup({
    types: { input: {} as DeepRules, context: {} as Deep, output: {} as { error?: string } },
    actors: {
      attempt: fromPromise(() => work.attempt()),
      consult: fromPromise<Plan["decision"], number>(({ input }) => work.consult(input)),
      practise: fromPromise(() => work.practise()),
      gate: fromPromise(() => work.gate()),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: {
      isConcluded: ({ context }) => Boolean(context.isConcluded),
      isAcceptedPass: ({ context }) => context.verdict === "pass" && context.afterPass === "stop",
      hasCycles: ({ context }) => context.cycles > 0,
      wantsPractice: ({ context }) => context.decision === "practice",
      wantsTarget: ({ context }) => context.decision === "target",
      owesAttempt: ({ context }) => context.hasPractised || context.verdict === "fail",
    },
  }).createMachine({
    id: "deep",
    context: ({ input }) => ({ ...input, verdict: null, hasPractised: false }),
    output: ({ context: { error } }) => ({ error }),
    initial: "attempting",
    states: {
      attempting: {
        invoke: {
          src: "attempt",
          onDone: {
            target: "gating",
            actions: assign(({ context, event }) => ({
              verdict: event.output,
              hasPractised: context.hasPractised && !event.output,
            })),
          },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      gating: {
        invoke: { src: "gate", onDone: "choosing", onError: { target: "ended", actions: "recordError" } },
      },
      choosing: {
        always: [
          { guard: "isConcluded", target: "ended" },
          { guard: "isAcceptedPass", target: "ended" },
          { guard: "hasCycles", target: "consulting" },
          { target: "stopping" },
        ],
      },
      consulting: {
        exit: assign({ cycles: ({ context }) => context.cycles - 1 }),
        invoke: {
          src: "consult",
          input: ({ context }) => context.cycles,
          onDone: { target: "consulted", actions: assign({ decision: ({ event }) => event.output }) },
          onError: { target: "stopping", actions: "recordError" },
        },
      },
      consulted: {
        always: [
          { guard: "wantsPractice", target: "practising" },
          { guard: "wantsTarget", target: "attempting" },
          { target: "stopping" },
        ],
      },
      practising: {
        entry: assign({ hasPractised: true }),
        invoke: { src: "practise", onDone: "gating", onError: { target: "ended", actions: "recordError" } },
      },
      stopping: {
        always: [{ guard: "owesAttempt", target: "concluding" }, { target: "ended" }],
      },
      concluding: {
        entry: assign({ isConcluded: true }),
        invoke: { src: "attempt", onDone: "gating", onError: { target: "ended", actions: "recordError" } },
      },
      ended: { type: "final" },
    },
  });
}
