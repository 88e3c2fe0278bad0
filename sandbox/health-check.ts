import { setTimeout as sleep } from "node:timers/promises";
import { type HealthCheck, type Sandbox, SandboxError, SCRATCH } from "./contract.ts";
import { describeFailure, shell } from "./transfer.ts";

export const ENTRYPOINT_LOG = `${SCRATCH}/entrypoint.log`;

/** Rejects with `SandboxError` if the sandbox does not become healthy. The check runs as the image's own user. */
export async function awaitHealth(sandbox: Sandbox, check: HealthCheck): Promise<void> {
  const { command: code, timeoutMs, startPeriodMs, startIntervalMs, intervalMs, retries } = check;
  await using owner = await sandbox.as();
  const startedAt = Date.now();
  for (let failures = 0; ; ) {
    const isStarting = Date.now() - startedAt < startPeriodMs;
    const result = await owner.run({ language: "bash", code, timeoutMs, maxOutputBytes: 600 });
    if (result.exitCode === 0) return;
    if (!isStarting && ++failures >= retries) {
      const log = `${(await shell(owner, `tail -c 400 ${ENTRYPOINT_LOG} 2>/dev/null`)).output}`.trim();
      throw new SandboxError(`The health check ${describeFailure(result)}${log && ` The entry point printed: ${log}`}`);
    }
    await sleep(isStarting ? startIntervalMs : intervalMs);
  }
}
