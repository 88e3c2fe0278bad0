import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { messageOf } from "../primitives/errors.ts";
import { SandboxError } from "./contract.ts";

/** A command that runs in a sandbox's network. */
export interface Piped {
  input: NodeJS.WritableStream;
  output: AsyncIterable<Buffer>;
}

/** Bash cannot close half of a connection, so the service gets a second to answer after its client has finished. */
const DIAL = `exec 3<>/dev/tcp/localhost/$0 || exit
cat <&3 & reader=$!
{ cat >&3; sleep 1; kill $reader; } <&0 >/dev/null 2>&1 &
wait $reader; kill $!`;

/** One grader at a time, or it could be answered by the service of another attempt. */
const turns = pLimit(1);

/**
 * For a grader that runs in the host's own network, apart from the sandbox's. It waits for its turn, and relays each of
 * `ports` on the host's loopback to the same port in the sandbox. Resolves to the function that ends both.
 */
export async function borrowHostNetwork(
  ports: readonly number[],
  runInSandbox: (command: string[]) => Promise<Piped>,
): Promise<() => Promise<void>> {
  const endTurn = await new Promise<() => void>((resolve) => turns(() => new Promise<void>(resolve)));
  const servers: Server[] = [];
  const clients = new Set<Socket>();

  async function relay(client: Socket, port: number): Promise<void> {
    clients.add(client.on("error", () => {}));
    const { input, output } = await runInSandbox(["bash", "-c", DIAL, `${port}`]);
    client.pipe(input.on("error", () => {}));
    await pipeline(output, client).finally(() => input.end());
  }
  async function release(): Promise<void> {
    for (const client of clients) client.destroy();
    await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
    endTurn();
  }

  for (const port of ports) {
    const server = createServer({ allowHalfOpen: true }, (client) => relay(client, port).catch(() => client.destroy()));
    servers.push(server);
    await once(server.listen(port, "127.0.0.1"), "listening").catch(async (cause) => {
      await release();
      throw new SandboxError(
        `The grader uses the host's network, where the candidate's port ${port} cannot be opened (${messageOf(cause)}). Free that port, use a Docker bridge network, or pass --no-grader-network.`,
        { cause, origin: "outside" },
      );
    });
  }
  return release;
}
