import { BANK_DEFAULTS } from "../bank/defaults.ts";
import {
  ATTEMPTING,
  choice,
  DISTILLING,
  group,
  integer,
  MEASURING,
  names,
  number,
  path,
  RETRIEVING,
  type SettingTable,
  share,
  text,
  toggle,
  type Values,
  WITH_MODELS,
  WITH_SANDBOXES,
} from "./setting-types.ts";

/**
 * Every setting that shapes a run. A row here is its type, its default, its flag, its key in rsi.toml and its help.
 * What only the command needs, to find models, tasks and sandboxes, is in `cli/config/host-settings.ts`.
 */
export const RUN_SETTINGS = {
  ...group(undefined, ["explore"], {
    projects: { ...integer(1, 100_000), default: 8, help: "the most projects that a broad exploration runs" },
    cycles: { ...integer(0, 10_000), default: 4, help: "the most decisions of the Curriculum for each target" },
    afterPass: { ...choice("review", "stop"), default: "review", help: "what follows a pass of the target" },
    curriculumMemory: { ...choice("copy", "none"), default: "copy", help: "what the Curriculum sees of the notes" },
    reconcile: { ...toggle, default: true, help: "learn without the step that rereads and mends the notes" },
    memoryBudgetKb: { ...integer(1, 65_536), default: 8192, help: "the size that all notes together may have" },
    onLeak: {
      ...choice("report", "refuse"),
      default: "report",
      on: ["explore", "run"],
      help: "what to do with a write that has a held-out task's words",
    },
    gate: { ...toggle, help: "after each wave or cycle, undo a lesson that makes an earlier project fail" },
    gateSample: { ...integer(1, 10_000), default: 4, help: "the projects that the gate attempts each time" },
    repeats: {
      ...integer(1, 100),
      default: 3,
      on: ["explore", "bisect"],
      help: "a commit is judged once its passes lead its fails by this many, or the reverse",
    },
    seed: {
      ...integer(0, 2 ** 53 - 1),
      default: 1,
      on: ["explore", "eval"],
      help: "decides the order of an evaluation, and the gate's samples",
    },
  }),
  ...group(undefined, ["eval"], {
    trials: { ...integer(1, 1000), default: 1, help: "attempts at each task in each arm" },
    untilClear: { ...toggle, help: "add trials until the effect is decided, or a budget ends" },
    repairs: { ...integer(0, 100), default: 0, on: MEASURING, help: "how often `fail` goes back to the Actor" },
    scale: {
      ...text("MODE:K"),
      on: ["eval", "run"],
      help: "parallel:K picks the best of K tries, and sequential:K re-checks K times",
    },
    acceptSharedNotes: { ...toggle, help: "measure even where a task's environment holds the text of a note" },
    failUnder: { ...number("MEAN", 0, 1), help: "exit with 4 if the memory's mean score, from 0 to 1, is below this" },
    failOnRegression: { ...toggle, help: "exit with 4 if the memory hurts, or if errors may hide that it does" },
  }),
  ...group("Agents:", ATTEMPTING, {
    agent: {
      ...text("NAME"),
      help: "who makes the attempts: actor, claude-code, codex, command:COMMAND, oracle (the solution) or nop (default: actor)",
    },
  }),
  ...group("Feedback:", ["explore", "run"], {
    feedback: {
      ...choice("verifier", "grader"),
      help: "who judges a practice task that has a grader (default: grader, but verifier with --learn and for a benchmark's own)",
    },
    check: {
      ...names("COMMAND"),
      help: "run this on every practice candidate, and fail one on which it fails; may be repeated",
    },
    checkFiles: {
      ...names("GLOB"),
      help: "more files that belong to the checks, and that no Actor's edit may bend; may be repeated",
    },
    acceptFailingChecks: { ...toggle, help: "start even if a check fails on the untouched environment" },
    rules: { ...path("FILE"), help: "the team's standard, which only the Verifier reads" },
  }),
  ...group("Grading:", [...ATTEMPTING, "check"], {
    reward: {
      ...text("NAME"),
      isResumable: true,
      help: "which of a grader's named rewards counts (default: reward, or the only one)",
    },
    rewardRange: {
      ...text("MIN:MAX"),
      isResumable: true,
      help: "the graders' lowest and highest reward (default: 0:1)",
    },
    graderNetwork: {
      ...toggle,
      negation: "keep every grader offline",
      help: "give every grader the network (default: as its task says; a task with an image that is silent has it)",
    },
  }),
  ...group("Episodes:", WITH_MODELS, {
    concurrency: { ...integer(1, 10_000), default: 4, on: WITH_SANDBOXES, isResumable: true, help: "episodes at once" },
    network: { ...toggle, default: false, on: WITH_SANDBOXES, help: "give sandboxes the network" },
    verifierView: {
      ...choice("rollback", "readonly", "live", "unprotected"),
      help: "the Verifier's view (default: rollback, or live beside a service or a network)",
    },
    maxSteps: {
      ...integer(1, 100_000),
      default: 50,
      help: "replies of the Actor, or calls of an outside agent, in one attempt",
    },
    stepTimeoutSeconds: {
      ...number("SECONDS", 0.1, 604_800),
      default: 120,
      flag: "stepTimeout",
      help: "the time that one program may take",
    },
    evidenceRounds: {
      ...integer(0, 100),
      default: 1,
      help: "how often `unverified` may ask the Actor for evidence (default: 0 in eval and bisect, else 1)",
    },
    contextTokens: {
      ...integer(4000, 100_000_000),
      default: 128_000,
      isResumable: true,
      help: "the models' context window",
    },
  }),
  ...group("Budgets:", WITH_MODELS, {
    maxCostUsd: {
      ...number("USD", 0.000001, 1e7),
      default: 25,
      flag: "maxCost",
      isResumable: true,
      help: "the most that the whole run may cost",
    },
    maxTokens: {
      ...integer(1, 1e15),
      default: 100_000_000,
      isResumable: true,
      help: "the most tokens of the whole run",
    },
    maxCalls: {
      ...integer(1, 1e12),
      default: 20_000,
      isResumable: true,
      help: "the most model calls of the whole run",
    },
    maxMinutes: {
      ...number("N", 0.001, 1e7),
      default: 720,
      isResumable: true,
      help: "the time after which the run makes no more calls",
    },
  }),
  ...group("The reasoning bank:", RETRIEVING, {
    memory: {
      ...choice("notes", "bank", "both"),
      default: "both",
      on: [...ATTEMPTING, "teach"],
      help: "the parts of the memory to use (default: notes in explore, bank with --learn, else both)",
    },
    namespace: {
      ...text("NAME"),
      default: BANK_DEFAULTS.namespace,
      on: [...RETRIEVING, "teach", "record", "tend", "consolidate"],
      help: "the part of the bank to use",
    },
    retrievalK: { ...integer(1, 1000), default: BANK_DEFAULTS.retrievalK, help: "the most lessons for one task" },
    mmrLambda: {
      ...share,
      default: BANK_DEFAULTS.mmrLambda,
      help: "1 ranks by relevance alone, and 0 by diversity alone",
    },
    minRelevance: { ...share, help: "the relevance that a lesson needs (default: 0.12 by words, 0.3 by an embedder)" },
    sameTask: { ...toggle, on: MEASURING, help: "give a task the lessons that came from itself too" },
    distillationThreshold: {
      ...share,
      default: BANK_DEFAULTS.distillationThreshold,
      on: DISTILLING,
      help: "how clear a success or a failure must be to teach",
    },
  }),
} satisfies SettingTable;

export type Settings = Values<typeof RUN_SETTINGS>;

/** The settings that have a value in any of `sources`, where a later source beats an earlier one. Other keys are left out. */
export function mergeSettings(...sources: (object | undefined)[]): Partial<Settings> {
  const entries = sources.flatMap((source = {}) => Object.entries(source));
  return Object.fromEntries(entries.filter(([name, value]) => name in RUN_SETTINGS && value !== undefined));
}

/** A person's replies take their time, and neither they nor a recording are measured in tokens. So without `isMetered`, those have no limit. */
export function withDefaults(given: Partial<Settings>, { isMetered = true } = {}): Settings {
  const defaults = Object.entries(RUN_SETTINGS as SettingTable).map(([name, setting]) => [name, setting.default]);
  const unlimited = isMetered ? {} : { maxTokens: Number.MAX_SAFE_INTEGER, maxMinutes: Number.MAX_SAFE_INTEGER };
  return mergeSettings(Object.fromEntries(defaults), unlimited, given) as Settings;
}

export function usesNotes({ memory }: Pick<Settings, "memory">): boolean {
  return memory !== "bank";
}

export function usesBank({ memory }: Pick<Settings, "memory">): boolean {
  return memory !== "notes";
}
