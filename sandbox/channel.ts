import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import pLimit from "p-limit";
import { messageOf } from "../primitives/errors.ts";
import { packagePath } from "../primitives/installation.ts";
import {
  type Checkpoint,
  type GraderAccess,
  type Launch,
  MAX_KEPT_OUTPUT_BYTES,
  MEMORY,
  type Origin,
  type Program,
  type ProgramResult,
  type Sandbox,
  SandboxError,
  SCRATCH,
} from "./contract.ts";
import { Reader } from "./reader.ts";

/** How long after a program's timeout the sandbox may stay silent before it counts as lost. */
const GRACE_MS = 30_000;
const MAX_NOISE_BYTES = 1 << 20;

/** What a back end supplies: the standard streams of a process that runs `channelCommand()`. */
export interface Connection {
  id: string;
  workdir: string;
  /** What the back end cannot set up from outside, such as limits, as a line of shell. */
  preamble?: string;
  /** It is one of several ways into its sandbox. So it keeps its files apart, and its end is not the sandbox's. */
  isShared?: boolean;
  hasPrivateFolder?: boolean;
  write(bytes: Buffer | string): void;
  output: AsyncIterable<Buffer>;
  /** The end of the process's standard error. */
  complaint(): string;
  /** Why `output` has ended. It is asked before `close`. */
  origin?(): Promise<Origin | undefined>;
  checkpoint(sandbox: Sandbox): Promise<Checkpoint>;
  /** Absent where the back end has nothing to add for a grader. */
  forGrader?(sandbox: Sandbox, access: GraderAccess): Promise<Sandbox>;
  relay?: Sandbox["relay"];
  /** Another way in, as this user or the image's own. Undefined if this one is that user's already. */
  join?(user: string | undefined): Promise<Connection | undefined>;
  /** Ends `output` and, unless it is shared, stops every process and deletes the files. Called once. */
  close(): Promise<void>;
}

/** It names no program, so that a role's `pkill -f` does not hit it. */
export function channelCommand(): string[] {
  return ["/bin/sh", "-c", 'while IFS= read -r _l; do eval "$_l"; done'];
}

/**
 * A line for the channel of a helper container that shares the processes of a sandbox. It keeps one of the helper's own
 * folders open as the private folder, and moves into the sandbox's files. `options` are those of `chroot`.
 */
export function moveIntoSandbox(options = ""): string {
  const channel = channelCommand().map(quote).join(" ");
  return `mkdir -m 777 /.rsi-private && exec 6</.rsi-private && exec chroot ${options} /proc/1/root ${channel}; exit\n`;
}

export function quote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** One quoted line of ASCII that `printf %b` turns back into `text`. */
function escaped(text: string): string {
  const octal = (byte: string): string => `\\0${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const bytes = Buffer.from(text).toString("latin1");
  return `'${bytes.replace(/[^ -~]|['\\]/g, octal)}'`;
}

/** The final dot keeps the shell from dropping newlines at the end of the value. */
function assignment(name: string, value: string): string {
  return `${name}=$(printf %b. ${escaped(value)}); ${name}=\${${name}%.}`;
}

