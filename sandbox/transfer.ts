import { posix } from "node:path";
import { confine, type Entry, unpack } from "./archive.ts";
import { quote } from "./channel.ts";
import { type ProgramResult, type Sandbox, SandboxError } from "./contract.ts";

const TIMEOUT_MS = 300_000;
const MAX_CARRIED_MB = 512;

/** Runs one of the host's own shell scripts. */
export function shell(
  sandbox: Sandbox,
  code: string,
  maxOutputBytes = 1 << 16,
  input?: Buffer,
): Promise<ProgramResult> {
  return sandbox.run({ language: "sh", code, input, timeoutMs: TIMEOUT_MS, maxOutputBytes });
}

/** How a program failed, to follow its name in a sentence. */
export function describeFailure({ timedOut, exitCode, output, overflow }: ProgramResult): string {
  const said = `${overflow?.tail ?? output}`.trim();
  return `${timedOut ? "timed out" : `exited with ${exitCode}`}${said ? `: ${said}` : "."}`;
}

export async function upload(sandbox: Sandbox, folder: string, archive: Buffer): Promise<void> {
  const code = `{ [ -d ${quote(folder)} ] || mkdir -p ${quote(folder)}; } && cd ${quote(folder)} && exec tar -xof -`;
  const result = await shell(sandbox, code, 600, archive);
  if (result.exitCode !== 0) throw new SandboxError(`Could not copy files to ${folder}: ${result.output}`.trim());
}

export type Download = { entries: Entry[] } | { problem: string };

/** What keeps a folder from being read is a value, since the role that made the folder can mend it. */
export async function download(sandbox: Sandbox, folder: string, maxMb: number): Promise<Download> {
  const first = await readArchive(sandbox, folder, maxMb);
  if ("entries" in first) return first;
  await shell(sandbox, `chmod -R u+rX ${quote(folder)}`);
  return readArchive(sandbox, folder, maxMb);
}

async function readArchive(sandbox: Sandbox, folder: string, maxMb: number): Promise<Download> {
  const maxBytes = maxMb << 20;
  const code = `cd ${quote(folder)} || exit 99
    { tar -cf - . 2>/dev/null; echo "=$?"; } | head -c ${maxBytes + 1}`;
  const { exitCode, output, overflow } = await shell(sandbox, code, maxBytes);
  if (exitCode === 99) return { problem: `${folder} does not exist` };
  if (overflow) return { problem: `${folder} holds more than ${maxMb} MB` };
  const unreadable = { problem: `${folder} could not be read whole; is a process still writing to it?` };
  if (output.subarray(-3).toString() !== "=0\n") return unreadable;
  return unpack(output.subarray(0, -3)).then(
    (entries) => ({ entries }),
    () => unreadable,
  );
}

/** Copies a file or a folder to the same place in another sandbox, in place of what is there. One that is missing is left out. */
export async function carry(
  from: Sandbox,
  to: Sandbox,
  path: string,
  isLeftOut: (path: string) => boolean,
): Promise<void> {
  const name = posix.relative("/", path);
  const code = `cd / && [ -e ${quote(path)} ] || exit 99; tar -cf - ${quote(`./${name}`)} 2>/dev/null | head -c ${(MAX_CARRIED_MB << 20) + 1}`;
  const { exitCode, output, overflow } = await shell(from, code, MAX_CARRIED_MB << 20);
  if (exitCode === 99) return;
  if (overflow) throw new SandboxError(`${path} holds more than ${MAX_CARRIED_MB} MB.`);
  await shell(to, `rm -rf ${quote(path)} 2>/dev/null`);
  await upload(to, "/", await confine(output, name, isLeftOut));
  await shell(to, `[ ! -d ${quote(path)} ] || chmod a+rwx ${quote(path)}`);
}
