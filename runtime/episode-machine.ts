import { assign, fromPromise, setup } from "xstate";
import type { Verdict } from "../audits/events.ts";
import { firstError } from "./drive.ts";

export interface EpisodeWork {
  /** Starts the sandbox and attaches the memory. */
  start(): Promise<void>;
  /** Resolves however the attempt ends. Only a fault rejects. */
  act(): Promise<void>;
  /** Has the Actor check and correct its own work. */
  recheck(): Promise<void>;
  verify(): Promise<Verdict>;
  /** Gives the last verdict's report to the same Actor. */
  sendBack(): Promise<void>;
  grade(): Promise<void>;
}

export interface EpisodeRules {
  isVerified: boolean;
  isGraded: boolean;
  /** None in practice, where `fail` is final. */
  repairs: number;
  evidenceRounds: number;
  rechecks?: number;
}

export interface EpisodeEnd {
  verdict: Verdict | null;
  error?: string;
}

export function createEpisodeMachine(work: EpisodeWork) {
  return setup({
    types: { input: {} as EpisodeRules, context: {} as EpisodeRules & EpisodeEnd, output: {} as EpisodeEnd },
    actors: {
      start: fromPromise(() => work.start()),
      act: fromPromise(() => work.act()),
      recheck: fromPromise(() => work.recheck()),
      verify: fromPromise(() => work.verify()),
      sendBack: fromPromise(() => work.sendBack()),
      grade: fromPromise(() => work.grade()),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: {
      canRecheck: ({ context }) => Boolean(context.rechecks),
      isVerified: ({ context }) => context.isVerified,
      isGraded: ({ context }) => context.isGraded,
      canRepair: ({ context }) => context.verdict === "fail" && context.repairs > 0,
      canAskForEvidence: ({ context }) => context.verdict === "unverified" && context.evidenceRounds > 0,
    },
  }).createMachine({
    id: "episode",
    context: ({ input }) => ({ ...input, verdict: null }),
    output: ({ context: { verdict, error } }) => ({ verdict, error }),
    initial: "starting",
    states: {
      starting: {
        invoke: { src: "start", onDone: "acting", onError: { target: "ended", actions: "recordError" } },
      },
      acting: { invoke: { src: "act", onDone: "acted", onError: { target: "ended", actions: "recordError" } } },
      acted: {
        always: [
          { guard: "canRecheck", target: "rechecking" },
          { guard: "isVerified", target: "verifying" },
          { target: "settling" },
        ],
      },
      rechecking: {
        entry: assign({ rechecks: ({ context }) => Number(context.rechecks) - 1 }),
        invoke: { src: "recheck", onDone: "acted", onError: { target: "ended", actions: "recordError" } },
      },
      verifying: {
        invoke: {
          src: "verify",
          onDone: { target: "deciding", actions: assign({ verdict: ({ event }) => event.output }) },
          // The candidate is unharmed by a Verifier's fault, so it is still graded.
          onError: { target: "settling", actions: "recordError" },
        },
      },
      deciding: {
        always: [
          { guard: "canRepair", target: "repairing" },
          { guard: "canAskForEvidence", target: "evidencing" },
          { target: "settling" },
        ],
      },
      repairing: {
        entry: assign({ verdict: null, repairs: ({ context }) => context.repairs - 1 }),
        invoke: { src: "sendBack", onDone: "verifying", onError: { target: "ended", actions: "recordError" } },
      },
      evidencing: {
        entry: assign({ verdict: null, evidenceRounds: ({ context }) => context.evidenceRounds - 1 }),
        invoke: { src: "sendBack", onDone: "verifying", onError: { target: "ended", actions: "recordError" } },
      },
      settling: {
        always: [{ guard: "isGraded", target: "grading" }, { target: "ended" }],
      },
      grading: {
        invoke: { src: "grade", onDone: "ended", onError: { target: "ended", actions: "recordError" } },
      },
      ended: { type: "final" },
    },
  });
}
