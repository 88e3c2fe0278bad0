import { readFileSync } from "node:fs";
import { Duplex } from "node:stream";
import { packagePath } from "../primitives/installation.ts";
import type { Connection } from "./channel.ts";
import { type Relay, SandboxError } from "./contract.ts";

const HEADER_BYTES = 8;
/** A client that has sent this much more than the host has read is cut off. */
const MAX_UNREAD_BYTES = 4 << 20;

/** A process in a sandbox's network, and outside its files and its processes. */
export type Neighbour = Pick<Connection, "write" | "output" | "complaint" | "close">;

async function* framesOf(output: AsyncIterable<Buffer>): AsyncGenerator<{ number: number; data: Buffer }> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of output) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= HEADER_BYTES && pending.length >= HEADER_BYTES + pending.readUInt32BE(4)) {
      const end = HEADER_BYTES + pending.readUInt32BE(4);
      yield { number: pending.readUInt32BE(0), data: pending.subarray(HEADER_BYTES, end) };
      pending = pending.subarray(end);
    }
  }
}

/** Opens a port on a sandbox's loopback. No port of the host has a part in it, and no process of the sandbox can end it. */
export async function openRelay(
  startNeighbour: (command: string[]) => Promise<Neighbour>,
  onConnection: (socket: Duplex) => void,
): Promise<Relay> {
  const neighbour = await startNeighbour(["python3", "-ISc", readFileSync(packagePath("python/relay.py"), "utf8")]);
  const frames = framesOf(neighbour.output);
  const sockets = new Map<number, Duplex>();

  function send(number: number, data = Buffer.alloc(0)): void {
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt32BE(number);
    header.writeUInt32BE(data.length, 4);
    neighbour.write(Buffer.concat([header, data]));
  }
  function connect(number: number): Duplex {
    const socket = new Duplex({
      read() {},
      write(chunk, _, done) {
        if (chunk.length > 0) send(number, chunk);
        done();
      },
      final: () => void socket.destroy(),
      destroy(_, done) {
        send(number);
        done();
      },
    });
    sockets.set(number, socket);
    onConnection(socket);
    return socket;
  }
  async function dispatch(): Promise<void> {
    for await (const { number, data } of frames) {
      const socket = sockets.get(number) ?? connect(number);
      if (data.length === 0) sockets.delete(number);
      if (data.length === 0 || socket.readableLength > MAX_UNREAD_BYTES) socket.destroy();
      else if (!socket.destroyed) socket.push(data);
    }
  }
  const failure = (): SandboxError =>
    new SandboxError(`The relay to the sandbox has ended. ${neighbour.complaint()}`.trim(), { origin: "outside" });

  const first = await frames.next();
  if (first.done) {
    await neighbour.close();
    throw failure();
  }
  return {
    port: Number(`${first.value.data}`),
    ended: dispatch().then(failure, failure),
    async [Symbol.asyncDispose]() {
      for (const socket of sockets.values()) socket.destroy();
      await neighbour.close();
    },
  };
}
