import { UserError } from "../../errors.ts";
import { hashFolder } from "../../sandbox/archive.ts";
import { type Environment, foldersOf, type Sandbox } from "../../sandbox/contract.ts";
import { sha256 } from "../../trees.ts";

/** An instruction and an environment. The grader and the solution are sealed: they can be run, and not read. */
export interface Task {
  /** Unique among the tasks of a run. */
  name: string;
  /** A hash of the instruction and the environment, by which a task is recognised under any name. */
  digest: string;
  /** Where it is on the host, or empty if it is nowhere. */
  folder: string;
  instruction: string;
  environment: Environment;
  timeoutMs?: number;
  /** The model that wrote it, if one did. */
  writtenBy?: string;
  /** Resolves to the reward. A grader that gives none is an error, never a zero. */
  grade?(sandbox: Sandbox, signal: AbortSignal): Promise<number>;
  /** Runs the reference solution. Resolves to how it failed, if it did. */
  solve?(sandbox: Sandbox, signal: AbortSignal): Promise<string | undefined>;
  /** The text of the grader and the solution, for the host's search for leaks alone. */
  sealedTexts(): Promise<string[]>;
}

export type TaskDefinition = Pick<Task, "name" | "instruction"> & Partial<Omit<Task, "digest">>;

/** Makes a task from any source. Without an environment it starts in an empty working directory. */
export async function defineTask(definition: TaskDefinition): Promise<Task> {
  const { name, instruction, environment = { files: [], variables: {}, network: false } } = definition;
  if (!name || !instruction.trim())
    throw new UserError(`The task "${name}" lacks a name or an instruction.`, { fix: "Give it both." });
  const hashes = await Promise.all(foldersOf(environment).map(hashFolder));
  const digest = sha256(JSON.stringify([instruction, environment.image ?? null, hashes]));
  return { folder: "", sealedTexts: async () => [], ...definition, environment, digest };
}
