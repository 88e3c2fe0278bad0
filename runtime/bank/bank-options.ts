import { schemaProblem } from "../../adapters/input-files.ts";
import type { EmbedderChoice, EmbedderOptions } from "../../adapters/models/embedders.ts";
import type { Model } from "../../adapters/models/model.ts";
import type { ConsolidationRules } from "../../memory-dir/bank/consolidation.ts";
import { requireNamespace } from "../../memory-dir/bank/lesson.ts";
import type { Embedder, Ranker } from "../../memory-dir/bank/ranker.ts";
import { UserError } from "../../primitives/errors.ts";
import type { BankMethod } from "../../roles/bank/pipeline.ts";
import { BANK_DEFAULTS, type BankSettings, CONSOLIDATION_DEFAULTS } from "./defaults.ts";

export interface BankOptions
  extends Partial<BankSettings>,
    Omit<BankMethod, "distillationThreshold">,
    EmbedderOptions,
    Partial<Omit<ConsolidationRules, "isStale">> {
  /** The folder whose `.rsi/` holds the bank: by default the current one. */
  workspace?: string;
  branch?: string;
  /** Reads this snapshot, and writes nothing. */
  frozen?: string;
  /** Keeps everything in this process. */
  inMemory?: boolean;
  /** moflo's name: false is `inMemory`. */
  enableMofloDb?: boolean;
  /** `auto` is the local model if its package is installed, and otherwise `lexical`. */
  embedder?: EmbedderChoice;
  /** If given, the embedder's vectors must have this length. */
  vectorDimension?: number;
  /** Consolidation prunes a lesson that is older, and has not been retrieved for as long. */
  maxPatternAgeDays?: number;
  /** For judging and distilling: a name such as `anthropic/claude-opus-5-5`, or a model, or a function that opens one. */
  model?: string | Model | (() => Promise<Model>);
  baseUrl?: string;
  /** A folder of prompts that replace the built-in ones. */
  prompts?: string;
  /** Values, such as keys, that no model and no file may get. */
  secrets?: readonly string[];
  /** Named as the cause of each commit. */
  author?: string;
}

export const MAX_K = 1000;

const share = { type: "number", minimum: 0, maximum: 1 };
const [anything, text, flag] = [{}, { type: "string" }, { type: "boolean" }];
const SCHEMA = {
  type: "object",
  properties: {
    namespace: text,
    workspace: text,
    branch: text,
    frozen: text,
    author: text,
    prompts: text,
    baseUrl: text,
    embedderUrl: text,
    mmrLambda: share,
    minRelevance: share,
    distillationThreshold: share,
    dedupThreshold: share,
    mergeThreshold: share,
    inMemory: flag,
    enableMofloDb: flag,
    enableContradictionDetection: flag,
    learnFromFailures: flag,
    embedder: anything,
    model: anything,
    judge: anything,
    distiller: anything,
    contradicts: anything,
    variables: anything,
    retrievalK: { type: "integer", minimum: 1, maximum: MAX_K },
    vectorDimension: { type: "integer", minimum: 1 },
    maxPatternAgeDays: { type: "number", minimum: 0 },
    secrets: { type: "array", items: text },
  } satisfies Record<keyof BankOptions, object>,
  additionalProperties: false,
};

export type SettledOptions = BankOptions &
  BankSettings &
  Omit<ConsolidationRules, "isStale"> & { maxPatternAgeDays: number };

export function settleOptions(options: BankOptions): SettledOptions {
  const given: BankOptions = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const problem = schemaProblem(SCHEMA, given);
  if (problem) throw new UserError(`In the bank's options, ${problem}.`, { fix: "docs/reasoning-bank.md lists them." });
  for (const part of ["judge", "distiller"] as const) {
    const choice = given[part] ?? "auto";
    if (typeof choice !== "function" && !["auto", "rules", "model"].includes(choice))
      throw new UserError(`There is no ${part} "${choice}".`, { fix: "Give auto, model, rules or a function." });
    if (choice === "model" && !given.model)
      throw new UserError(`The ${part} is to be a model, and none is given.`, {
        fix: "Give a model, or choose rules.",
      });
  }
  const settled = { ...BANK_DEFAULTS, ...CONSOLIDATION_DEFAULTS, ...given };
  requireNamespace(settled.namespace);
  return settled;
}

/** Loads the library that its ranking needs, and no other. */
export async function openRanker(embedder: Embedder | undefined, cache?: string, dimensions?: number): Promise<Ranker> {
  if (!embedder) return new (await import("../../memory-dir/bank/lexical.ts")).LexicalRanker();
  return (await import("../../memory-dir/bank/vectors.ts")).VectorRanker.open(embedder, cache, dimensions);
}
