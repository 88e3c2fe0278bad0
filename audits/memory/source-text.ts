import { count } from "../../primitives/text.ts";
/** How many lines of the notes, and how many lessons, each source stands behind. */
export interface Sources {
  lines: Record<string, number>;
  lessons: Record<string, number>;
}

const LABELS: Record<string, string> = {
  person: "a person's word",
  "after-person": "a model's reading of a person's word",
  grader: "a grader",
  check: "a check",
  verifier: "the Verifier alone",
  model: "a model's judgement alone",
  unknown: "an unknown source",
};

/** A commit's source, with what a model wrote to follow a person told apart from that person's own words. */
export function basisOf({ source, isReworded }: { source: string | null; isReworded?: boolean }): string {
  return isReworded ? "after-person" : (source ?? "unknown");
}

export function describeSource(source: string): string {
  return LABELS[source] ?? `the judge "${source}"`;
}

/** Empty for an empty memory. */
export function describeSources({ lines, lessons }: Sources): string {
  const parts = (counts: Record<string, number>, unit: string): string[] =>
    Object.entries(counts).map(([source, amount]) => `${count(amount, unit)} on ${describeSource(source)}`);
  return [...parts(lines, "line"), ...parts(lessons, "lesson")].join(", ");
}
