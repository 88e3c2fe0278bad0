import { assign, fromPromise, setup } from "xstate";
import { isInfrastructure, type Reads, type ServedBy } from "../../audits/journal/events.ts";
import { addFeedback, decide, type Feedback, verdictOf } from "../../audits/journal/feedback.ts";
import { type Fault, faultOf, worseFault } from "../run/faults.ts";
import { type AttemptResult, type AttemptRules, decideUnder, NO_RULES } from "./spec.ts";

/** What the Actor has left. */
export interface Handover {
  /** One of its programs ended the sandbox, so there is nothing to grade or to verify. */
  isWrecked?: boolean;
  /** It could go on only in a fork, which would lack its processes or its unsaved files. */
  wouldLoseState?: boolean;
  reads?: Reads;
}

/** The result that was recorded before a resume, or else the rules less the rounds that were used already. */
export type Opening =
  { recalled: AttemptResult } | { recalled?: undefined; rules: AttemptRules; memory: string | null };

/** The I/O of one episode's attempt. In a resumed run, a step that was finished before answers with what it found then. */
export interface AttemptSteps {
  readonly id: string;
  readonly servedBy?: ServedBy;
  /** The steps of the episode that takes this one's place. Absent if this one is itself a retry. */
  retry?(): AttemptSteps;
  /** Begins the episode and its sandbox, or takes it up again. */
  open(): Promise<Opening>;
  /** Resolves however the Actor's work ends, once its checkpoint is taken. Only a fault rejects. */
  act(): Promise<Handover>;
  recheck(): Promise<Handover>;
  grade(): Promise<{ score: number | null; feedback?: Feedback }>;
  verify(): Promise<Feedback>;
  /** Runs the team's own checks. */
  check(): Promise<Feedback>;
  /** Gives the Verifier's report to the same Actor. */
  sendBack(feedback: Feedback): Promise<Handover>;
  /** Ends the episode, suspends it, or leaves it waiting. */
  close(attempt: Pick<AttemptResult, "feedback" | "decision" | "fault">): Promise<AttemptResult["status"]>;
}

export interface AttemptContext {
  steps: AttemptSteps;
  /** The Actor has had its sandbox, so a failure there may be of its making. */
  isOpened: boolean;
  rules: AttemptRules;
  handover: Handover;
  memory?: string | null;
  graderScore?: number | null;
  feedback: Feedback[];
  fault?: Fault;
  result?: AttemptResult;
}

function freshContext(steps: AttemptSteps): AttemptContext {
  const blank = { graderScore: undefined, feedback: [], fault: undefined, result: undefined };
  return { steps, isOpened: false, rules: NO_RULES, handover: {}, ...blank };
}

function resultOf(
  { steps, rules, handover, memory, graderScore, feedback, fault }: AttemptContext,
  status: AttemptResult["status"],
): AttemptResult {
  const [verdict, decision] = [verdictOf(feedback, "verifier"), decideUnder(rules, feedback)];
  const verdictScore = verdict && !fault ? Number(verdict === "pass") : null;
  const score = handover.isWrecked ? 0 : rules.isGraded ? (graderScore ?? null) : verdictScore;
  const isSpoiled =
    status === "faulted" && score === null && (rules.isGraded || !decision) && isInfrastructure(fault?.kind);
  return {
    id: steps.id,
    status,
    memory,
    feedback,
    decision,
    score,
    reads: handover.reads,
    servedBy: steps.servedBy,
    fault,
    isSpoiled,
  };
}

const step = <Output>(work: (steps: AttemptSteps, context: AttemptContext) => Promise<Output>) =>
  fromPromise<Output, AttemptContext>(async ({ input }) => work(input.steps, input));
const input = ({ context }: { context: AttemptContext }): AttemptContext => context;
const handOver = { target: "acted", actions: "recordHandover" } as const;
const failTo = (target: string) => ({ target, actions: "recordFault" }) as const;

