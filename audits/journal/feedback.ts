export type Verdict = "pass" | "fail" | "unverified";

/** Where they disagree, a later source beats an earlier one. */
const SOURCES = ["verifier", "check", "grader", "person"] as const;

export type FeedbackSource = (typeof SOURCES)[number];

/** What is known of how an attempt went, and who says so. */
export interface Feedback {
  source: FeedbackSource;
  verdict: Verdict;
  report: string;
}

/** Adds a source's feedback, in place of what it said before. The list stays in the order of the sources. */
export function addFeedback(list: readonly Feedback[], { source, verdict, report }: Feedback): Feedback[] {
  return SOURCES.flatMap((one) =>
    one === source ? { source, verdict, report } : list.filter((given) => given.source === one),
  );
}

/** The feedback that decides. A check that passes proves no pass, since it covers only a part of any task. */
export function decide(list: readonly Feedback[]): Feedback | undefined {
  return list.findLast(({ source, verdict }) => source !== "check" || verdict === "fail");
}

export function verdictOf(list: readonly Feedback[], source: FeedbackSource): Verdict | undefined {
  return list.find((one) => one.source === source)?.verdict;
}

/** The report of a check that failed. */
export function failedCheckIn(list: readonly Feedback[]): string | undefined {
  return list.find(({ source, verdict }) => source === "check" && verdict === "fail")?.report;
}

/** How often the Verifier's `pass` or `fail` was overruled, of the times that a grader or a failing check could tell. */
export function countOverruled(episodes: readonly { feedback: readonly Feedback[] }[]): {
  compared: number;
  falsePasses: number;
  falseFails: number;
} {
  const compared = episodes
    .map(({ feedback }) => ({ own: verdictOf(feedback, "verifier"), decision: decide(feedback) }))
    .filter(({ own, decision }) => own && own !== "unverified" && decision?.source !== "verifier");
  const overruled = (verdict: Verdict): number =>
    compared.filter(({ own, decision }) => own === verdict && decision?.verdict !== verdict).length;
  return { compared: compared.length, falsePasses: overruled("pass"), falseFails: overruled("fail") };
}
