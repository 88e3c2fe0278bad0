import { assign, fromPromise, setup } from "xstate";
import { ACTOR_FAILED } from "../run/drive.ts";
import { type Fault, faultOf } from "../run/faults.ts";

export interface LearningRules {
  keepsNotes: boolean;
  keepsLessons: boolean;
  reconciles: boolean;
  diagnoses: boolean;
}

/** What an episode has put into the memory's history: a commit, or the reasons for which its write was refused. */
export interface Written {
  commit?: string;
  refused?: string[];
}

/** A leak is never told to the Actor, and a lesson is not its to edit, so neither `isMendable`. */
export interface Objections {
  reasons: string[];
  isMendable: boolean;
}

export interface LearningResult extends Written {
  id: string;
  status: "ended" | "faulted" | "suspended";
  diagnosis?: string;
  fault?: Fault;
}

/** The I/O of learning from one trajectory. A step that resolves to text gives its summary for the commit. */
export interface LearningSteps {
  readonly id: string;
  readonly rules: LearningRules;
  /** Resolves to what the episode had written before a resume, if anything. */
  open(): Promise<Written | undefined>;
  /** Judges the trajectory, and distils lessons for the bank. */
  extract(): Promise<string | undefined>;
  /** Gives the Actor a sandbox, with the latest memory attached afresh. */
  restore(): Promise<void>;
  /** Learning goes in order, so the next episode's sandbox can start while this one waits for the model. */
  prefetchNext?(): void;
  distil(): Promise<string>;
  reconcile(): Promise<string>;
  diagnose(): Promise<string | undefined>;
  audit(): Promise<Objections>;
  /** False if the Actor broke off, and so may have left anything. */
  mend(reasons: readonly string[]): Promise<boolean>;
  commit(summaries: readonly string[]): Promise<string>;
  refuse(reasons: readonly string[]): Promise<void>;
  close(fault?: Fault): Promise<LearningResult["status"]>;
}

export interface LearningContext extends Omit<LearningResult, "id"> {
  steps: LearningSteps;
  summaries: string[];
  objections: Objections;
  hasMended: boolean;
}

const step = <Output>(work: (steps: LearningSteps, context: LearningContext) => Promise<Output>) =>
  fromPromise<Output, LearningContext>(async ({ input }) => work(input.steps, input));
const input = ({ context }: { context: LearningContext }): LearningContext => context;

/** Learning from one trajectory. Its steps come in one order, and each is skipped unless the rules ask for it. */
export const learningMachine = setup({
  types: { input: {} as LearningSteps, context: {} as LearningContext, output: {} as LearningResult },
  actors: {
    open: step((steps) => steps.open()),
    extract: step((steps) => steps.extract()),
    restore: step((steps) => steps.restore()),
    distil: step((steps) => steps.distil()),
    reconcile: step((steps) => steps.reconcile()),
    diagnose: step((steps) => steps.diagnose()),
    audit: step((steps) => steps.audit()),
    mend: step((steps, { objections }) => steps.mend(objections.reasons)),
    commit: step((steps, { summaries }) => steps.commit(summaries)),
    refuse: step((steps, { objections }) => steps.refuse(objections.reasons)),
    close: step((steps, { fault }) => steps.close(fault)),
  },
  actions: {
    recordFault: assign({ fault: ({ event }) => faultOf(event.error, { hasCandidate: true }) }),
    prefetchNext: ({ context }) => context.steps.prefetchNext?.(),
    addSummary: assign({
      summaries: ({ context, event }) => [...new Set(context.summaries.concat(event.output ?? []))],
    }),
  },
  guards: {
    isWritten: ({ context }) => Boolean(context.commit || context.refused),
    keepsNoLessons: ({ context: { steps } }) => !steps.rules.keepsLessons,
    needsNoActor: ({ context: { steps } }) => !steps.rules.keepsNotes && !steps.rules.diagnoses,
    keepsNoNotes: ({ context: { steps } }) => !steps.rules.keepsNotes,
    skipsReconciling: ({ context: { steps } }) => !steps.rules.reconciles,
    skipsDiagnosis: ({ context: { steps } }) => !steps.rules.diagnoses,
    isClean: ({ context }) => context.objections.reasons.length === 0,
    canMend: ({ context }) => context.objections.isMendable && !context.hasMended,
    hasFinished: ({ event }) => event.output,
  },
}).createMachine({
  id: "learning",
  context: ({ input: steps }) => ({
    steps,
    status: "suspended",
    summaries: [],
    objections: { reasons: [], isMendable: false },
    hasMended: false,
  }),
  output: ({ context: { steps, status, commit, refused, diagnosis, fault } }) => ({
    id: steps.id,
    status,
    commit,
    refused,
    diagnosis,
    fault,
  }),
  on: { [ACTOR_FAILED]: { target: ".closing", actions: "recordFault" } },
  initial: "opening",
  states: {
    opening: {
      invoke: {
        src: "open",
        input,
        onDone: { target: "extracting", actions: assign(({ event }) => event.output ?? {}) },
      },
    },
    extracting: {
      always: [
        { guard: "isWritten", target: "closing" },
        { guard: "keepsNoLessons", target: "restoring" },
      ],
      invoke: { src: "extract", input, onDone: { target: "restoring", actions: "addSummary" } },
    },
    restoring: {
      always: { guard: "needsNoActor", target: "auditing" },
      invoke: { src: "restore", input, onDone: { target: "distilling", actions: "prefetchNext" } },
    },
    distilling: {
      always: { guard: "keepsNoNotes", target: "diagnosing" },
      invoke: { src: "distil", input, onDone: { target: "reconciling", actions: "addSummary" } },
    },
    reconciling: {
      always: { guard: "skipsReconciling", target: "diagnosing" },
      invoke: { src: "reconcile", input, onDone: { target: "diagnosing", actions: "addSummary" } },
    },
    diagnosing: {
      always: { guard: "skipsDiagnosis", target: "auditing" },
      invoke: {
        src: "diagnose",
        input,
        onDone: { target: "auditing", actions: assign({ diagnosis: ({ event }) => event.output }) },
      },
    },
    auditing: {
      invoke: {
        src: "audit",
        input,
        onDone: { target: "audited", actions: assign({ objections: ({ event }) => event.output }) },
      },
    },
    audited: {
      always: [
        { guard: "isClean", target: "committing" },
        { guard: "canMend", target: "mending" },
        { target: "refusing" },
      ],
    },
    mending: {
      entry: assign({ hasMended: true }),
      invoke: { src: "mend", input, onDone: [{ guard: "hasFinished", target: "auditing" }, { target: "refusing" }] },
    },
    committing: {
      invoke: {
        src: "commit",
        input,
        onDone: { target: "closing", actions: assign({ commit: ({ event }) => event.output }) },
      },
    },
    refusing: {
      invoke: {
        src: "refuse",
        input,
        onDone: { target: "closing", actions: assign({ refused: ({ context }) => context.objections.reasons }) },
      },
    },
    closing: {
      invoke: {
        src: "close",
        input,
        onDone: { target: "ended", actions: assign({ status: ({ event }) => event.output }) },
        // Only a journal that cannot be written fails here, and that stops the run.
        onError: "ended",
      },
    },
    ended: { type: "final" },
  },
});
