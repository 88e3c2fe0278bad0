import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiException, Attach } from "@kubernetes/client-node";
import type { Connection } from "../channel.ts";
import { SandboxError } from "../contract.ts";
import { askCluster, type Cluster, REQUEST_TIMEOUT_MS } from "./cluster.ts";

/** The API server limits a message. */
const MESSAGE_BYTES = 1 << 18;
/** A load balancer drops a connection that is silent while a model thinks. */
const PING_MS = 30_000;

export interface Streams extends Pick<Connection, "write" | "complaint"> {
  output: PassThrough;
  /** Whether the other side has ended them. */
  isBroken(): boolean;
  /** Ends the container's input, and so the container. */
  hangUp(): void;
}

/** The standard streams of a running container. A try that fails has not reached the container, so it can be repeated. */
export async function attach(cluster: Cluster, pod: string, container: string): Promise<Streams> {
  const streams = await askCluster(() => attachOnce(cluster, pod, container)).catch((cause: Error) => {
    throw new SandboxError(`Could not attach to the pod. ${cause.message}`, { cause });
  });
  return streams as Streams;
}

async function attachOnce({ config, namespace }: Cluster, pod: string, container: string): Promise<Streams> {
  const [input, output, errors] = [new PassThrough(), new PassThrough(), new PassThrough()];
  let complaint = "";
  errors.on("data", (chunk) => {
    complaint = `${complaint}${chunk}`.slice(-500);
  });
  const opening = new Attach(config).attach(namespace, pod, container, output, errors, input, false).catch((event) => {
    const message = `${event?.message ?? event}`;
    const status = Number(/response: (\d+)/.exec(message)?.[1]);
    throw status ? new ApiException(status, message, { message }, {}) : new Error(message);
  });
  // The client has no limit of its own for the handshake.
  const socket = await Promise.race([opening, sleep(REQUEST_TIMEOUT_MS, undefined, { ref: false })]);
  if (!socket) {
    void opening.then(
      (late) => late.terminate(),
      () => {},
    );
    throw new Error("the request timed out");
  }
  const pings = setInterval(() => socket.ping(), PING_MS).unref();
  // The client itself would take in all that a sandbox sends.
  socket.on("message", () => output.writableNeedDrain && socket.pause());
  output.on("drain", () => socket.resume()).on("error", () => {});
  socket.on("close", () => {
    clearInterval(pings);
    output.end();
  });
  return {
    output,
    complaint: () => complaint,
    write(data) {
      const bytes = Buffer.from(data);
      for (let at = 0; at < bytes.length; at += MESSAGE_BYTES) input.write(bytes.subarray(at, at + MESSAGE_BYTES));
    },
    isBroken: () => output.writableEnded,
    hangUp: () => socket.terminate(),
  };
}
