import { messageOf } from "../errors.ts";
import { packFolder } from "./archive.ts";
import { type Backend, type Checkpoint, type Environment, type Sandbox, SandboxError, type View } from "./contract.ts";
import { shell, upload } from "./transfer.ts";

/** Starts a sandbox that holds the environment's files and an empty `/memory`. */
export async function startFresh(backend: Backend, environment: Environment): Promise<Sandbox> {
  const sandbox = await backend.start({ environment, memory: true, network: environment.network });
  try {
    for (const folder of environment.files) await upload(sandbox, sandbox.workdir, await packFolder(folder));
    return sandbox;
  } catch (error) {
    await sandbox[Symbol.asyncDispose]();
    throw error;
  }
}

export interface Candidate {
  environment: Environment;
  /** Absent once its processes are gone. */
  sandbox?: Sandbox;
  checkpoint: Checkpoint;
}

/** Opens a protected view: nothing done in it changes the candidate's files. */
export async function openView(backend: Backend, candidate: Candidate, view: View): Promise<Sandbox> {
  try {
    if (!backend.capabilities.views.includes(view)) throw new Error(`${backend.name} has no such view`);
    return await backend.start({
      environment: candidate.environment,
      from: candidate.checkpoint,
      readonly: view === "readonly",
      network: view === "live" && (candidate.sandbox ?? candidate.environment.network),
    });
  } catch (cause) {
    throw new SandboxError(`Could not open a ${view} view of the candidate: ${messageOf(cause)}`, { cause });
  }
}

/** Whether a process of this sandbox listens on a TCP port or a Unix socket. Others on a shared network do not count. */
export async function isListening(sandbox: Sandbox): Promise<boolean> {
  // The kernel's tables are slow to read, so they are spared unless there is a socket besides the channel's own.
  const code = `for open in /proc/[0-9]*/fd/*; do
    [ -S $open ] || continue
    for own in /proc/$PPID/fd/*; do [ $open -ef $own ] && continue 2; done
    cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix; ls -l /proc/[0-9]*/fd; break
  done 2>/dev/null`;
  const text = (await shell(sandbox, code, 1 << 24)).output.toString();
  const listeners = text.matchAll(/^ *\w+: (?:\S+ \S+ 0A (?:\S+ +){5}|\S+ \S+ 00010000 \S+ \S+ +)(\d+)/gm);
  return [...listeners].some(([, inode]) => text.includes(`socket:[${inode}]`));
}
