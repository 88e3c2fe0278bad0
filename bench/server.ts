import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../primitives/errors.ts";
import { type Script, taskScript } from "./script.ts";
import { Traffic } from "./traffic.ts";
import { type ChatRequest, encode } from "./wire.ts";

const BYTES_PER_TOKEN = 4;

/** The scripted Chat Completions server on loopback. It serves one harness at a time. */
export class ModelServer implements AsyncDisposable {
  readonly #server: Server = createServer((request, response) => void this.#answer(request, response));
  #traffic = new Traffic(taskScript([]));
  #replies = 0;

  static async start(): Promise<ModelServer> {
    const server = new ModelServer();
    // An episode may wait long for its turn to learn, and a connection that closed just then would cost a retry.
    server.#server.keepAliveTimeout = 0;
    await once(server.#server.listen(0, "127.0.0.1"), "listening");
    return server;
  }

  get baseUrl(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  /** From now on, replies follow this script. */
  play(script: Script): Traffic {
    this.#traffic = new Traffic(script);
    return this.#traffic;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#server.closeAllConnections();
    await once(this.#server.close(), "close");
  }

  async #answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const traffic = this.#traffic;
    const exchange = { arrivedMs: performance.now(), answeredMs: Number.NaN };
    try {
      const raw = await text(incoming);
      const request: ChatRequest = JSON.parse(raw);
      // A request with no tools is a peer's warm-up.
      const turn = request.tools?.length ? traffic.next(request, exchange) : undefined;
      const inputTokens = Math.ceil(raw.length / BYTES_PER_TOKEN);
      const { type, body } = encode(request, { id: ++this.#replies, turn, inputTokens });
      const waitMs = exchange.arrivedMs + traffic.script.delayMs - performance.now();
      if (waitMs > 0) await sleep(waitMs);
      exchange.answeredMs = performance.now();
      response.writeHead(200, { "content-type": type }).end(body);
    } catch (error) {
      const message = messageOf(error);
      traffic.faults.push(message);
      // Every harness retries other statuses, some for minutes.
      response.writeHead(404, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
    }
  }
}
