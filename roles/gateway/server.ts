import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { RefusedRequest } from "../../adapters/agents/requests/dialect.ts";
import type { Row } from "../../adapters/logs/log-events.ts";
import { type ForwardedRequest, ModelError, type Protocol } from "../../adapters/models/model.ts";
import { parseJson } from "../../primitives/json.ts";
import { BYTES_PER_TOKEN } from "../loop/model-call.ts";

const MAX_REQUEST_MB = 32;
const PROTOCOLS: Record<string, Protocol> = {
  "/messages": "messages",
  "/responses": "responses",
  "/chat/completions": "chat",
};

export type AgentRequest = Omit<ForwardedRequest, "onRetry" | "body"> & { body: Row };

export interface Service {
  /** The one key that it takes. */
  token: string;
  modelId: string;
  /** Resolves once the whole reply has gone to `onData`. The agent is told of a `ModelError` or a `RefusedRequest`. */
  call(request: AgentRequest): Promise<void>;
  /** `wasCall` is false for a wrong key or path. */
  onRefusal(message: string, wasCall: boolean): void;
}

/** The HTTP side of a gateway. It listens nowhere, and is handed its connections. */
export function createGatewayServer(service: Service): Server {
  // A connection that closed between two calls could cost the agent a retry.
  return createServer({ keepAliveTimeout: 0 }, (request, response) => {
    answer(service, request, response).catch((error: unknown) => {
      // The agent sees a reply that broke off, as it would from the provider.
      if (response.headersSent) return void response.destroy();
      if (error instanceof RefusedRequest) service.onRefusal(error.message, true);
      const isForAgent = error instanceof ModelError || error instanceof RefusedRequest;
      const code = error instanceof ModelError && error.kind === "overflow" ? "context_length_exceeded" : undefined;
      refuse(response, 400, isForAgent ? error.message : "The attempt has ended.", code);
    });
  });
}

async function answer(
  { token, modelId, call, onRefusal }: Service,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  function turnAway(status: number, message: string): void {
    onRefusal(message, false);
    refuse(response, status, message);
  }
  const headers = request.headers as Record<string, string>;
  if (headers["x-api-key"] !== token && headers.authorization !== `Bearer ${token}`)
    return turnAway(401, "Use the key in OPENAI_API_KEY or ANTHROPIC_API_KEY. It serves this attempt only.");
  const { pathname, searchParams } = new URL(request.url ?? "", "http://gateway");
  const path = pathname.replace(/^(\/v1)+/, "");
  if (request.method === "GET" && path === "/models")
    return send(response, 200, { object: "list", data: [{ id: modelId, object: "model", type: "model" }] });
  const protocol = PROTOCOLS[path];
  if (request.method !== "POST" || !(protocol || path === "/messages/count_tokens"))
    return turnAway(404, `The gateway serves only ${Object.keys(PROTOCOLS).join(", ")}.`);

  const text = await readBody(request);
  if (!protocol) return send(response, 200, { input_tokens: Math.ceil(text.length / BYTES_PER_TOKEN) });
  const body = parseJson(text);
  if (typeof body !== "object" || body === null) throw new RefusedRequest("The request is not a JSON object.");
  function onData(bytes: Buffer, contentType: string): void {
    if (!response.headersSent) response.writeHead(200, { "content-type": contentType });
    response.write(bytes);
  }
  await call({ protocol, headers, query: searchParams.has("beta") ? "?beta=true" : "", body: body as Row, onData });
  if (!response.headersSent) throw new RefusedRequest("The server could not read the model's tool call.");
  response.end();
}

async function readBody(request: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes <= MAX_REQUEST_MB << 20) chunks.push(chunk);
  }
  if (bytes > MAX_REQUEST_MB << 20) throw new RefusedRequest(`The request is larger than ${MAX_REQUEST_MB} MB.`);
  return Buffer.concat(chunks).toString();
}

function send(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** In a shape that the clients of all three protocols read. */
function refuse(response: ServerResponse, status: number, message: string, code?: string): void {
  send(response, status, { type: "error", error: { type: "invalid_request_error", message, code } });
}
