import type Docker from "dockerode";
import { quote } from "../channel.ts";
import type { Sandbox } from "../contract.ts";
import { awaitHealth, ENTRYPOINT_LOG } from "../health-check.ts";
import { shell } from "../transfer.ts";

/** Starts what the image itself would, in the background, and waits for the image's own health check. */
export async function boot(sandbox: Sandbox, { Config }: Docker.ImageInspectInfo): Promise<void> {
  const entrypoint = [Config.Entrypoint ?? []].flat().filter(Boolean);
  if (entrypoint.length > 0) {
    await using owner = await sandbox.as();
    const command = [...entrypoint, "sh", "-c", "sleep infinity"].map(quote).join(" ");
    await shell(owner, `cd ${quote(Config.WorkingDir || "/")} && setsid ${command} >${ENTRYPOINT_LOG} 2>&1 &`);
  }
  const { Test: [kind, ...words] = [], ...check } = (Config as { Healthcheck?: Docker.HealthConfig }).Healthcheck ?? {};
  if (words.length === 0) return;
  const ms = (nanoseconds: number | undefined, fallback: number): number =>
    nanoseconds ? nanoseconds / 1e6 : fallback;
  const retries = check.Retries || 3;
  await awaitHealth(sandbox, {
    command: kind === "CMD-SHELL" ? words.join(" ") : words.map(quote).join(" "),
    timeoutMs: ms(check.Timeout, 30_000),
    // It has as long as the engine would give it, but is asked more often.
    startPeriodMs: ms(check.StartPeriod, 0) + retries * ms(check.Interval, 30_000),
    startIntervalMs: 250,
    intervalMs: 0,
    retries: 1,
  });
}
