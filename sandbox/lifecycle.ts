import { messageOf } from "../errors.ts";
import { packFolder } from "./archive.ts";
import type { Capabilities, Launch } from "./contract.ts";
import { type Backend, type Checkpoint, type Environment, type Sandbox, SandboxError, type View } from "./contract.ts";
import { awaitHealth } from "./health-check.ts";
import { describeFailure, shell, upload } from "./transfer.ts";

const SETUP_TIMEOUT_MS = 600_000;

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

/** Starts a sandbox that holds the environment's files and an empty `/memory`, with its services running. */
export async function startFresh(
  backend: Backend,
  environment: Environment,
  launch: Partial<Launch> = {},
): Promise<Sandbox> {
  const { files, setup, healthCheck } = environment;
  const sandbox = await backend.start({
    environment,
    memory: true,
    boot: true,
    network: environment.network,
    ...launch,
  });
  return preparing(sandbox, async () => {
    for (const folder of files) await addFiles(sandbox, await packFolder(folder));
    const result =
      setup &&
      (await sandbox.run({ language: "bash", code: setup, timeoutMs: SETUP_TIMEOUT_MS, maxOutputBytes: 1200 }));
    if (result && result.exitCode !== 0) throw new SandboxError(`The environment's set-up ${describeFailure(result)}`);
    if (healthCheck) await awaitHealth(sandbox, healthCheck);
  });
}

/** The files are the user's own, unless only root may write in the working directory. */
async function addFiles(sandbox: Sandbox, archive: Buffer): Promise<void> {
  await upload(sandbox, sandbox.workdir, archive).catch(async (error: unknown) => {
    await using root = await sandbox.as("root").catch(() => Promise.reject(error));
    await upload(root, sandbox.workdir, archive);
  });
}

export interface Candidate {
  environment: Environment;
  /** Absent once its processes are gone. */
  sandbox?: Sandbox;
  checkpoint: Checkpoint;
}

/** The view that was asked for, or else the best that the back end has. Undefined if it has no such view. */
export function viewOn({ views }: Capabilities, asked: View | undefined, wantsLive = false): View | undefined {
  const choices: View[] = asked ? [asked] : [...(wantsLive ? ["live" as const] : []), "rollback", "readonly"];
  return choices.find((view) => views.includes(view));
}

/** Opens a view. Unless it is `unprotected`, nothing done in it changes the candidate's files. */
export async function openView(backend: Backend, candidate: Candidate, view: View): Promise<Sandbox> {
  try {
    if (!backend.capabilities.views.includes(view)) throw new Error(`${backend.name} has no such view`);
    return await backend.start({
      environment: candidate.environment,
      from: candidate.checkpoint,
      view,
      network: view === "live" && (candidate.sandbox ?? candidate.environment.network),
    });
  } catch (cause) {
    throw new SandboxError(`Could not open a ${view} view of the candidate: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a process of this sandbox listens on a TCP port or a Unix socket. Others on a shared network do not count. */
export async function isListening(sandbox: Sandbox): Promise<boolean> {
  // The kernel's tables are slow to read, so they are spared unless there is a socket besides the channel's own.
  // The sockets of another user's process cannot be seen, so then any listener is taken to be its.
  const code = `tables() { cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix; ls -l /proc/[0-9]*/fd; exit; }
  { for process in /proc/[0-9]*; do
    [ -O $process ] || [ $process = /proc/1 ] || [ ! -e $process ] || { echo stranger; tables; }
  done
  for open in /proc/[0-9]*/fd/*; do
    [ -S $open ] || continue
    for own in /proc/$PPID/fd/*; do [ $open -ef $own ] && continue 2; done
    tables
  done; } 2>/dev/null`;
  const text = (await shell(sandbox, code, 1 << 24)).output.toString();
  const listeners = text.matchAll(/^ *\w+: (?:\S+ \S+ 0A (?:\S+ +){5}|\S+ \S+ 00010000 \S+ \S+ +)(\d+)/gm);
  return [...listeners].some(([, inode]) => text.startsWith("stranger") || text.includes(`socket:[${inode}]`));
}
