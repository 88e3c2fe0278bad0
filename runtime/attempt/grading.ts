import {
  type Grade,
  type Grading,
  MAX_GRADER_OUTPUT_BYTES,
  type Task,
  wantsNetwork,
} from "../../adapters/tasks/task.ts";
import { isFullCredit } from "../../audits/evaluation/attempts.ts";
import { chooseReward, parseRewardRange, requireScore, scoreOfReward } from "../../audits/evaluation/rewards.ts";
import type { EventOf } from "../../audits/journal/events.ts";
import type { Feedback } from "../../audits/journal/feedback.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { detachMemory } from "../../memory-dir/attachment.ts";
import { messageOf } from "../../primitives/errors.ts";
import { packagePath } from "../../primitives/installation.ts";
import { abridge, oneLine } from "../../primitives/text.ts";
import { type ProgramResult, type Sandbox, SandboxError } from "../../sandbox/contract.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";
import { type LiveState, observeLiveState } from "../../sandbox/live-state.ts";
import { fillVariables } from "../../sandbox/variables.ts";
import { faultOf, GraderError, isBug } from "../run/faults.ts";
import { type Run, release, warn } from "../run/run.ts";
import type { Settings } from "../run/settings.ts";
import { type Candidate, environmentFor } from "./candidate.ts";
import type { Episode } from "./episode.ts";
import type { PracticeSpec } from "./spec.ts";

const MAX_FEEDBACK_LENGTH = 12_000;

export type Graded = Omit<EventOf<"reward.given">, "type" | "at" | "episode"> & { output?: string };

/** A running sandbox that is to be graded. */
interface Subject {
  sandbox: Sandbox;
  hasNetwork: boolean;
  live: Partial<LiveState>;
  on: EventOf<"grader.ran">["on"];
}

/** The reward of a candidate that the Actor has broken beyond grading. */
export function lowestReward({ rewardRange }: Settings, damage: string): Graded {
  return { reward: parseRewardRange(rewardRange).min, damage, inPlace: true };
}

/** Journals a reward, and returns its score. Rewards that give none then stop the run, since only the user can say how they count. */
export function recordReward({ id, run, spec }: Episode, { output, ...graded }: Graded): number | null {
  const { journal, settings, health } = run;
  journal.append({ type: "reward.given", episode: id, ...graded });
  try {
    requireScore(spec.task.name, graded.rewards ?? { reward: graded.reward as number }, settings);
  } catch (error) {
    health.stopRun(error);
  }
  const score = scoreOfReward(graded.reward, settings);
  if (spec.agent === "oracle" && score !== 1) {
    const end = output ? ` The grader's output ended: ${output.slice(-1000)}` : "";
    warn(run, `The reference solution of ${spec.task.name} got the reward ${graded.reward}.${end}`);
  }
  return score;
}

/** A grader's word as feedback. Its output may quote the grader, so only a practice attempt can have any. */
export function graderFeedback(
  { judges }: PracticeSpec,
  score: number | null,
  { output, damage }: Pick<Graded, "output" | "damage">,
): Feedback | undefined {
  if (!judges.byGrader || score === null) return undefined;
  const said = damage
    ? `The work left it unable to give a reward: ${damage}`
    : output
      ? `Its output:\n${abridge(output, MAX_FEEDBACK_LENGTH)}`
      : "It printed nothing.";
  return {
    source: "grader",
    verdict: isFullCredit(score) ? "pass" : "fail",
    report: `The grader gave ${score} on a scale from 0 to 1. ${said}`,
  };
}

/** One grading of one candidate, with the reruns that a grader's failure calls for. The Actor never acts again. */
export class Grader {
  readonly #run: Run;
  readonly #episode: string;
  readonly #task: Task;
  readonly #candidate: Candidate;
  readonly #hasNetwork: boolean;
  /** Of the latest run on the candidate. */
  #output = "";

  constructor({ id, run, spec, candidate }: Episode) {
    this.#run = run;
    this.#episode = id;
    this.#task = spec.task;
    this.#candidate = candidate;
    this.#hasNetwork = wantsNetwork(run.settings, spec.task) && !run.backend.capabilities.lacksNetwork;
  }

