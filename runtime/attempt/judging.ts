import { scoreOfReward } from "../../audits/evaluation/rewards.ts";
import type { Finding, Submission } from "../../audits/journal/events.ts";
import type { Feedback } from "../../audits/journal/feedback.ts";
import type { Round } from "../../audits/journal/resume-state.ts";
import { inspect } from "../../roles/verifier.ts";
import { faultOf, GraderError } from "../run/faults.ts";
import { release } from "../run/run.ts";
import type { Episode } from "./episode.ts";
import { type Graded, Grader, graderFeedback, recordReward } from "./grading.ts";
import { runTeamChecks } from "./team-checks.ts";
// The three judges of a candidate. Each journals what it finds.

/** `recalled` is what the grader had found before a resume. */
export async function gradeCandidate(
  episode: Episode,
  recalled: Round["grade"],
): Promise<{ score: number | null; feedback?: Feedback }> {
  const { id, run, spec } = episode;
  if (recalled?.type === "grading.failed") throw new GraderError(recalled.error);
  const earlier = recalled && run.resumed.state.episodes.get(id);
  const graded = earlier
    ? {
        ...earlier,
        score: scoreOfReward(earlier.reward, run.settings),
        output: earlier.graderOutputs?.findLast(({ on }) => on === "candidate")?.output,
      }
    : await runGrader(episode);
  const feedback = spec.judges && graderFeedback(spec, graded.score, graded);
  if (feedback) run.journal.append({ type: "feedback.given", episode: id, ...feedback });
  return { score: graded.score, feedback };
}

async function runGrader(episode: Episode): Promise<Graded & { score: number | null }> {
  const { id, run } = episode;
  run.signal.throwIfAborted();
  episode.enter("grading");
  try {
    const graded = await new Grader(episode).grade();
    run.health.requireDiskSpace();
    return { ...graded, score: recordReward(episode, graded) };
  } catch (error) {
    if (error instanceof GraderError) run.journal.append({ type: "grading.failed", episode: id, error: error.message });
    throw error;
  }
}

/** `earlier` are the verdicts on its earlier submissions, and `checks` those that the Actor offers with this one. */
export async function verifyCandidate(
  episode: Episode,
  earlier: readonly Finding[],
  checks: Submission["checks"],
): Promise<Finding> {
  const { id, run, roles, spec, candidate } = episode;
  const last = earlier.at(-1);
  run.signal.throwIfAborted();
  episode.enter("verifying");
  const team = spec.judges && { standard: run.standard, taught: await episode.taught() };
  const { view, sandbox } = await candidate.view(run.settings.verifierView);
  try {
    const { questions, ...judged } = await inspect(roles, {
      episode: id,
      round: earlier.length + 1,
      instruction: spec.task.instruction,
      guide: spec.task.environment.guide,
      view,
      sandbox,
      // The host alone captures the screen, so that may come from a sandbox that has held the grader.
      screen: candidate.sandbox ?? sandbox,
      evidence: last?.verdict === "unverified" ? { report: last.report, checks } : undefined,
      ...team,
    });
    const finding = { ...judged, outsideRollback: view === "live" || candidate.hasNetwork };
    run.health.requireDiskSpace();
    episode.raise({ questions });
    run.journal.append({ type: "verdict.given", episode: id, ...finding });
    return finding;
  } catch (error) {
    // A full disk has to be seen before the view's removal frees some of it.
    await run.health.examine(faultOf(error));
    throw error;
  } finally {
    await release(run, sandbox);
  }
}

export async function checkCandidate(episode: Episode): Promise<Feedback> {
  const { id, run, spec, candidate } = episode;
  run.signal.throwIfAborted();
  episode.enter("checking");
  const host = { ...run, secrets: run.journal.secrets };
  const feedback = await runTeamChecks(host, {
    environment: spec.task.environment,
    openView: async () => (await candidate.view()).sandbox,
  });
  run.health.requireDiskSpace();
  run.journal.append({ type: "feedback.given", episode: id, ...feedback });
  return feedback;
}
