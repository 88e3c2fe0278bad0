import { assign, fromPromise, setup } from "xstate";
import { firstError } from "./drive.ts";

/** A leak is never told to the Actor, and a lesson is not its to edit, so those are `unmendable`. */
export type AuditResult = "clean" | "findings" | "unmendable";

export interface LearningWork {
  /** Judges the attempt, and distils lessons for the bank. */
  extract(): Promise<void>;
  /** Restores the candidate, with the latest memory attached afresh. */
  restore(): Promise<void>;
  distil(): Promise<void>;
  reconcile(): Promise<void>;
  diagnose(): Promise<void>;
  audit(): Promise<AuditResult>;
  mend(): Promise<void>;
  commit(): Promise<void>;
  refuse(): Promise<void>;
}

export interface LearningRules {
  keepsNotes: boolean;
  keepsLessons: boolean;
  reconciles: boolean;
  diagnoses: boolean;
}

interface Learning extends LearningRules {
  hasMended?: boolean;
  audit?: AuditResult;
  error?: string;
}

export function createLearningMachine(work: LearningWork) {
  return setup({
    types: { input: {} as LearningRules, context: {} as Learning, output: {} as { error?: string } },
    actors: {
      extract: fromPromise(() => work.extract()),
      restore: fromPromise(() => work.restore()),
      distil: fromPromise(() => work.distil()),
      reconcile: fromPromise(() => work.reconcile()),
      diagnose: fromPromise(() => work.diagnose()),
      audit: fromPromise(() => work.audit()),
      mend: fromPromise(() => work.mend()),
      commit: fromPromise(() => work.commit()),
      refuse: fromPromise(() => work.refuse()),
    },
    actions: { recordError: assign({ error: ({ context, event }) => firstError(context, event) }) },
    guards: {
      keepsNotes: ({ context }) => context.keepsNotes,
      keepsLessons: ({ context }) => context.keepsLessons,
      reconciles: ({ context }) => context.reconciles,
      diagnoses: ({ context }) => context.diagnoses,
      isClean: ({ context }) => context.audit === "clean",
      canMend: ({ context }) => context.audit === "findings" && !context.hasMended,
    },
  }).createMachine({
    id: "learning",
    context: ({ input }) => input,
    output: ({ context: { error } }) => ({ error }),
    initial: "choosing",
    states: {
      choosing: { always: [{ guard: "keepsLessons", target: "extracting" }, { target: "restoring" }] },
      extracting: {
        invoke: {
          src: "extract",
          onDone: [
            { guard: "keepsNotes", target: "restoring" },
            { guard: "diagnoses", target: "restoring" },
            { target: "auditing" },
          ],
          onError: { target: "ended", actions: "recordError" },
        },
      },
      restoring: {
        invoke: {
          src: "restore",
          onDone: [{ guard: "keepsNotes", target: "distilling" }, { target: "diagnosing" }],
          onError: { target: "ended", actions: "recordError" },
        },
      },
      distilling: {
        invoke: {
          src: "distil",
          onDone: [
            { guard: "reconciles", target: "reconciling" },
            { guard: "diagnoses", target: "diagnosing" },
            { target: "auditing" },
          ],
          onError: { target: "ended", actions: "recordError" },
        },
      },
      reconciling: {
        invoke: {
          src: "reconcile",
          onDone: [{ guard: "diagnoses", target: "diagnosing" }, { target: "auditing" }],
          onError: { target: "ended", actions: "recordError" },
        },
      },
      diagnosing: {
        invoke: { src: "diagnose", onDone: "auditing", onError: { target: "ended", actions: "recordError" } },
      },
      auditing: {
        invoke: {
          src: "audit",
          onDone: { target: "deciding", actions: assign({ audit: ({ event }) => event.output }) },
          onError: { target: "ended", actions: "recordError" },
        },
      },
      deciding: {
        always: [
          { guard: "isClean", target: "committing" },
          { guard: "canMend", target: "mending" },
          { target: "refusing" },
        ],
      },
      mending: {
        entry: assign({ hasMended: true }),
        invoke: { src: "mend", onDone: "auditing", onError: { target: "ended", actions: "recordError" } },
      },
      committing: {
        invoke: { src: "commit", onDone: "ended", onError: { target: "ended", actions: "recordError" } },
      },
      refusing: {
        invoke: { src: "refuse", onDone: "ended", onError: { target: "ended", actions: "recordError" } },
      },
      ended: { type: "final" },
    },
  });
}
