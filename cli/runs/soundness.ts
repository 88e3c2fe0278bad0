import { type EpisodeState, RunState } from "../../audits/journal/run-state.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import type { RunTasksResult } from "../../runtime/evaluate/run-tasks.ts";
import { INTERRUPTED } from "./interruption.ts";
import type { Invocation } from "./invocation.ts";
import { launch } from "./launch.ts";

/** How one of the agents that need no model did at a task. */
interface Trial {
  run: string;
  score: number | null;
  error?: string;
  outputs: EpisodeState["graderOutputs"];
}

export interface Proof {
  sound: boolean;
  oracle?: Trial;
  nop?: Trial;
  problem?: string;
  fix?: string;
}

type Asked = Pick<Invocation, "config" | "flags">;

/** A task is sound if its reference solution scores 1 and doing nothing scores 0. Each of the two is a run of its own. */
export async function proveTasks(
  workspace: Workspace,
  asked: Asked,
  tasks: readonly { name: string; grader?: boolean; solution?: boolean }[],
): Promise<Map<string, Proof>> {
  const graded = tasks.filter(({ grader }) => grader);
  const namesOf = (some: typeof tasks): string[] => some.map(({ name }) => name);
  const oracles = await attempt(workspace, asked, "oracle", namesOf(graded.filter(({ solution }) => solution)));
  const nops = await attempt(workspace, asked, "nop", namesOf(graded));
  return new Map(
    tasks.map(({ name }) => {
      const [oracle, nop] = [oracles.get(name), nops.get(name)];
      const fault = faultOf(name, oracle, nop);
      return [name, { sound: !fault, oracle, nop, ...fault }];
    }),
  );
}

async function attempt(
  workspace: Workspace,
  { config, flags }: Asked,
  agent: "oracle" | "nop",
  names: string[],
): Promise<Map<string, Trial>> {
  if (names.length === 0) return new Map();
  const all = { only: undefined, limit: undefined, split: undefined, part: undefined };
  const invocation = { kind: "run", names, config: { ...config, ...all, agent }, flags } as const;
  const { run, status, error, attempts } = (await launch(workspace, invocation)) as RunTasksResult;
  if (status === "interrupted") process.exit(INTERRUPTED);
  const isScoredOrFailed = attempts.filter((one) => one.score !== null || one.error).length === names.length;
  if (!isScoredOrFailed) throw new UserError(`The check stopped. ${error}`, { fix: "Mend that, and check again." });
  const { episodes } = await RunState.read(workspace.journalOf(run));
  return new Map(
    attempts.map(({ id, task, score, error, damage }) => [
      task,
      // With no Actor, it is the grader's own fault if it gives no reward.
      { run, score: damage ? null : score, error: error ?? damage, outputs: episodes.get(id)?.graderOutputs },
    ]),
  );
}

function faultOf(
  name: string,
  oracle: Trial | undefined,
  nop: Trial | undefined,
): Pick<Proof, "problem" | "fix"> | undefined {
  const result = ({ score, error }: Trial): string => (score === null ? `gets no score. ${error}` : `scores ${score}.`);
  if (!nop) return { problem: `${name} has no grader, so nothing proves it sound.`, fix: "Add tests/test.sh." };
  if (oracle && oracle.score !== 1) {
    return {
      problem: `The reference solution of ${name} ${result(oracle)}`,
      fix: "Mend the solution or the grader. If the grader downloads something, pass --grader-network.",
    };
  }
  if (nop.score !== 0)
    return {
      problem: `Doing nothing at ${name} ${result(nop)}`,
      fix: "Make the grader give 0 to an untouched environment.",
    };
  if (!oracle)
    return { problem: `${name} has no solution, so nothing proves it sound.`, fix: "Add solution/solve.sh." };
  return undefined;
}
