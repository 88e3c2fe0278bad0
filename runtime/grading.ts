import type { Grade, Grading, Task } from "../adapters/tasks/task.ts";
import type { EventOf } from "../audits/events.ts";
import { mean } from "../audits/statistics.ts";
import type { Sandbox } from "../sandbox/contract.ts";
import { startFresh } from "../sandbox/lifecycle.ts";
import { fillVariables } from "../sandbox/variables.ts";
import type { Candidate } from "./candidate.ts";
import { environmentFor } from "./candidate.ts";
import type { Run } from "./run.ts";
import { release } from "./run.ts";

type Graded = Omit<EventOf<"reward.given">, "type" | "at" | "episode">;

/** Runs a task's grader on a candidate that the roles have finished with. */
export async function gradeCandidate(run: Run, task: Task, candidate: Candidate): Promise<Graded> {
  const { backend, settings, signal, hostVariables } = run;
  const { grader = {} } = task;
  const network = settings.network || (grader.network ?? task.environment.network);
  let { sandbox, inPlace } = await candidate.forGrader(network);
  const started = [sandbox];
  const own = (other: Sandbox): Sandbox => {
    started.unshift(other);
    return other;
  };
  const fork = async (): Promise<Sandbox> => {
    inPlace = false;
    return own(await candidate.fork({ memory: false, network }));
  };
  const grading: Grading = {
    variables: fillVariables(grader.variables, hostVariables),
    startOwn: async (beside) =>
      own(
        await startFresh(backend, environmentFor(run, grader.environment ?? task.environment), {
          isBrief: true,
          ...(beside && { network: beside }),
        }),
      ),
    isInPlace: inPlace,
    fork: backend.capabilities.machines ? undefined : fork,
  };
  try {
    const grade = await (task as Required<Task>).grade(sandbox, signal, grading);
    const { rewards, submission }: Grade = typeof grade === "object" ? grade : { rewards: { reward: grade } };
    const isPlain = `${Object.keys(rewards ?? {})}` === "reward";
    return {
      reward: rewardAmong(rewards ?? {}, settings.reward),
      rewards: isPlain ? undefined : rewards,
      submission,
      inPlace,
    };
  } finally {
    for (const one of started) await release(run, one);
  }
}

function rewardAmong(rewards: Grade["rewards"], name: string | undefined): number {
  const values = Object.values(rewards);
  if (values.length === 0 || !values.every(Number.isFinite)) throw new Error("The grader gave no finite reward.");
  const reward = name ? rewards[name] : (rewards.reward ?? mean(values));
  if (typeof reward !== "number")
    throw new Error(`The grader gave no reward named ${name}, only ${Object.keys(rewards).join(", ")}.`);
  return reward;
}
