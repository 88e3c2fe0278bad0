import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import type { Connection } from "../channel.ts";
import type { Origin } from "../contract.ts";
import { streamsOf } from "./engine.ts";

const ENDING_MS = 3000;

export interface ChannelContainer extends Pick<Connection, "write" | "output" | "complaint" | "close"> {
  container: Docker.Container;
}

/** Starts a container whose standard streams carry a channel. `prepare` may add files before that. */
export async function startContainer(
  docker: Docker,
  settings: Docker.ContainerCreateOptions,
  prepare?: (container: Docker.Container) => Promise<void>,
): Promise<ChannelContainer> {
  // With `_body` the client keeps the settings out of the URL.
  const container = await docker.createContainer({ _query: {}, _body: settings } as Docker.ContainerCreateOptions);
  let stream: Duplex | undefined;
  async function close(): Promise<void> {
    stream?.destroy();
    await removeContainer(container);
  }
  try {
    // Without an empty `_body` the client would send these options again, as the first bytes of standard input.
    const _query = { stream: true, stdin: true, stdout: true, stderr: true };
    stream = (await container.attach({ hijack: true, stream: true, ...{ _query, _body: {} } })) as Duplex;
    const streams = streamsOf(stream);
    await prepare?.(container);
    await container.start();
    return { ...streams, container, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Runs one more command in a container, and resolves to its standard streams. */
export async function execIn(container: Docker.Container, command: string[], user = "0"): Promise<Duplex> {
  const streams = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const exec = await container.exec({ ...streams, Cmd: command, User: user, WorkingDir: "/" });
  return exec.start({ hijack: true, stdin: true });
}

/** The engine logs a `kill` for every container that it was asked to end, and after a restart it has no log. */
export async function originOfEnd(docker: Docker, container: Docker.Container): Promise<Origin | undefined> {
  const abortSignal = AbortSignal.timeout(ENDING_MS);
  await container.wait({ condition: "removed", abortSignal }).catch(() => {});
  if (abortSignal.aborted) return undefined;
  // The engine's clock may not be the host's.
  const until = Math.ceil(Date.parse((await docker.info()).SystemTime) / 1000);
  const filters = { container: [container.id], event: ["kill", "die"] };
  const log = await text(await docker.getEvents({ since: 1, until, filters }));
  const actions = log.split("\n").flatMap((line) => (line ? JSON.parse(line).Action : []));
  return actions.includes("die") && !actions.includes("kill") ? "inside" : "outside";
}

/** The engine removes an ended container by itself, so it may be gone (404) or going (409). */
export async function removeContainer(container: Docker.Container): Promise<void> {
  try {
    await container.remove({ force: true, v: true });
  } catch (error) {
    const { statusCode } = error as { statusCode?: number };
    if (statusCode === 409) await container.wait({ condition: "removed" }).catch(() => {});
    else if (statusCode !== 404) throw error;
  }
}