/** Resolves once the sandbox has run a program. The sandbox owns the connection from here on. */
export async function openSandbox(connection: Connection, launch: Launch): Promise<Sandbox> {
  const folder = `${SCRATCH}/.rsi${connection.isShared ? `-${randomUUID().slice(0, 8)}` : ""}`;
  const sandbox = new ChannelSandbox(connection, launch, folder);
  // Whatever the profile reads, it is not the channel.
  if (launch.environment.isLogin)
    connection.write(
      `exec bash -lc 'exec "$@" <&4 4<&-' sh ${channelCommand().map(quote).join(" ")} 4<&0 </dev/null\n`,
    );
  const variables = { ...launch.environment.variables, ...(launch.view === "readonly" && { TMPDIR: SCRATCH }) };
  const script = readFileSync(packagePath("sandbox/channel.sh"), "utf8").replace(/^\s*#.*\n|^ +/gm, "");
  connection.write(`eval "$(printf %b ${escaped(script)})"\n`);
  connection.write(`${assignment("rsi_workdir", connection.workdir)}\n`);
  connection.write(`rsi_folder=${folder} rsi_all=${connection.isShared ? 0 : -1}\n`);
  connection.write(`rsi_blocks=${MAX_KEPT_OUTPUT_BYTES / 512}; ${connection.preamble ?? ":"}\n`);
  for (const [name, value] of Object.entries(variables)) {
    if (/^[A-Za-z_]\w*$/.test(name)) connection.write(`${assignment(name, value)}; export ${name}\n`);
  }
  // A checkpoint holds the empty mount point of the memory that it left out.
  const code = launch.from && !launch.memory && !connection.isShared ? `rm -rf ${MEMORY}` : ":";
  const { output } = await sandbox.run({
    language: "sh",
    code: `${code} 2>/dev/null; echo ready`,
    timeoutMs: GRACE_MS,
    maxOutputBytes: 1024,
  });
  if (output.toString().endsWith("ready\n")) return sandbox;
  await sandbox[Symbol.asyncDispose]();
  throw new SandboxError(`The sandbox runs no program. ${output}`.trim());
}

/** The same sandbox, which its borrower's disposal leaves open. That calls `onReturn` once. */
export function borrow(sandbox: Sandbox, onReturn = async (): Promise<void> => {}): Sandbox {
  let returning: Promise<void> | undefined;
  return {
    id: sandbox.id,
    workdir: sandbox.workdir,
    hasPrivateFolder: sandbox.hasPrivateFolder,
    askHarness: sandbox.askHarness?.bind(sandbox),
    screenshot: sandbox.screenshot?.bind(sandbox),
    run: (program) => sandbox.run(program),
    checkpoint: () => sandbox.checkpoint(),
    as: (user) => sandbox.as(user),
    forGrader: (access) => sandbox.forGrader(access),
    [Symbol.asyncDispose]() {
      returning ??= onReturn();
      return returning;
    },
  };
}

/** Opens a sandbox that needs something for as long as it lives. `release` is called after its disposal, or if it does not open. */
export async function holding(release: () => Promise<void>, open: () => Promise<Sandbox>): Promise<Sandbox> {
  const sandbox = await open().catch((error: unknown) => release().then(() => Promise.reject(error)));
  return borrow(sandbox, () => Promise.resolve(sandbox[Symbol.asyncDispose]()).finally(release));
}

/** Resolves to the sandbox once `work` is done. If that fails, the sandbox is disposed. */
export async function preparing(sandbox: Sandbox, work: () => Promise<void>): Promise<Sandbox> {
  try {
    await work();
    return sandbox;
  } catch (error) {
    await sandbox[Symbol.asyncDispose]();
    throw error;
  }
}

class ChannelSandbox implements Sandbox {
  readonly id: string;
  readonly workdir: string;
  readonly hasPrivateFolder?: boolean;
  readonly relay?: Sandbox["relay"];
  readonly #connection: Connection;
  readonly #launch: Launch;
  readonly #folder: string;
  readonly #reader: Reader;
  readonly #oneAtATime = pLimit(1);
  #programs = 0;
  #closing?: Promise<void>;

  constructor(connection: Connection, launch: Launch, folder: string) {
    this.#launch = launch;
    this.#folder = folder;
    this.id = connection.id;
    this.workdir = connection.workdir;
    this.hasPrivateFolder = connection.hasPrivateFolder;
    this.relay = connection.relay;
    this.#connection = connection;
    this.#reader = new Reader(connection.output);
  }

  run(program: Program): Promise<ProgramResult> {
    return this.#oneAtATime(async () => {
      program.signal?.throwIfAborted();
      if (this.#closing) throw new SandboxError("The sandbox is gone.");
      const result = await this.#exchange(program).catch((cause: unknown) => this.#lose(cause));
      program.signal?.throwIfAborted();
      return result;
    });
  }

  checkpoint(): Promise<Checkpoint> {
    return this.#connection.checkpoint(this);
  }

  async as(user?: string): Promise<Sandbox> {
    const other = await this.#connection.join?.(user);
    if (!other) return borrow(this);
    await this.run({ language: "sh", code: `chmod a+rwx ${SCRATCH}`, timeoutMs: GRACE_MS, maxOutputBytes: 1024 });
    return openSandbox(other, this.#launch);
  }

  async forGrader(access: GraderAccess): Promise<Sandbox> {
    const isPlain = !access.opensNetwork && !access.wantsPrivateFolder;
    return (!isPlain && (await this.#connection.forGrader?.(this, access))) || borrow(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#closing ??= this.#connection.close();
    return this.#closing;
  }

  /** The outcome of the program in flight is unknown, so the channel is never used again. */
  async #lose(cause: unknown): Promise<never> {
    // A sandbox that the host has closed, as for its silence, shows nothing of why.
    const origin = this.#closing ? undefined : await this.#connection.origin?.().catch(() => undefined);
    await this[Symbol.asyncDispose]();
    const complaint = this.#connection.complaint().trim();
    throw new SandboxError(`The sandbox is gone: ${complaint || messageOf(cause)}`, { cause, origin });
  }

  async #exchange(program: Program): Promise<ProgramResult> {
    const { language, code, input, timeoutMs, maxOutputBytes, signal } = program;
    const mark = randomUUID();
    const number = ++this.#programs;
    const { write } = this.#connection;
    write(`rsi_run ${mark} ${number} ${language} ${maxOutputBytes} ${input?.length ?? 0} ${escaped(code)}\n`);
    if (input) write(input);

    // Closing fails the read below, and `#lose` reports a failure of the closing itself.
    const watchdog = setTimeout(() => this[Symbol.asyncDispose]().catch(() => {}), timeoutMs + GRACE_MS);
    try {
      await this.#reader.until(`${mark} start `, MAX_NOISE_BYTES);
      const group = await this.#number();
      let answered = false;
      const answer = (line: string): void => {
        if (!answered) write(`${line}\n`);
        answered = true;
      };
      const kill = (): void => answer(`${group}`);
      const timer = setTimeout(kill, signal?.aborted ? 0 : timeoutMs);
      signal?.addEventListener("abort", kill);
      await this.#reader.until(`${mark} exit `, MAX_NOISE_BYTES).finally(() => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", kill);
      });
      const exitCode = await this.#number();
      const timedOut = answered && exitCode === 137;
      answer("");

      const output = await this.#reader.until(`${mark} end\n`, maxOutputBytes + 1);
      if (output.length <= maxOutputBytes) return { exitCode, timedOut, output };

      const half = Math.floor(maxOutputBytes / 2);
      write(`rsi_tail ${mark} ${half}\n`);
      await this.#reader.until(`${mark} size `, MAX_NOISE_BYTES);
      const totalBytes = await this.#number();
      const overflow = {
        tail: await this.#reader.until(`${mark} end\n`, half),
        totalBytes,
        path: `${this.#folder}/${number}.out`,
      };
      return { exitCode, timedOut, output: output.subarray(0, half), overflow };
    } finally {
      clearTimeout(watchdog);
    }
  }

  async #number(): Promise<number> {
    const word = (await this.#reader.until("\n", 100)).toString().trim();
    if (!/^\d+$/.test(word)) throw new SandboxError("it broke the channel's protocol");
    return Number(word);
  }
}
