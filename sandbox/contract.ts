import type { Duplex } from "node:stream";
import { UserError } from "../primitives/errors.ts";

export const MEMORY = "/memory";
/** Private to one sandbox: no checkpoint holds it, and it is writable in every view. */
export const SCRATCH = "/scratch";
/** An outside agent's program and its home. They lie in the scratch, so no checkpoint holds them. */
export const AGENT_PROGRAM = `${SCRATCH}/.rsi-program`;
export const AGENT_HOME = `${SCRATCH}/.rsi-home`;
/** A program's path to the private folder of a grader's entry. Only that entry's own processes can follow it. */
export const PRIVATE_FOLDER = "/proc/$PPID/fd/6";
/** Where the host and the roles make files, and a user other than root could not make the folder. */
export const SHARED_FOLDERS = [SCRATCH, "/practice", "/environments", "/logs", "/tests", "/solution"];
/** Where a program's output is cut off, and the program gets SIGPIPE, so that it cannot fill the disk. */
export const MAX_KEPT_OUTPUT_BYTES = 2 ** 31;
export const DEFAULT_MEMORY_MB = 4096;
export const MAX_PROCESSES = 1024;
export const DEFAULT_WORKDIR = "/app";
export const DEFAULT_IMAGE = "python:3.12-slim";

/** A host folder, less the absolute paths in `without`. */
export interface Folder {
  path: string;
  without?: string[];
  /** The folder is a git repository, or a part of one. Its files are those that git tracks at this commit. */
  commit?: string;
  /** For people: what was left out of a user's folder, and why. */
  leftOut?: LeftOut[];
  /** A sandbox gets it as a new git repository, with one commit of its files. */
  hasFreshGit?: boolean;
}

/** One thing in a folder, known without reading it. */
export interface Listed {
  path: string;
  type: "file" | "symlink" | "directory";
  size: number;
  executable: boolean;
  /** Of a file on the host. */
  mode?: number;
  mtime?: Date;
  /** A path on the host, or a blob of a repository. */
  source: string | { repository: string; id: string };
}

export interface LeftOut {
  /** From the folder. */
  path: string;
  /** `named` is a path that the caller gave, such as that of a benchmark's file or of an export. */
  reason: "workspace" | "tasks" | "output" | "named" | "history" | "ignored" | "imported";
}

/** Work begins once `command` has succeeded. A failure within the start period does not count towards `retries`. */
export interface HealthCheck {
  command: string;
  intervalMs: number;
  timeoutMs: number;
  startPeriodMs: number;
  startIntervalMs: number;
  retries: number;
}

export type GuestProtocol = "osworld" | "ale";

/** A task of a benchmark whose own harness sets up the machine. */
export interface GuestTask {
  protocol: GuestProtocol;
  /** The benchmark's folder on the host, and the task's path from there. */
  root: string;
  path: string;
}

/** What a sandbox is made from. With neither `image` nor `build` it is made from plain files. */
export interface Environment {
  image?: string;
  /** A build context that holds a Dockerfile. */
  build?: Folder;
  /** The path of that Dockerfile, if it is not `Dockerfile`. */
  dockerfile?: string;
  buildArguments?: Record<string, string>;
  /** Copied into the working directory, later ones over earlier ones. */
  files: Folder[];
  workdir?: string;
  variables: Record<string, string>;
  network: boolean;
  cpus?: number;
  memoryMb?: number;
  buildTimeoutMs?: number;
  /** Who the roles are, if not the image's own user. */
  user?: string;
  /** Programs get the variables of a login shell. */
  isLogin?: boolean;
  /** Bash that installs what the first folder of `files` needs. It has the network and no variables, and its result is cached. */
  install?: string;
  /** Bash that runs once in a fresh sandbox, when its files are there. What it starts stays running. */
  setup?: string;
  /** Made in a fresh sandbox, before any work. */
  folders?: readonly string[];
  healthCheck?: HealthCheck;
  /** For messages: the task whose environment it is. */
  task?: string;
  /** How to work here. Every role is told. */
  guide?: string;
  guest?: GuestTask;
}

/** Every host folder that an environment is made from, the build context first. */
export function foldersOf({ build, files }: Environment): Folder[] {
  return build ? [build, ...files] : files;
}