/** One attempt, from its sandbox's start to its verdict, with the one retry that a fault of the infrastructure allows. */
export const attemptMachine = setup({
  types: { input: {} as AttemptSteps, context: {} as AttemptContext, output: {} as AttemptResult },
  actors: {
    open: step((steps) => steps.open()),
    act: step((steps) => steps.act()),
    recheck: step((steps) => steps.recheck()),
    grade: step((steps) => steps.grade()),
    verify: step((steps) => steps.verify()),
    check: step((steps) => steps.check()),
    // Only the Verifier's report goes back, since a score may still be taken.
    sendBack: step((steps, { feedback }) =>
      steps.sendBack(feedback.find(({ source }) => source === "verifier") as Feedback),
    ),
    close: step((steps, { rules, feedback, fault }) =>
      steps.close({ feedback, decision: decideUnder(rules, feedback), fault }),
    ),
  },
  actions: {
    recordFault: assign({
      fault: ({ context, event }) =>
        worseFault(context.fault, faultOf(event.error, { hasCandidate: context.isOpened })),
    }),
    recordHandover: assign({ handover: ({ event }) => event.output }),
    recordScore: assign(({ context, event: { output } }) => ({
      graderScore: output.score,
      feedback: output.feedback ? addFeedback(context.feedback, output.feedback) : context.feedback,
    })),
    recordFeedback: assign({ feedback: ({ context, event }) => addFeedback(context.feedback, event.output) }),
    // The score, the verdict and a failure of the grader were about the candidate as it was.
    forgetJudgement: assign({ graderScore: undefined, feedback: [], fault: undefined }),
    spend: assign({
      rules: ({ context: { rules } }, round: "repairs" | "evidenceRounds" | "rechecks") => ({
        ...rules,
        [round]: rules[round] - 1,
      }),
    }),
  },
  guards: {
    isRecalled: ({ context }) => Boolean(context.result),
    isWrecked: ({ context }) => Boolean(context.handover.isWrecked),
    canRecheck: ({ context }) => context.rules.rechecks > 0,
    gradesFirst: ({ context: { rules } }) => rules.isGraded && !rules.gradesLast,
    // If the run stopped during verification, grading is skipped, so that a resume still verifies.
    gradesLast: ({ context: { rules, fault } }) =>
      rules.isGraded && Boolean(rules.gradesLast) && fault?.kind !== "stopped",
    isVerified: ({ context }) => context.rules.isVerified,
    isChecked: ({ context }) => Boolean(context.rules.isChecked),
    canRepair: ({ context: { feedback, rules } }) => verdictOf(feedback, "verifier") === "fail" && rules.repairs > 0,
    // A request for evidence must not cost the candidate what it was graded on.
    canAskForEvidence: ({ context: { feedback, rules, handover } }) =>
      decide(feedback)?.verdict === "unverified" && rules.evidenceRounds > 0 && !handover.wouldLoseState,
    canRetry: ({ context: { result, steps } }) => Boolean(result?.isSpoiled && steps.retry),
  },
}).createMachine({
  id: "attempt",
  context: ({ input: steps }) => freshContext(steps),
  output: ({ context }) => context.result as AttemptResult,
  initial: "opening",
  states: {
    opening: {
      invoke: {
        src: "open",
        input,
        onDone: {
          target: "opened",
          actions: assign(({ event: { output } }) =>
            output.recalled ? { result: output.recalled } : { ...output, isOpened: true },
          ),
        },
        onError: failTo("closing"),
      },
    },
    opened: { always: [{ guard: "isRecalled", target: "closed" }, { target: "acting" }] },
    acting: { invoke: { src: "act", input, onDone: handOver, onError: failTo("closing") } },
    acted: {
      always: [
        { guard: "isWrecked", target: "closing" },
        { guard: "canRecheck", target: "rechecking" },
        { guard: "gradesFirst", target: "grading" },
        { target: "graded" },
      ],
    },
    rechecking: {
      entry: { type: "spend", params: "rechecks" },
      invoke: { src: "recheck", input, onDone: handOver, onError: failTo("closing") },
    },
    grading: {
      invoke: { src: "grade", input, onDone: { target: "graded", actions: "recordScore" }, onError: failTo("graded") },
    },
    graded: { always: [{ guard: "isVerified", target: "verifying" }, { target: "verified" }] },
    verifying: {
      invoke: {
        src: "verify",
        input,
        onDone: { target: "verified", actions: "recordFeedback" },
        onError: failTo("verified"),
      },
    },
    verified: { always: [{ guard: "isChecked", target: "checking" }, { target: "judged" }] },
    checking: {
      invoke: {
        src: "check",
        input,
        onDone: { target: "judged", actions: "recordFeedback" },
        onError: failTo("judged"),
      },
    },
    judged: {
      always: [
        { guard: "canRepair", target: "goingBack", actions: { type: "spend", params: "repairs" } },
        { guard: "canAskForEvidence", target: "goingBack", actions: { type: "spend", params: "evidenceRounds" } },
        { guard: "gradesLast", target: "gradingLast" },
        { target: "closing" },
      ],
    },
    goingBack: {
      exit: "forgetJudgement",
      invoke: { src: "sendBack", input, onDone: handOver, onError: failTo("closing") },
    },
    gradingLast: {
      invoke: {
        src: "grade",
        input,
        onDone: { target: "closing", actions: "recordScore" },
        onError: failTo("closing"),
      },
    },
    closing: {
      invoke: {
        src: "close",
        input,
        onDone: {
          target: "closed",
          actions: assign({ result: ({ context, event }) => resultOf(context, event.output) }),
        },
        // Only a journal that cannot be written fails here, and that stops the run.
        onError: { target: "ended", actions: assign({ result: ({ context }) => resultOf(context, "suspended") }) },
      },
    },
    closed: {
      always: [
        {
          guard: "canRetry",
          target: "opening",
          actions: assign(({ context }) => freshContext(context.steps.retry?.() as AttemptSteps)),
        },
        { target: "ended" },
      ],
    },
    ended: { type: "final" },
  },
});
