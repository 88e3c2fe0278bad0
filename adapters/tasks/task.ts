import type { Environment, Sandbox } from "../../sandbox/contract.ts";

/** An instruction and an environment. The grader and the solution are sealed: they can be run, and not read. */
export interface Task {
  /** Unique among the tasks of a run. */
  name: string;
  /** A hash of the instruction and the environment, by which a task is recognised under any name. */
  digest: string;
  /** Where it is on the host, so that sandboxes can hide it. */
  folder: string;
  instruction: string;
  environment: Environment;
  timeoutMs?: number;
  /** Resolves to the reward. A grader that gives none is an error, never a zero. */
  grade?(sandbox: Sandbox, signal: AbortSignal): Promise<number>;
  /** Runs the reference solution. Resolves to how it failed, if it did. */
  solve?(sandbox: Sandbox, signal: AbortSignal): Promise<string | undefined>;
  /** The text of the grader and the solution, for the host's search for leaks alone. */
  sealedTexts(): Promise<string[]>;
}
