import { execFile, spawn } from "node:child_process";
import { Agent } from "node:http";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import Docker from "dockerode";
import { messageOf, UserError } from "../../primitives/errors.ts";
import type { Connection } from "../channel.ts";

/** The newest API whose requests this client is known to get right. */
const NEWEST_API_MINOR = 44;

type Variables = Readonly<Record<string, string | undefined>>;

/** Finds the engine as the docker command does: `DOCKER_HOST`, then the current context, then the usual socket. */
async function findHost(variables: Variables): Promise<string> {
  if (variables.DOCKER_HOST) return variables.DOCKER_HOST;
  const args = ["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"];
  const context = await promisify(execFile)("docker", args, { env: variables, timeout: 5000 }).catch(() => undefined);
  return context?.stdout.trim() || "unix:///var/run/docker.sock";
}

/** Reaches the engine through the docker command, which knows the user's ssh settings and a context's certificates. */
class CommandAgent extends Agent {
  readonly #variables: Variables;

  constructor(variables: Variables) {
    super();
    this.#variables = variables;
  }

  override createConnection(): Duplex {
    // Detached, so that Ctrl-C leaves the way open for the clean-up.
    const child = spawn("docker", ["system", "dial-stdio"], { env: this.#variables, detached: true });
    const socket = new Duplex({
      read: () => child.stdout.resume(),
      write: (chunk, _, done) => void child.stdin.write(chunk, done),
      destroy(error, done) {
        child.stdin.destroy();
        child.kill();
        done(error);
      },
    });
    const complaint = text(child.stderr).catch(() => "");
    child.stdout.on("data", (chunk) => socket.push(chunk) || child.stdout.pause());
    child.stdin.on("error", () => {});
    child.on("error", (error) => socket.destroy(error));
    child.on("close", async (code) => (code ? socket.destroy(new Error((await complaint).trim())) : socket.push(null)));
    return Object.assign(socket, { setTimeout: () => socket });
  }
}

async function addressOf(host: string, variables: Variables): Promise<Docker.DockerOptions> {
  // Every field is given, or the client would fill it in from the process's environment.
  if (/^(unix|npipe):\/\//.test(host)) return { socketPath: host.replace(/^\w+:\/\//, ""), host: undefined };
  const isPlain =
    host === variables.DOCKER_HOST &&
    !host.startsWith("ssh://") &&
    !variables.DOCKER_TLS_VERIFY &&
    !variables.DOCKER_CERT_PATH;
  // The client takes an agent, though its types have none.
  if (!isPlain)
    return { protocol: "http", host: "docker.invalid", port: 80, ...{ agent: new CommandAgent(variables) } };
  const { hostname, port } = new URL(host.includes("://") ? host : `tcp://${host}`);
  return { protocol: "http", host: hostname, port: port || 2375 };
}

/** Connects with an API version that both sides know. Rejects with `UserError` if no engine answers. */
export async function connectEngine(variables: Variables): Promise<Docker> {
  const host = await findHost(variables);
  try {
    const address = await addressOf(host, variables);
    const { ApiVersion, MinAPIVersion } = await new Docker({ ...address, timeout: 5000 }).version();
    const minor = (version = "1.0"): number => Number(version.split(".")[1]);
    const agreed = Math.max(Math.min(minor(ApiVersion), NEWEST_API_MINOR), minor(MinAPIVersion));
    return new Docker({ ...address, version: `v1.${agreed}` });
  } catch (cause) {
    const isDenied = (cause as NodeJS.ErrnoException).code === "EACCES";
    throw new UserError(`no engine answers at ${host} (${messageOf(cause)}).`, {
      fix: isDenied ? "Add your user to the docker group." : "Start Docker, or set DOCKER_HOST to a running engine.",
      cause,
    });
  }
}

export function streamsOf(stream: Duplex): Pick<Connection, "write" | "output" | "complaint"> {
  let complaint = "";
  // A broken connection shows as the end of the output, where it is reported.
  stream.on("error", () => {});
  return {
    write: (bytes) => stream.write(bytes),
    output: standardOutput(stream, (bytes) => {
      complaint = `${complaint}${bytes}`.slice(-500);
    }),
    complaint: () => complaint,
  };
}

/** The standard output in an attached container's stream. Unlike the client's own splitter, it keeps backpressure. */
async function* standardOutput(
  stream: AsyncIterable<Buffer>,
  onStandardError: (bytes: Buffer) => void,
): AsyncGenerator<Buffer> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of stream) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 8 && pending.length >= 8 + pending.readUInt32BE(4)) {
      const end = 8 + pending.readUInt32BE(4);
      if (pending[0] === 1) yield pending.subarray(8, end);
      else onStandardError(pending.subarray(8, end));
      pending = pending.subarray(end);
    }
  }
}