export interface Program {
  language: "sh" | "bash" | "python";
  code: string;
  /** Standard input. Without it a program reads end of file. */
  input?: Buffer;
  timeoutMs: number;
  maxOutputBytes: number;
  signal?: AbortSignal;
}

export interface ProgramResult {
  exitCode: number;
  timedOut: boolean;
  /** Standard output and error as they were interleaved: all of it, or its first half-limit. */
  output: Buffer;
  /** Present when the output was over the limit. `path` holds the whole, inside the sandbox. */
  overflow?: { tail: Buffer; totalBytes: number; path: string };
}

/**
 * The files of a sandbox at one moment, without its memory and scratch. Disposal deletes them.
 * On a back end that cannot fork, it is a hold on the machine itself, and lasts no longer than this process.
 */
export interface Checkpoint extends AsyncDisposable {
  readonly id: string;
}

export function checkpointOf(id: string, remove: () => Promise<void>): Checkpoint {
  let removal: Promise<void> | undefined;
  return {
    id,
    [Symbol.asyncDispose]() {
      removal ??= remove();
      return removal;
    },
  };
}

/** What a grader needs of the running sandbox that it grades. */
export interface GraderAccess {
  /** The outside network, which the sandbox itself lacks. */
  opensNetwork: boolean;
  /** A folder for the reward, out of reach of the processes that run there already. */
  wantsPrivateFolder: boolean;
  /** The TCP ports of the sandbox's services, which the grader has to find on its own loopback. */
  ports: readonly number[];
}

/** A port on a sandbox's loopback, whose connections arrive at the host. */
export interface Relay extends AsyncDisposable {
  port: number;
  /** Resolves if it ends, with the fault that this is before its disposal. */
  ended: Promise<SandboxError>;
}

/** Disposal stops every process and deletes the files. Disposing twice is harmless. */
export interface Sandbox extends AsyncDisposable {
  readonly id: string;
  readonly workdir: string;
  /**
   * Runs a fresh process in the working directory. A non-zero exit and a timeout are results.
   * Rejects with `SandboxError` if the sandbox is gone, or with `signal.reason` after killing the process group.
   */
  run(program: Program): Promise<ProgramResult>;
  checkpoint(): Promise<Checkpoint>;
  /** The same files and processes as another user, by default the image's own. Disposal leaves the sandbox as it is. */
  as(user?: string): Promise<Sandbox>;
  /** A grader's entry to the same files and processes. Its disposal takes back what it was given. */
  forGrader(access: GraderAccess): Promise<Sandbox>;
  /** Its programs have `PRIVATE_FOLDER`. Some back ends cannot give one. */
  readonly hasPrivateFolder?: boolean;
  /** Present on a back end that runs outside agents. */
  relay?(onConnection: (socket: Duplex) => void): Promise<Relay>;
  /** A PNG, where the back end has its own way to the screen. */
  screenshot?(): Promise<Buffer>;
  /** Asks the harness that set this machine up. */
  askHarness?(request: string, parameters: object, options: HarnessCall): Promise<unknown>;
}

export interface HarnessCall {
  signal?: AbortSignal;
  /** Hears, once, the end of what the harness printed meanwhile. */
  onOutput?(output: string): void;
}

export type View = "rollback" | "readonly" | "live" | "unprotected";

/** Some of the files and folders that stand directly in a host folder. */
export interface ProgramFiles {
  folder: string;
  paths: readonly string[];
}

export interface Launch {
  /** A grader may later give it a network, or join its loopback from another environment. */
  expectsGraderNetwork?: boolean;
  environment: Environment;
  /** Start from these files rather than from the environment's image. */
  from?: Checkpoint;
  /** Give the sandbox an empty, writable `/memory`. */
  memory?: boolean;
  /** Shown read-only in `AGENT_PROGRAM`. */
  program?: ProgramFiles;
  /** Runs the image's own entry point. */
  boot?: boolean;
  view?: View;
  /** No view of it will be asked for. */
  isBrief?: boolean;
  /** It will be given very many files. */
  isLarge?: boolean;
  /** Ends a wait for room. */
  signal?: AbortSignal;
  /** No network, the outside network, or that of another sandbox of this back end. */
  network: boolean | Sandbox;
}

