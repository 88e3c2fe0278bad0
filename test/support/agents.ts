import { execFile } from "node:child_process";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { folderWith } from "./folders.ts";
import { MAIN } from "./rsi.ts";
import { anthropic, responses } from "./wire.ts";

const PORT = 8399;

const CODEX_CONFIG = `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = { name = "scripted", base_url = "http://127.0.0.1:${PORT}/v1", env_key = "MADE_UP_KEY", wire_api = "responses" }`;

/** Runs inside the sandbox. It leads the sandbox's own loopback to the server's socket, for as long as one command runs. */
const RELAY = `const net = require("net");
net.createServer((near) => near.on("error", () => {}).pipe(net.connect("/home/agent/model.sock").on("error", () => {})).pipe(near)).listen(${PORT}, "127.0.0.1", () =>
  require("child_process").spawn(process.argv[1], process.argv.slice(2), { stdio: ["ignore", 1, 2] }).on("exit", process.exit));`;

export const shellCall =
  (command) =>
  ({ tools = [] }) => {
    const shell = { Bash: { command }, exec_command: { cmd: command } };
    const name = tools.map((tool) => tool.name).find((one) => one in shell);
    return name && { name, args: shell[name] };
  };

/**
 * A new home in which the real programs run with no network, no variable of the host and a made-up key. Their model answers
 * each prompt with one shell command, or with the call that `callFor` gives, and then with a sentence.
 */
export async function agentHome({ files, codexConfig = "", callFor = shellCall("echo one; exit 3") } = {}) {
  const node = realpathSync(process.execPath);
  const home = folderWith({
    ".codex/config.toml": `${CODEX_CONFIG}\n${codexConfig}`,
    "work/AGENTS.md": "Be brief.",
    "bin/rsi": `#!/bin/sh\nexec "${node}" "${MAIN}" "$@"`,
    ...files,
  });
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse((await text(request)) || "{}");
    const wire = { "/v1/messages": anthropic, "/v1/responses": responses }[request.url.split("?")[0]];
    if (!wire) return response.writeHead(404).end("{}");
    const id = `${requests.push(body)}`;
    const last = JSON.stringify((body.messages ?? body.input).findLast(({ role }) => role !== "system"));
    const call = !/"tool_result"|"function_call_output"/.test(last) && callFor(body);
    const reply = call ? { text: "", calls: [call] } : { text: "It is done.", calls: [] };
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(wire.write({ ...reply, id, inputTokens: 100 }));
  });
  await once(server.listen(join(home, "model.sock")), "listening");
  onTestFinished(() => void server.close());

  const variables = {
    HOME: "/home/agent",
    PATH: "/home/agent/bin:/usr/bin:/bin",
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${PORT}`,
    ANTHROPIC_API_KEY: "made-up",
    MADE_UP_KEY: "made-up",
    IS_SANDBOX: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  const sandbox = [
    ...["--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
    ...["/usr", "/bin", "/lib", "/lib64", "/etc/passwd", "/etc/alternatives", packagePath(), node].flatMap((path) => [
      "--ro-bind-try",
      path,
      path,
    ]),
    ...["--bind", home, "/home/agent", "--chdir", "/home/agent/work", "--clearenv"],
    ...Object.entries(variables).flatMap((entry) => ["--setenv", ...entry]),
  ];
  const run = (...command) =>
    promisify(execFile)("bwrap", [...sandbox, node, "-e", RELAY, "--", ...command], { timeout: 90_000 });
  return { home, run, requests };
}
