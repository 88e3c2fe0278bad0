import pLimit from "p-limit";
import { type Attempt, episodeFor, retryOf, toAttempt, toScaledAttempt } from "../audits/attempts.ts";
import { readStart } from "../audits/journal.ts";
import { drive } from "./drive.ts";
import type { EpisodeSpec } from "./episode.ts";
import { createEvaluationMachine, type Slot } from "./evaluation-machine.ts";
import type { Run, RunOptions } from "./run.ts";
import { Tries } from "./scaling.ts";

/** Runs episodes that do not learn, starting them in the order given. Without `retries`, only one whose sandbox was taken away is made again. Rejects if the run stops before all have ended. */
export async function attemptAll(run: Run, specs: readonly EpisodeSpec[], { retries = true } = {}): Promise<Attempt[]> {
  const byId = new Map(specs.map((spec) => [spec.episode, spec]));
  const limit = pLimit(run.settings.concurrency);

  async function attempt({ id, isRetry }: Slot): Promise<boolean> {
    const spec = { ...(byId.get(id) as EpisodeSpec), ...(isRetry && { episode: retryOf(id), retries: id }) };
    await using tries = new Tries(run, spec);
    await tries.attempt(limit);
    await tries.conclude();
    const state = run.tally.episodes.get(tries.chosen);
    // A retry that has begun goes on, whatever rule it began under.
    if (!isRetry && run.past.episodes.has(retryOf(id))) return false;
    return !state?.retryable || state.reward !== null || !(retries || state.retryable === "always");
  }
  const rules = {
    waiting: specs.map(({ episode }) => ({ id: episode })),
    concurrency: run.settings.concurrency,
  };
  const { error } = await drive(createEvaluationMachine({ attempt }), rules);
  if (error) throw new Error(error);
  return attemptsAt(run, specs);
}

/** The attempts that count for these episodes, as far as they have got. */
export function attemptsAt({ tally }: Run, specs: readonly EpisodeSpec[]): Attempt[] {
  return specs.flatMap(({ episode: id, rules: { isGraded, rechecks }, tries = 1 }) => {
    const episode = episodeFor(tally, id);
    if (!episode) return [];
    return tries > 1 || rechecks
      ? toScaledAttempt(tally, episode, isGraded, tries > 1)
      : toAttempt(tally, episode, isGraded);
  });
}

/** The rules of practice and of the gate: the Verifier alone judges, and a `fail` is final. */
export function practising({ settings }: Run): EpisodeSpec["rules"] {
  return { isPractice: true, isVerified: true, isGraded: false, repairs: 0, evidenceRounds: settings.evidenceRounds };
}

/** The rules under which a task is measured. A task with no grader gets no repairs, since its verdict is its score. */
export function measuring({ settings }: Run, task: EpisodeSpec["task"], repairs: number): EpisodeSpec["rules"] {
  const isGraded = Boolean(task.grade);
  return { isVerified: true, isGraded, repairs: isGraded ? repairs : 0, evidenceRounds: settings.evidenceRounds };
}

/** A comparison scores the unaided attempt, unless its options ask for help. A resumed one keeps what it began with. */
export async function unaided<Options extends RunOptions & { repairs?: number }>(
  options: Options,
): Promise<Options & { repairs: number }> {
  const { workspace, resume, settings } = options;
  const earlier = (resume && (await readStart(workspace.journalOf(resume)))?.settings) || {};
  const evidenceRounds = Number(earlier.evidenceRounds ?? settings?.evidenceRounds ?? 0);
  return {
    ...options,
    repairs: Number(earlier.repairs ?? options.repairs ?? 0),
    settings: { ...settings, evidenceRounds },
  };
}
