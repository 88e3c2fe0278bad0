import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import type { Environment, ProgramResult, Sandbox } from "../../sandbox/contract.ts";
import { DEFAULT_IMAGE, foldersOf } from "../../sandbox/contract.ts";
import { hashFolder } from "../../sandbox/files/folder.ts";
import type { Variables } from "../../sandbox/variables.ts";

/** What a grader found. */
export interface Grade {
  /** By name. The one that the user names counts, or else `reward` or the only one. */
  rewards: Record<string, number>;
  /** What was handed to a grader outside the sandbox, such as a patch. */
  submission?: string;
}

/** What a grader needs besides the candidate's files. */
export interface GraderNeeds {
  /** Who it runs as, and whether it has the network, if not as the roles. */
  user?: string;
  network?: boolean;
  /** The task does not ask for that network. It has it by Harbor's default. */
  isNetworkAssumed?: boolean;
  /** It is a public benchmark's own. Published results keep such a grader out of learning, so that is the default. */
  isOfficial?: boolean;
  /** It brings nothing of its own into the candidate's sandbox, so the Actor may go on working there. */
  staysOutside?: boolean;
  /** These may ask for the host's, as `${NAME}`. */
  variables?: Variables;
  /** That of a sandbox of its own. */
  environment?: Environment;
  /** Rejects with `UserError` if the host lacks something. It is called before a run that grades. */
  check?(): Promise<void>;
}

/** What the runtime offers a grader. It disposes of the sandboxes that it starts here. */
export interface Grading {
  /** The grader's variables, filled in. */
  variables: Variables;
  /** Starts the grader's own sandbox, perhaps in the network of another. */
  startOwn(beside?: Sandbox): Promise<Sandbox>;
  /** Processes that the Actor left still run beside the grader. */
  hasProcesses: boolean;
  /** Keeps what the grader printed, masked, for `rsi runs` and the review page. */
  keepOutput(output: string | ProgramResult): void;
}

/** How much of a grader's output is kept. Of more, that is its start and its end. */
export const MAX_GRADER_OUTPUT_BYTES = 1 << 16;

/** An instruction and an environment. The grader and the solution are sealed: they can be run, and not read. */
export interface Task {
  /** Unique among the tasks of a run. */
  name: string;
  /** A hash of the instruction and the environment, by which a task is recognised under any name. */
  digest: string;
  /** Its Harbor folder on the host, or empty if it has none. */
  folder: string;
  instruction: string;
  environment: Environment;
  timeoutMs?: number;
  /** Why it cannot be attempted. It stays in its set, and each attempt is an error, so that no report hides it. */
  problem?: UserError;
  /** Its attempts work on a service that outlives them, so a comparison needs a reset between them. */
  changesSharedState?: boolean;
  /** The model that wrote it, if one did. */
  writtenBy?: string;
  /** The commit of its repository that it asks for. Whoever has seen that code has seen the answer. */
  change?: string;
  grader?: GraderNeeds;
  /** A hash of what decides its reward and is not in `digest`, such as its grader and settings. A resume compares it. */
  gradingHash?: string;
  /** Resolves to the reward. A grader that gives none is an error, never a zero. */
  grade?(sandbox: Sandbox, signal: AbortSignal, grading: Grading): Promise<number | Grade>;
  solutionVariables?: Variables;
  /** Runs the reference solution. Resolves to how it failed, if it did. */
  solve?(sandbox: Sandbox, signal: AbortSignal, variables: Variables): Promise<string | undefined>;
  /** The text of the grader and the solution, for the host's search for leaks alone. */
  sealedTexts(): Promise<string[]>;
}

export interface TaskDefinition
  extends Pick<Task, "name" | "instruction">,
    Partial<Omit<Task, "name" | "instruction" | "digest" | "environment">> {
  environment?: Partial<Environment>;
  /** Stands for the environment in the digest, where that holds what changes from host to host. */
  identity?: string;
}

/** Makes a task from any source. Without an environment it starts in an empty working directory. */
export async function defineTask({ identity, ...definition }: TaskDefinition): Promise<Task> {
  const { name, instruction } = definition;
  const environment = { files: [], variables: {}, network: false, ...definition.environment };
  if (!name || !instruction?.trim())
    throw new UserError(`The task "${name}" lacks a name or an instruction.`, { fix: "Give it both." });
  const hashes = identity ? [identity] : await Promise.all(foldersOf(environment).map(hashFolder));
  const setup = identity ? [] : [environment.install ?? [], environment.setup ?? []].flat();
  const digest = sha256(
    JSON.stringify([
      instruction,
      environment.image === DEFAULT_IMAGE ? null : (environment.image ?? null),
      hashes.concat(setup),
    ]),
  );
  return { folder: "", sealedTexts: async () => [], ...definition, environment, digest };
}

/** All that a back end has to serve for this task. */
export function environmentsOf({ name: task, environment, grader, problem }: Task, isGraded: boolean): Environment[] {
  if (problem) return [];
  const forGrader = isGraded && grader ? [{ ...(grader.environment ?? environment), user: grader.user }] : [];
  return [environment, ...forGrader].map((one) => ({ ...one, task }));
}

/** Whether a task's grader is to have the network. The user's two switches beat the task. */
export function wantsNetwork(
  asked: { graderNetwork?: boolean; network?: boolean },
  { grader = {}, environment }: Task,
): boolean {
  return asked.graderNetwork ?? (asked.network || (grader.network ?? (grader.environment ?? environment).network));
}

export function withoutGrader(task: Task): Task {
  return { ...task, grade: undefined, grader: undefined };
}
