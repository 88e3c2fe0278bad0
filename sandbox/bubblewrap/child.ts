import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import type { Connection } from "../channel.ts";
import type { Neighbour } from "../relay.ts";
import { PATH } from "./mounts.ts";

export interface ChannelProcess {
  child: ChildProcess & { stdin: Writable; stdout: Readable };
  closed: Promise<unknown>;
  streams: Pick<Connection, "write" | "output" | "complaint">;
}

/** Starts a command whose standard streams carry a channel. It is detached, so that Ctrl-C leaves the clean-up to the host. */
export function spawnChannel([program = "", ...args]: readonly string[], options: SpawnOptions): ChannelProcess {
  const child = spawn(program, args, { ...options, detached: true }) as ChannelProcess["child"];
  let complaint = "";
  const closed = new Promise((resolve) => child.once("close", resolve));
  child.once("error", (error) => {
    complaint = error.message;
  });
  child.stderr?.on("data", (chunk) => {
    complaint = `${complaint}${chunk}`.slice(-500);
  });
  // A broken pipe shows as the end of the output, where it is reported.
  for (const stream of child.stdio) stream?.on("error", () => {});
  const streams = { write: (bytes: Buffer | string) => child.stdin.write(bytes), output: child.stdout };
  return { child, closed, streams: { ...streams, complaint: () => complaint } };
}

/**
 * Like `spawnChannel`, with pipes as the descriptors 3 and 4. The command's whole process group ends with it, or with the host.
 * If bwrap is killed while it starts, its half-made child would otherwise wait for it for ever.
 */
export function spawnTethered(command: readonly string[], env: Record<string, string>): ChannelProcess {
  const tether = '{ read -r _; kill -9 0; } <&5 >/dev/null 2>&1 3<&- 4<&- & unset PWD; exec "$@" 5<&-';
  const started = spawnChannel(["/bin/sh", "-c", tether, "sh", ...command], { env, stdio: Array(6).fill("pipe") });
  started.child.once("exit", () => started.child.stdio.at(-1)?.destroy());
  return started;
}

/** The start of a command that joins these namespaces of a sandbox's first process. */
export function joining(pid: number, ...namespaces: string[]): string[] {
  return [
    "nsenter",
    "--target",
    `${pid}`,
    "--user",
    "--preserve-credentials",
    ...namespaces.map((name) => `--${name}`),
  ];
}

/** Runs a program of the host in the network of the sandbox whose first process is `pid`, or without one in the host's. */
export function spawnNeighbour(pid: number | undefined, command: readonly string[]): Neighbour {
  const { child, closed, streams } = spawnChannel([...(pid ? joining(pid, "net") : []), ...command], { env: { PATH } });
  async function close(): Promise<void> {
    child.kill("SIGKILL");
    await closed;
  }
  return { ...streams, close };
}
