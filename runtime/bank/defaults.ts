/** What the library and a run have in common. */
export interface BankSettings {
  namespace: string;
  /** How many lessons a task is given. */
  retrievalK: number;
  /** 1 is pure relevance, and 0 pure diversity. */
  mmrLambda: number;
  /** Without it, the ranking's own floor. */
  minRelevance?: number;
  /** A success needs this score, and a failure needs 1 less its score to reach it. */
  distillationThreshold: number;
}

export const BANK_DEFAULTS = {
  namespace: "reasoning-bank",
  retrievalK: 3,
  mmrLambda: 0.7,
  distillationThreshold: 0.6,
} as const;

export const CONSOLIDATION_DEFAULTS = {
  dedupThreshold: 0.95,
  mergeThreshold: 0.9,
  maxPatternAgeDays: 30,
  enableContradictionDetection: true,
} as const;
