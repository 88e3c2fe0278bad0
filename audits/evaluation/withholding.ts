/** Why an effect is `inconclusive` whatever its interval, in words that can follow "since". */
export const REASONS = {
  errors: "the attempts that ended in an error could overturn it",
  exposure: "a gain on exposed tasks says nothing of others",
  unfinished: "the run has not finished",
  models: "the arms were served by different models",
};

export type Withholding = keyof typeof REASONS;
