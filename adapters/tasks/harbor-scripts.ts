import { packFiles, packFolder } from "../../sandbox/archive.ts";
import { quote } from "../../sandbox/channel.ts";
import { type ProgramResult, type Sandbox, SandboxError } from "../../sandbox/contract.ts";
import { shell, upload } from "../../sandbox/transfer.ts";

const REWARDS = "/logs/verifier";

/** A script in a host folder, which is copied to `mount` only when the script is about to run. */
export interface SealedScript {
  folder: string;
  mount: string;
  name: string;
  text: string;
  variables: Record<string, string>;
  timeoutMs: number;
}

async function runSealed(sandbox: Sandbox, script: SealedScript, signal: AbortSignal): Promise<ProgramResult> {
  // Whatever the Actor planted in these places counts for nothing.
  const places = `${script.mount} ${REWARDS}`;
  const clear = `rm -rf ${places} 2>/dev/null; mkdir -p ${places} && [ -z "$(find ${places} -mindepth 1)" ]`;
  const cleared = await shell(sandbox, clear);
  if (cleared.exitCode !== 0) throw new SandboxError(`Could not prepare ${script.mount}: ${cleared.output}`.trim());
  await upload(sandbox, script.mount, await packFolder({ path: script.folder }));
  // A script saved with a byte order mark or Windows line ends would not start, so its text is sent again without.
  await upload(
    sandbox,
    script.mount,
    await packFiles([{ path: script.name, content: Buffer.from(script.text), executable: true }]),
  );
  const exports = Object.entries(script.variables).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  const code = `${exports.join("")}${script.mount}/${script.name}`;
  return sandbox.run({ language: "bash", code, timeoutMs: script.timeoutMs, maxOutputBytes: 1000, signal });
}

export async function solve(sandbox: Sandbox, script: SealedScript, signal: AbortSignal): Promise<string | undefined> {
  const { exitCode, timedOut, output, overflow } = await runSealed(sandbox, script, signal);
  return exitCode === 0
    ? undefined
    : `${timedOut ? "timed out" : `exited with ${exitCode}`}: ${overflow?.tail ?? output}`.trim();
}

/** Grades as Harbor does: the exit code is ignored, and reward.json comes before reward.txt. */
export async function grade(sandbox: Sandbox, script: SealedScript, signal: AbortSignal): Promise<number> {
  const run = await runSealed(sandbox, script, signal);
  if (run.timedOut) throw new Error(`The grader did not finish within ${script.timeoutMs / 1000} s.`);
  const read = await shell(sandbox, `cat ${REWARDS}/reward.json 2>/dev/null || cat ${REWARDS}/reward.txt 2>/dev/null`);
  const reward = parseReward(read.output.toString().trim());
  if (reward !== undefined) return reward;
  const found =
    read.exitCode === 0
      ? `wrote no usable reward (${JSON.stringify(`${read.output}`.slice(0, 100))})`
      : "wrote no reward";
  const output = `${run.overflow?.tail ?? run.output}`.trim();
  throw new Error(`The grader ${found} in ${REWARDS}.${output && ` Its output ended: ${output}`}`);
}

function parseReward(text: string): number | undefined {
  let value: unknown = text ? Number(text) : undefined;
  if (text.startsWith("{")) {
    try {
      const named: Record<string, unknown> = JSON.parse(text);
      value = named.reward ?? (Object.keys(named).length === 1 ? Object.values(named)[0] : undefined);
    } catch {
      return undefined;
    }
  }
  return typeof value === "number" && Number.isFinite(value) ? value : undefined;
}
