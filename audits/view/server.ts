import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { messageOf, UserError } from "../../errors.ts";
import type { Secrets } from "../secrets.ts";
import type { Workspace } from "../workspace.ts";
import { POLICY, pageFiles } from "./assets.ts";
import { type Documents, documentsOf } from "./documents.ts";

/** Any other name means that a site has pointed its own at this machine. The port may differ behind a tunnel. */
const LOCAL_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  "content-security-policy": `${POLICY}; frame-ancestors 'none'`,
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

interface Answer {
  status: number;
  type: string;
  content: string;
}

const refusal = (status: number, content: string): Answer => ({ status, type: "text/plain", content });

/** Serves the review page on loopback. `/data?key=NAME&key=ARGUMENT` is a document. */
export async function serveView(workspace: Workspace, secrets: Secrets, port: number): Promise<Server> {
  const files = pageFiles("server");
  const documents = documentsOf(workspace);

  async function answer({ method, url = "/", headers }: IncomingMessage): Promise<Answer> {
    if (!LOCAL_HOST.test(headers.host ?? "")) return refusal(403, "This page answers only as localhost.");
    if (method !== "GET" && method !== "HEAD") return refusal(405, "This page only reads.");
    const { pathname, searchParams } = new URL(url, "http://localhost");
    const file = pathname.slice(1) || "index.html";
    if (Object.hasOwn(files, file)) return { status: 200, ...(files[file] as Omit<Answer, "status">) };

    const [name = "", ...args] = searchParams.getAll("key");
    const read = Object.hasOwn(documents, name)
      ? (documents[name as keyof Documents] as (...args: string[]) => Promise<unknown>)
      : undefined;
    if (pathname !== "/data" || read?.length !== args.length) return refusal(404, "There is no such page.");
    return { status: 200, type: "application/json", content: secrets.toJson(await read(...args)) };
  }

  const server = createServer(async (request, response) => {
    const { status, type, content } = await answer(request).catch((error: unknown) =>
      error instanceof UserError ? refusal(404, `${error.message} ${error.fix}`) : refusal(500, messageOf(error)),
    );
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(content);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server;
}
