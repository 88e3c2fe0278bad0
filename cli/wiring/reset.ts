import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, open, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Secrets } from "../../audits/journal/secrets.ts";
import { abridge } from "../../primitives/text.ts";

const TIMEOUT_SECONDS = 600;

/** Runs the user's own command on the host. Its output goes to a file, so that it may leave a server running. */
export function resetWith(
  command: string,
  folder: string,
  variables: Record<string, string>,
): (signal: AbortSignal) => Promise<void> {
  return async (signal) => {
    const scratch = await mkdtemp(join(tmpdir(), "rsi-reset-"));
    const log = await open(join(scratch, "output"), "w");
    const limit = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_SECONDS * 1000)]);
    const child = spawn(command, {
      shell: true,
      cwd: folder,
      env: { ...process.env, ...variables },
      stdio: ["ignore", log.fd, log.fd],
      detached: true,
    });
    const kill = (): void => void (child.pid && child.exitCode === null && process.kill(-child.pid, "SIGKILL"));
    limit.addEventListener("abort", kill);
    try {
      const [code] = await once(child, "exit");
      if (code === 0) return;
      const output = new Secrets(Object.values(variables)).mask(await readFile(join(scratch, "output"), "utf8")).trim();
      const ending = limit.aborted
        ? `did not end within ${TIMEOUT_SECONDS} s`
        : code === null
          ? "was killed"
          : `exited with ${code}`;
      throw new Error(`The reset command ${ending}.${output && ` It printed: ${abridge(output, 600)}`}`);
    } finally {
      limit.removeEventListener("abort", kill);
      await log.close();
      await rm(scratch, { recursive: true });
    }
  };
}
