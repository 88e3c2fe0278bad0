import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import type { Secrets } from "../journal/secrets.ts";
import type { Workspace } from "../workspace/workspace.ts";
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

/**
 * Serves the review page on loopback. Every user of the machine can reach that port, so the
 * address holds a random token. It is in the path, since a browser would send a cookie to every other port too.
 * `data?key=NAME&key=ARGUMENT` below that address is a document.
 */
export async function serveView(
  workspace: Workspace,
  secrets: Secrets,
  port: number,
): Promise<{ server: Server; url: string }> {
  const token = randomBytes(24).toString("hex");
  const isToken = (text: string): boolean => timingSafeEqual(Buffer.from(sha256(text)), Buffer.from(sha256(token)));
  const files = pageFiles("server");
  const documents = documentsOf(workspace);

  async function answer({ method, url = "/", headers }: IncomingMessage): Promise<Answer> {
    if (!LOCAL_HOST.test(headers.host ?? "")) return refusal(403, "This page answers only as localhost.");
    if (method !== "GET" && method !== "HEAD") return refusal(405, "This page only reads.");
    const { pathname, searchParams } = new URL(url, "http://localhost");
    const [, given = "", path] = /^\/([^/]*)\/(.*)$/.exec(pathname) ?? [];
    if (!isToken(given)) return refusal(403, "Open the whole address that `rsi view` printed, which holds its token.");
    const file = path || "index.html";
    if (Object.hasOwn(files, file)) return { status: 200, ...(files[file] as Omit<Answer, "status">) };

    const [name = "", ...args] = searchParams.getAll("key");
    const read = Object.hasOwn(documents, name)
      ? (documents[name as keyof Documents] as (...args: string[]) => Promise<unknown>)
      : undefined;
    if (file !== "data" || read?.length !== args.length) return refusal(404, "There is no such page.");
    return {
      status: 200,
      type: "application/json",
      content: JSON.stringify(secrets.maskFreeText(await read(...args))),
    };
  }

  const server = createServer(async (request, response) => {
    const { status, type, content } = await answer(request).catch((error: unknown) =>
      error instanceof UserError ? refusal(404, `${error.message} ${error.fix}`) : refusal(500, messageOf(error)),
    );
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(content);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/` };
}
