export const MEMORY = "/memory";
/** Private to one sandbox: no checkpoint holds it, and it is writable in every view. */
export const SCRATCH = "/scratch";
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
}

/** What a sandbox is made from. With neither `image` nor `build` it is made from plain files. */
export interface Environment {
  image?: string;
  /** A build context that holds a Dockerfile. */
  build?: Folder;
  /** Copied into the working directory, later ones over earlier ones. */
  files: Folder[];
  workdir?: string;
  variables: Record<string, string>;
  network: boolean;
  cpus?: number;
  memoryMb?: number;
}

/** Every host folder that an environment is made from, the build context first. */
export function foldersOf({ build, files }: Environment): Folder[] {
  return build ? [build, ...files] : files;
}

export interface Program {
  language: "sh" | "bash" | "python";
  code: string;
  /** Standard input, for the shells. Without it a program reads end of file. */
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

/** The files of a sandbox at one moment, without its memory and scratch. Disposal deletes them. */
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
}

export type View = "rollback" | "readonly" | "live";

export interface Launch {
  environment: Environment;
  /** Start from these files rather than from the environment's image. */
  from?: Checkpoint;
  /** Give the sandbox an empty, writable `/memory`. */
  memory?: boolean;
  readonly?: boolean;
  /** No network, the outside network, or that of another sandbox of this back end. */
  network: boolean | Sandbox;
}

export interface Backend {
  readonly name: string;
  readonly capabilities: { views: readonly View[]; images: boolean; limits: { memory: boolean; processes: boolean } };
  /** Builds or fetches what the environment needs. Rejects with `UserError` if this back end cannot serve it. */
  prepare(environment: Environment): Promise<void>;
  start(launch: Launch): Promise<Sandbox>;
  /** Takes over a checkpoint that an earlier process left. Undefined if it is gone. */
  adopt(id: string): Promise<Checkpoint | undefined>;
  /** Rejects if the back end as a whole is down. */
  check(): Promise<void>;
  /** Removes every sandbox and checkpoint of this workspace but the checkpoints in `keep`, and counts them. */
  sweep(keep: ReadonlySet<string>): Promise<{ sandboxes: number; checkpoints: number }>;
}

/** A fault of the infrastructure. It is never a verdict, a lesson or a zero. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";
}
