import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { quote } from "./channel.ts";
import { type ProgramResult, type Sandbox, SandboxError, SCRATCH } from "./contract.ts";
import { confine, type Entry, unpack } from "./files/archive.ts";

const TIMEOUT_MS = 300_000;
const MAX_CARRIED_MB = 512;
const PART_BYTES = 2 << 20;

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

/** Unpacks a tar archive in a folder. A long one is sent in parts, so that the host never holds it whole. */
export async function upload(sandbox: Sandbox, folder: string, archive: Buffer | AsyncIterable<Buffer>): Promise<void> {
  async function send(code: string, input?: Buffer): Promise<void> {
    const { exitCode, output } = await shell(sandbox, code, 600, input);
    if (exitCode !== 0) throw new SandboxError(`Could not copy files to ${folder}: ${output}`.trim());
  }
  const enter = `{ [ -d ${quote(folder)} ] || mkdir -p ${quote(folder)}; } && cd ${quote(folder)}`;
  const spool = `${SCRATCH}/.rsi-upload-${randomUUID()}`;
  let [chunks, bytes, isSpooled] = [[] as Buffer[], 0, false];
  for await (const chunk of Buffer.isBuffer(archive) ? [archive] : archive) {
    if (bytes >= PART_BYTES) {
      await send(`cat >>${spool}`, Buffer.concat(chunks));
      [chunks, bytes, isSpooled] = [[], 0, true];
    }
    chunks.push(chunk);
    bytes += chunk.length;
  }
  const unpack = isSpooled ? `cat ${spool} - | tar -xof -; status=$?; rm ${spool}; exit $status` : "exec tar -xof -";
  await send(`${enter} || exit; ${unpack}`, Buffer.concat(chunks));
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
