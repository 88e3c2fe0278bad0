import { Agent, FormData, fetch } from "undici";
import { decodeText } from "../../primitives/decoding.ts";
import { messageOf } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import { type GuestProtocol, SandboxError } from "../contract.ts";

const REQUEST_TIMEOUT_MS = 120_000;
const dispatcher = new Agent({ maxResponseSize: 64 << 20 });

/** A guest server. A request is never sent twice, since its outcome may be unknown. */
export interface Guest {
  readonly url: string;
  /** Runs a short shell script that prints only ASCII, and resolves to that. Rejects unless it exits with 0. */
  execute(script: string): Promise<string>;
  write(path: string, bytes: Buffer): Promise<void>;
  screenshot(): Promise<Buffer>;
}

async function post(url: string, route: string, body?: object): Promise<Buffer> {
  const isJson = body && !(body instanceof FormData);
  try {
    const response = await fetch(`${url}${route}`, {
      method: body ? "POST" : "GET",
      ...(isJson
        ? { body: JSON.stringify(body), headers: { "content-type": "application/json" } }
        : { body: body as FormData }),
      redirect: "error",
      dispatcher,
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const reply = Buffer.from(await response.arrayBuffer());
    if (!response.ok) throw new Error(`${response.status} ${oneLine(`${reply}`, 300)}`);
    return reply;
  } catch (cause) {
    throw new SandboxError(`The guest at ${url} failed on ${route}: ${messageOf((cause as Error).cause ?? cause)}.`, {
      cause,
    });
  }
}

function fieldsOf(url: string, json: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(json) };
  } catch (cause) {
    throw new SandboxError(`${url} does not answer as this guest server does: ${oneLine(json, 100)}`, { cause });
  }
}

function outputOf(url: string, status: unknown, output: unknown, complaint: unknown): string {
  if (status === 0) return `${output}`;
  throw new SandboxError(
    `A command failed in the guest at ${url}: ${oneLine(`${complaint || output}`, 400) || `exit ${status}`}`,
  );
}

function osworld(url: string): Guest {
  return {
    url,
    async execute(command) {
      const { returncode, output, error } = fieldsOf(url, `${await post(url, "/execute", { command, shell: true })}`);
      return outputOf(url, returncode, output, error);
    },
    async write(path, bytes) {
      const form = new FormData();
      form.set("file_path", path);
      form.set("file_data", new Blob([bytes]), "data");
      await post(url, "/setup/upload", form);
    },
    screenshot: () => post(url, "/screenshot"),
  };
}

function ale(url: string): Guest {
  async function call(command: string, params: object): Promise<Record<string, unknown>> {
    const events = decodeText(await post(url, "/cmd", { command, params }));
    const reply = fieldsOf(url, /^data:([^\n]*)/m.exec(events)?.[1] ?? events);
    if (reply.success) return reply;
    throw new SandboxError(
      `The guest at ${url} failed on ${command}: ${oneLine(`${reply.error ?? reply.stderr}`, 300)}`,
    );
  }
  return {
    url,
    async execute(command) {
      const { return_code, stdout, stderr } = await call("run_command", { command });
      return outputOf(url, return_code, stdout, stderr);
    },
    write: async (path, bytes) => void (await call("write_bytes", { path, content_b64: bytes.toString("base64") })),
    screenshot: async () => Buffer.from(`${(await call("screenshot", {})).image_data}`, "base64"),
  };
}

export function connectGuest(protocol: GuestProtocol, url: string): Guest {
  return { osworld, ale }[protocol](url.replace(/\/+$/, ""));
}
