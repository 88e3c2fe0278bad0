import { assign, fromPromise, setup } from "xstate";
import type { Verdict } from "../audits/events.ts";

/** What the Actor has left. */
export interface Handover {
  /** One of its programs ended the sandbox, so there is nothing to grade or to verify. */
  isWrecked?: boolean;
  /** It could go on only in a fork, which would lack its processes or its unsaved files. */
  wouldLoseState?: boolean;
}

export interface EpisodeWork {
  /** Starts the sandbox and attaches the memory. */
  start(): Promise<void>;
  /** Resolves however the attempt ends, once its checkpoint is taken. Only a fault rejects. */
  act(): Promise<Handover>;
  /** Has the Actor check and correct its own work. */
  recheck(): Promise<Handover>;
  grade(): Promise<void>;
  verify(): Promise<Verdict>;
  /** Gives the last verdict's report to the same Actor. */
  sendBack(): Promise<Handover>;
}

export interface EpisodeRules {
  isVerified: boolean;
  isGraded: boolean;
  /** For a back end that cannot fork, where a role would otherwise follow the grader onto its machine. */
  gradesLast?: boolean;
  /** None in practice, where `fail` is final. */
  repairs: number;
  evidenceRounds: number;
  rechecks?: number;
}

export interface EpisodeEnd {
  verdict: Verdict | null;
  /** What was thrown, and in which part of the episode. */
  failure?: { cause: unknown; during: "start" | "work" | "grading" | "verifying" };
}

interface Context extends EpisodeRules, EpisodeEnd {
  handover: Handover;
}

export function createEpisodeMachine(work: EpisodeWork) {
  const fail = (during: NonNullable<EpisodeEnd["failure"]>["during"], target: string) =>
    ({ target, actions: { type: "recordFailure", params: { during } } }) as const;
  const handOver = { target: "acted", actions: "recordHandover" } as const;
  return setup({
    types: { input: {} as EpisodeRules, context: {} as Context, output: {} as EpisodeEnd },
    actors: {
      start: fromPromise(() => work.start()),
      act: fromPromise(() => work.act()),
      recheck: fromPromise(() => work.recheck()),
      grade: fromPromise(() => work.grade()),
      verify: fromPromise(() => work.verify()),
      sendBack: fromPromise(() => work.sendBack()),
    },
    actions: {
      recordFailure: assign({
        failure: ({ context, event }, { during }: Pick<NonNullable<EpisodeEnd["failure"]>, "during">) =>
          context.failure ?? { cause: event.error, during },
      }),
      recordHandover: assign({ handover: ({ event }) => event.output }),
      // The verdict, and a failure of the grader, were about the candidate as it was.
      reopen: assign({ verdict: null, failure: undefined }),
    },
    guards: {
      isWrecked: ({ context }) => Boolean(context.handover.isWrecked),
      canRecheck: ({ context }) => Boolean(context.rechecks),
      gradesFirst: ({ context }) => context.isGraded && !context.gradesLast,
      gradesLast: ({ context }) => context.isGraded && Boolean(context.gradesLast),
      isVerified: ({ context }) => context.isVerified,
      canRepair: ({ context }) => context.verdict === "fail" && context.repairs > 0,
      // A request for evidence must not cost the candidate what it was graded on.
      canAskForEvidence: ({ context }) =>
        context.verdict === "unverified" && context.evidenceRounds > 0 && !context.handover.wouldLoseState,
    },
  }).createMachine({
    id: "episode",
    context: ({ input }) => ({ ...input, verdict: null, handover: {} }),
    output: ({ context: { verdict, failure } }) => ({ verdict, failure }),
    initial: "starting",
    states: {
      starting: { invoke: { src: "start", onDone: "acting", onError: fail("start", "ended") } },
      acting: { invoke: { src: "act", onDone: handOver, onError: fail("work", "ended") } },
      acted: {
        always: [
          { guard: "isWrecked", target: "ended" },
          { guard: "canRecheck", target: "rechecking" },
          { guard: "gradesFirst", target: "grading" },
          { target: "graded" },
        ],
      },
      rechecking: {
        entry: assign({ rechecks: ({ context }) => Number(context.rechecks) - 1 }),
        invoke: { src: "recheck", onDone: handOver, onError: fail("work", "ended") },
      },
      grading: { invoke: { src: "grade", onDone: "graded", onError: fail("grading", "graded") } },
      graded: { always: [{ guard: "isVerified", target: "verifying" }, { target: "settling" }] },
      verifying: {
        invoke: {
          src: "verify",
          onDone: { target: "deciding", actions: assign({ verdict: ({ event }) => event.output }) },
          onError: fail("verifying", "settling"),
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
        entry: ["reopen", assign({ repairs: ({ context }) => context.repairs - 1 })],
        invoke: { src: "sendBack", onDone: handOver, onError: fail("work", "ended") },
      },
      evidencing: {
        entry: ["reopen", assign({ evidenceRounds: ({ context }) => context.evidenceRounds - 1 })],
        invoke: { src: "sendBack", onDone: handOver, onError: fail("work", "ended") },
      },
      settling: { always: [{ guard: "gradesLast", target: "gradingLast" }, { target: "ended" }] },
      gradingLast: { invoke: { src: "grade", onDone: "ended", onError: fail("grading", "ended") } },
      ended: { type: "final" },
    },
  });
}
