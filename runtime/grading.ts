import { type Grade, type Grading, MAX_GRADER_OUTPUT_BYTES, type Task } from "../adapters/tasks/task.ts";
import type { EventOf } from "../audits/events.ts";
import { chooseReward, parseRewardRange, scoreOfReward } from "../audits/rewards.ts";
import type { Secrets } from "../audits/secrets.ts";
import { messageOf } from "../errors.ts";
import { detachMemory } from "../memory-dir/attachment.ts";
import { type ProgramResult, type Sandbox, SandboxError } from "../sandbox/contract.ts";
import { startFresh } from "../sandbox/lifecycle.ts";
import { type LiveState, observeLiveState } from "../sandbox/live-state.ts";
import { fillVariables } from "../sandbox/variables.ts";
import { abridge, oneLine } from "../text.ts";
import { type Candidate, environmentFor } from "./candidate.ts";
import { type Run, release } from "./run.ts";
import type { Settings } from "./settings.ts";

export type Graded = Omit<EventOf<"reward.given">, "type" | "at" | "episode">;

/** A running sandbox that is to be graded. */
interface Subject {
  sandbox: Sandbox;
  hasNetwork: boolean;
  live: Partial<LiveState>;
  on: EventOf<"grader.ran">["on"];
}

export function wantsNetwork(
  { graderNetwork, network }: Partial<Settings>,
  { grader = {}, environment }: Task,
): boolean {
  return graderNetwork ?? (network || (grader.network ?? (grader.environment ?? environment).network));
}

/** The reward of a candidate that the Actor has broken beyond grading. */
export function lowestReward({ rewardRange }: Settings, damage: string): Graded {
  return { reward: parseRewardRange(rewardRange).min, damage, inPlace: true };
}

/** One grading of one candidate, with the further tries that a grader's failure calls for. The Actor never acts again. */
export class Grader {
  readonly #run: Run;
  readonly #episode: string;
  readonly #task: Task;
  readonly #candidate: Candidate;
  readonly #hasNetwork: boolean;
  /** Of the latest run on the candidate. */
  #output = "";

  constructor(run: Run, { id, task, candidate }: { id: string; task: Task; candidate: Candidate }) {
    this.#run = run;
    this.#episode = id;
    this.#task = task;
    this.#candidate = candidate;
    this.#hasNetwork = wantsNetwork(run.settings, task) && !run.backend.capabilities.lacksNetwork;
  }

  /** Rejects if the grader gives no reward, and the Actor's work cannot be shown to be the cause. */
  async grade(): Promise<Graded> {
    const candidate = this.#candidate;
    const failures: unknown[] = [];
    const orNothing = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
      work.catch(async (error: unknown) => {
        await this.#run.health.examine(messageOf(error));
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
    // The last try follows the control, so that an outage which ends meanwhile is not blamed on the Actor.
    const isGraderSound = await orNothing(this.#control());
    const last = await orNothing(gradeOnce());
    if (last) return last;

    const [cause] = failures;
    const origin = cause instanceof SandboxError ? cause.origin : undefined;
    const reason = `${messageOf(cause)}${output && ` Its output ended: ${oneLine(output.slice(-500))}`}`;
    if (isGraderSound && origin !== "outside") return lowestReward(this.#run.settings, reason);
    throw new Error(reason, { cause });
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
    if (backend.capabilities.machines || this.#candidate.hasNetwork) return false;
    await using sandbox = await startFresh(backend, environmentFor(this.#run, task.environment), { isBrief: true });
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