  /** Rejects with `GraderError` if the grader gives no reward, and the Actor's work cannot be shown to be the cause. */
  async grade(): Promise<Graded> {
    const candidate = this.#candidate;
    const failures: unknown[] = [];
    const orNothing = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
      work.catch(async (error: unknown) => {
        // A grader of the user's own may throw anything, so only what this package threw can be a bug of ours.
        const isOwnBug = isBug(error) && `${(error as Error).stack}`.split("\n    at ")[1]?.includes(packagePath());
        await this.#run.health.examine(faultOf(isOwnBug || error instanceof SandboxError ? error : new GraderError()));
        this.#run.signal.throwIfAborted();
        failures.push(error);
        return undefined;
      });
    // A running sandbox cannot lose its network, and a fork is the same state if nothing lives in that sandbox.
    const isInPlace = candidate.sandbox && (candidate.hasLiveState || this.#hasNetwork || !candidate.hasNetwork);
    const gradeOnce = (): Promise<Graded> => (isInPlace ? this.#inPlace() : this.#inFork());

    const first = await orNothing(gradeOnce());
    if (first) return first;
    const output = this.#output;
    // The grader that failed may have changed the sandbox.
    const second = !candidate.hasLiveState && (await orNothing(this.#inFork()));
    if (second) return second;
    // The last rerun follows the control, so that an outage which ends meanwhile is not blamed on the Actor.
    const isGraderSound = await orNothing(this.#control());
    const last = await orNothing(gradeOnce());
    if (last) return last;

    const [cause] = failures;
    const origin = cause instanceof SandboxError ? cause.origin : undefined;
    const reason = `${messageOf(cause)}${output && ` Its output ended: ${oneLine(output.slice(-500))}`}`;
    if (origin === "outside") throw cause;
    if (isGraderSound) return lowestReward(this.#run.settings, reason);
    throw new GraderError(reason, { cause });
  }

  async #inPlace(): Promise<Graded> {
    const { live, hasNetwork } = this.#candidate;
    const sandbox = this.#candidate.sandbox as Sandbox;
    if (!this.#task.grader?.staysOutside) await detachMemory(sandbox);
    return { ...(await this.#runOn({ sandbox, hasNetwork, live, on: "candidate" })), inPlace: true };
  }

  async #inFork(): Promise<Graded> {
    const hasNetwork = this.#candidate.hasNetwork && this.#hasNetwork;
    const sandbox = await this.#candidate.fork({ memory: false, network: hasNetwork });
    try {
      return { ...(await this.#runOn({ sandbox, hasNetwork, live: {}, on: "candidate" })), inPlace: false };
    } finally {
      await release(this.#run, sandbox);
    }
  }

  /**
   * Whether the grader works without the Actor: it gives the reference solution full credit or, if there is none, any reward
   * to the untouched environment. With a network, that trial could change what the candidate is graded on, so none is made.
   */
  async #control(): Promise<boolean> {
    const { backend, settings, signal, hostVariables } = this.#run;
    const task = this.#task;
    if (!backend.capabilities.canFork || this.#candidate.hasNetwork) return false;
    await using sandbox = await startFresh(backend, environmentFor(this.#run, task.environment), {
      isBrief: true,
      expectsGraderNetwork: true,
    });
    await task.solve?.(sandbox, signal, fillVariables(task.solutionVariables, hostVariables));
    const own = await observeLiveState(sandbox);
    // It is graded in the same way as the candidate, since that way could be what fails.
    const live = { ...own, hasProcesses: own.hasProcesses || this.#candidate.live.hasProcesses };
    const { reward } = await this.#runOn({ sandbox, hasNetwork: false, live, on: "control" });
    return !task.solve || scoreOfReward(reward, settings) === 1;
  }

  async #runOn({ sandbox, hasNetwork, live, on }: Subject): Promise<Omit<Graded, "inPlace">> {
    const run = this.#run;
    const { grader = {}, environment, grade } = this.#task as Required<Task>;
    const { hasProcesses = false, ports = [] } = live;
    const entry = await sandbox.forGrader({
      opensNetwork: !grader.staysOutside && this.#hasNetwork && !hasNetwork,
      wantsPrivateFolder: !grader.staysOutside && hasProcesses,
      ports,
    });
    const started = [entry];
    const grading: Grading = {
      hasProcesses,
      variables: fillVariables(grader.variables, run.hostVariables),
      startOwn: async (beside) => {
        const own = await startFresh(run.backend, environmentFor(run, grader.environment ?? environment), {
          isBrief: true,
          network: beside ?? (grader.environment ? this.#hasNetwork : hasNetwork),
        });
        started.unshift(own);
        return own;
      },
      keepOutput: (printed) => {
        const output = masked(printed, run.journal.secrets);
        if (on === "candidate") this.#output = output.trim();
        run.journal.append({ type: "grader.ran", episode: this.#episode, on, output });
      },
    };
    try {
      const given = await grade.call(this.#task, entry, run.signal, grading);
      const { rewards = {}, submission }: Grade =
        typeof given === "object" ? { ...given } : { rewards: { reward: given } };
      const values = Object.values(rewards);
      if (values.length === 0 || !values.every(Number.isFinite)) throw new Error("The grader gave no finite reward.");
      return {
        reward: chooseReward(rewards, run.settings) ?? null,
        rewards: `${Object.keys(rewards)}` === "reward" ? undefined : rewards,
        submission,
        output: this.#output,
        network: this.#hasNetwork || (hasNetwork && !grader.environment),
      };
    } finally {
      for (const one of started) await release(run, one);
    }
  }
}

/** Masking comes before a cut, or allows for it, since a cut could go through a secret. */
function masked(printed: string | ProgramResult, secrets: Secrets): string {
  if (typeof printed === "string") return abridge(secrets.mask(printed), MAX_GRADER_OUTPUT_BYTES);
  const { output, overflow } = printed;
  if (!overflow) return secrets.mask(`${output}`);
  const [head, tail] = secrets.maskCut(`${output}`, `${overflow.tail}`);
  const left = overflow.totalBytes - output.length - overflow.tail.length;
  return secrets.mask(`${head}\n[... ${left} bytes left out ...]\n${tail}`);
}