export interface Capabilities {
  views: readonly View[];
  images: boolean;
  limits: { memory: boolean; processes: boolean };
  /** A checkpoint can be started as a second sandbox. */
  canFork: boolean;
  /** It can show a program of the host, and relay a port. */
  runsOutsideAgents?: boolean;
  /** Set if it can hold only this many candidates at once. */
  machines?: number;
  /** A sandbox may have a network that it was not given. */
  hasOpenNetwork?: boolean;
  /** Nothing puts its machines back, so an attempt meets what earlier ones changed. */
  keepsState?: boolean;
  /** Why no sandbox can get the outside network, if none can. */
  lacksNetwork?: string;
}

/** A *base* is a checkpoint that holds an environment's files and what was installed for them. It is kept from run to run. */
export interface BaseStore {
  find(environment: Environment, key: string): Promise<Checkpoint | undefined>;
  /** The sandbox is of no further use. */
  save(environment: Environment, key: string, sandbox: Sandbox): Promise<Checkpoint>;
  /** Removes those of this workspace, and counts them. */
  clear(): Promise<number>;
}

export interface Backend {
  readonly name: string;
  readonly capabilities: Capabilities;
  /** What a run has to warn of. */
  readonly caution?: string;
  /** Absent if it cannot fork. */
  readonly bases?: BaseStore;
  /** Builds or fetches what the environment needs. Rejects with `UserError` if this back end cannot serve it. */
  prepare(environment: Environment): Promise<void>;
  start(launch: Launch): Promise<Sandbox>;
  /** Takes over a checkpoint that an earlier process left. Undefined if it is gone. */
  adopt(id: string): Promise<Checkpoint | undefined>;
  /** Tries whether a sandbox without a network really has none, where that is not certain. */
  isolatesNetwork?(signal?: AbortSignal): Promise<boolean>;
  /** Rejects if the back end as a whole is down. */
  check(): Promise<void>;
  /** Removes every sandbox and checkpoint of this workspace but the checkpoints in `keep`, and counts them. */
  sweep(keep: ReadonlySet<string>): Promise<{ sandboxes: number; checkpoints: number }>;
}

/** What ended a sandbox: one of its own processes, or something outside it, such as an eviction or `docker kill`. */
export type Origin = "inside" | "outside";

/** A sandbox could not do what the host asked. Unless it was ended from inside, that is never a verdict, a lesson or a zero. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";
  /** Set if the sandbox has ended, and the back end can tell why. */
  readonly origin?: Origin;

  constructor(message: string, options: ErrorOptions & { origin?: Origin } = {}) {
    super(message, options);
    this.origin = options.origin ?? (options.cause instanceof SandboxError ? options.cause.origin : undefined);
  }
}

/** One environment's image cannot be had or used. That says nothing of the back end, or of other environments. */
export class ImageError extends UserError {}

/** For work that can pass over such an environment, since its attempts will report the error. */
export function unlessImageError(error: unknown): undefined {
  if (!(error instanceof ImageError)) throw error;
  return undefined;
}

/** For the `prepare` of a back end whose sandboxes no harness can reach. */
export function refuseGuest({ guest }: Environment): void {
  if (!guest) return;
  throw new UserError(`it cannot run ${guest.path}, which needs a machine of its benchmark.`, {
    fix: `Pass --sandbox ${guest.protocol}, or leave out --sandbox.`,
  });
}

/** For the `prepare` of a back end that has no images, and one user. */
export function requirePlainFiles({ build, image, user }: Environment): void {
  const fix = "Start a Docker engine, or give the environment as plain files.";
  if (build) throw new UserError(`it cannot build the Dockerfile in ${build.path}.`, { fix });
  if (image && image !== DEFAULT_IMAGE) throw new UserError(`it cannot run the image ${image}.`, { fix });
  if (!isRoot(user)) throw new UserError(`it cannot run as the user ${user}.`, { fix: "Start a Docker engine." });
}

export function isRoot(user = ""): boolean {
  return /^(root|0|)(:|$)/.test(user);
}
