import { scoreOfEpisode } from "../../audits/evaluation/attempts.ts";
import type { Finding } from "../../audits/journal/events.ts";
import type { Verdict } from "../../audits/journal/feedback.ts";
import type { Round } from "../../audits/journal/resume-state.ts";
import { isSpoiled, retryOf } from "../../audits/journal/run-state.ts";
import type { Run } from "../run/run.ts";
import type { Candidate } from "./candidate.ts";
import { type AttemptResult, type AttemptRules, type AttemptSpec, decideUnder } from "./spec.ts";
/** The result of an episode that had ended before the resume. Undefined if it had not. */
export function recallResult({ resumed, settings }: Run, { id, rules }: AttemptSpec): AttemptResult | undefined {
  const episode = resumed.episodes.get(id)?.hasEnded && resumed.state.episodes.get(id);
  if (!episode) return undefined;
  const { memory, feedback, reads, error, fault: kind = "candidate" } = episode;
  return {
    id,
    memory,
    reads,
    servedBy: episode.servedByRole,
    status: error ? "faulted" : "ended",
    feedback,
    decision: decideUnder(rules, feedback),
    score: scoreOfEpisode(episode, rules.isGraded, settings),
    fault: error ? { kind, message: error } : undefined,
    // Release 0.1.0 did not record the kind of a fault. Where it began a retry, that goes on.
    isSpoiled: isSpoiled(episode) || resumed.episodes.has(retryOf(id)),
  };
}

/** Where an unfinished episode had got to. */
export interface Progress {
  /** Its last submission, and what was finished on that. */
  round: Round;
  /** The verdicts on earlier submissions. */
  findings: Finding[];
  /** The spec's rules, less the rounds that were used. */
  rules: AttemptRules;
}

/**
 * Takes up the checkpoint of an episode that a stop cut short. Undefined if the attempt has to start again, since what
 * is left to do needs that checkpoint and it is gone, or needs something that ended with the old sandbox.
 */
export async function recallProgress(
  rounds: readonly Round[],
  given: AttemptRules,
  candidate: Candidate,
): Promise<Progress | undefined> {
  const round = rounds.at(-1);
  if (!round) return undefined;
  const hasCheckpoint = !round.submission.candidate || (await candidate.adopt(round.submission.candidate));
  const findings = rounds.slice(0, -1).flatMap(({ finding }) => finding ?? []);
  const timesGiven = (verdict: Verdict): number => findings.filter((finding) => finding.verdict === verdict).length;
  const isPastRechecks = findings.length > 0 || round.finding || round.grade;
  const rules = {
    ...given,
    repairs: given.repairs - timesGiven("fail"),
    evidenceRounds: given.evidenceRounds - timesGiven("unverified"),
    rechecks: isPastRechecks ? 0 : given.rechecks - (rounds.length - 1),
  };
  const verdict = round.finding?.verdict;
  const isScored = rules.isGraded ? Boolean(round.grade) : verdict === "pass" || verdict === "fail";
  // A verdict that is still to come may call for a repair, which would change the score.
  const mayBeRepaired = rules.repairs > 0 && (verdict === "fail" || (!verdict && rules.isVerified));
  const mayGoBack = mayBeRepaired || (verdict === "unverified" && rules.evidenceRounds > 0);
  const graderLacksState = rules.isGraded && !isScored && candidate.hasLiveState;
  const verifierLacksService = candidate.live.isListening && (rules.isGraded ? !verdict && mayBeRepaired : !isScored);
  const lacksCheckpoint = !hasCheckpoint && (!(rules.isGraded && isScored) || mayGoBack || rules.graderDecides);
  return graderLacksState || verifierLacksService || lacksCheckpoint ? undefined : { round, findings, rules };
}
