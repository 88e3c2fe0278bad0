import { uniqBy } from "es-toolkit/array";
import pLimit, { type LimitFunction } from "p-limit";
import type { Choice } from "../../audits/journal/events.ts";
import { verdictOf } from "../../audits/journal/feedback.ts";
import { retryOf } from "../../audits/journal/run-state.ts";
import { scalingOf } from "../../audits/journal/spending.ts";
import { routeOf } from "../../roles/bank/pipeline.ts";
import { reviewerFor } from "../../roles/bank/reviewer.ts";
import type { Models } from "../../roles/context.ts";
import { faultOf } from "../run/faults.ts";
import { type Run, warn } from "../run/run.ts";
import { parseScale } from "../run/scale.ts";
import { Attempts, attempt, requireEnded } from "./attempt.ts";
import type { AttemptResult, AttemptSpec } from "./spec.ts";

const VERDICT_RANKS = { fail: 0, unverified: 1, pass: 2 };

/** `attemptAll` for `--scale parallel:K`, which makes K tries of each attempt. Resolves to the chosen results. */
export async function attemptAllBestOfK(run: Run, specs: readonly AttemptSpec[]): Promise<AttemptResult[]> {
  await using attempts = new Attempts(run);
  const [tasksLimit, triesLimit] = [pLimit(run.settings.concurrency), pLimit(run.settings.concurrency)];
  const chosen = specs.map((spec) =>
    tasksLimit(async () => {
      const tries = await tryAndChoose(attempts, { ...spec, waitsTo: "be-chosen" }, triesLimit);
      await endWaiting(attempts, tries);
      return tries[0];
    }),
  );
  // Even when one fails, the others are waited for, so that no sandbox outlives the run.
  await Promise.allSettled(chosen);
  return await Promise.all(chosen);
}

/** Makes the tries of one attempt, and resolves to their results, the chosen one first. Usable tries are left waiting. */
export async function tryAndChoose(
  attempts: Attempts,
  spec: AttemptSpec,
  limit: LimitFunction,
): Promise<[AttemptResult, ...AttemptResult[]]> {
  const { settings, resumed, journal } = attempts.run;
  const ids = Array.from({ length: parseScale(settings.scale).tries }, (_, index) =>
    index === 0 ? spec.id : `${spec.id}.try-${index + 1}`,
  );
  const results = requireEnded(await limit.map(ids, (id) => attempt(attempts, { ...spec, id })));
  const [first, second] = results as [AttemptResult, AttemptResult?];
  if (!second) return [first];

  const earlier = (resumed.state.episodes.get(retryOf(spec.id)) ?? resumed.state.episodes.get(spec.id))?.choice;
  const stands =
    earlier && results.some(({ id }) => id === earlier.chosen) && !resumed.state.spoiled.includes(earlier.chosen);
  const { chosen, reasoning } = stands ? earlier : await choose(attempts, results, spec.models);
  journal.append({ type: "choice.made", episode: first.id, tries: results.map(({ id }) => id), chosen, reasoning });
  return [results.find(({ id }) => id === chosen) ?? first, ...results.filter(({ id }) => id !== chosen)];
}

/** Ends the episodes that still wait, each with the fault that its grader may have had. */
export async function endWaiting(
  attempts: Attempts,
  results: readonly Pick<AttemptResult, "id" | "status" | "fault">[],
): Promise<void> {
  for (const { id, status, fault } of results) {
    if (status === "waiting") requireEnded([{ status: await attempts.workOf(id).episode.end(fault) }]);
    attempts.forget(id);
  }
}

/** The Verifier's best verdict wins, and no grader has a say. Among tries that share it and differ, a model chooses. */
async function choose(
  attempts: Attempts,
  results: readonly AttemptResult[],
  models: Models,
): Promise<Omit<Choice, "tries">> {
  const { run } = attempts;
  const first = (results[0] as AttemptResult).id;
  const usable = results.filter(({ status }) => status === "waiting");
  const rank = ({ feedback }: AttemptResult): number => VERDICT_RANKS[verdictOf(feedback, "verifier") ?? "unverified"];
  const best = usable.filter((result) => rank(result) === Math.max(...usable.map(rank)));
  const rivals = uniqBy(
    best.map(({ id }) => ({ id, trajectory: attempts.workOf(id).trajectory() })),
    ({ trajectory }) => routeOf(trajectory),
  );
  const fallback = rivals[0]?.id ?? first;
  if (rivals.length < 2) {
    const reasoning =
      ["Every try ended in an error.", "No other try was judged as well."][best.length] ??
      "The best tries did the same.";
    return { chosen: fallback, reasoning };
  }
  try {
    const reviewer = reviewerFor({ ...run, models }, first, scalingOf(first));
    const { chosen, reasoning } = await reviewer.choose(rivals.map(({ trajectory }) => trajectory));
    return { chosen: rivals.find(({ trajectory }) => trajectory === chosen)?.id ?? fallback, reasoning };
  } catch (error) {
    const { kind, message } = faultOf(error);
    if (run.signal.aborted || kind === "stopped" || kind === "bug") throw error;
    const reasoning = `The first of the best tries stands, since no choice was made: ${message}`;
    warn(run, `${first}: ${reasoning}`);
    return { chosen: fallback, reasoning };
  }
}
