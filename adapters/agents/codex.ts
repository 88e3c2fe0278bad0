import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { quote } from "../../sandbox/channel.ts";
import { AGENT_HOME } from "../../sandbox/contract.ts";
import type { AgentDescription } from "./description.ts";

/** The host waits for budgets and for outages, and the agent must not give up meanwhile. */
const PATIENCE_MS = 24 * 3_600_000;
const MANIFEST = "codex-package.json";

export const CODEX: AgentDescription = {
  name: "codex",
  protocol: "responses",
  maker: {
    version: "0.177.3",
    package: "@openai/codex",
    buildPackage({ cpu }, version) {
      const name = `@openai/codex-linux-${cpu}`;
      return { name, spec: `${name}@npm:@openai/codex@${version}-linux-${cpu}` };
    },
    executable: ({ cpu }) => `vendor/${cpu === "x64" ? "x86_64" : "aarch64"}-unknown-linux-musl/bin/codex`,
    buildAround(path) {
      const [root, name] = [dirname(dirname(path)), basename(path)];
      if (!existsSync(join(root, MANIFEST))) return { folder: dirname(path), paths: [name], entry: name };
      const paths = ["bin", "codex-path", MANIFEST].filter((part) => existsSync(join(root, part)));
      return { folder: root, paths, entry: `bin/${name}` };
    },
  },
  skillFolders: [".codex/skills"],
  instructionFiles: [".codex/AGENTS.md"],
  files: ({ url, model }) => ({
    ".codex/config.toml": stringify({
      model,
      model_provider: "rsi",
      web_search: "disabled",
      check_for_update_on_startup: false,
      analytics: { enabled: false },
      feedback: { enabled: false },
      features: { memories: false, plugins: false, unbounded_connection_retries: false },
      model_providers: {
        rsi: {
          name: "rsi",
          base_url: `${url}/v1`,
          env_key: "OPENAI_API_KEY",
          wire_api: "responses",
          // The host does the retrying. These few are for a reply that breaks off.
          request_max_retries: 0,
          stream_max_retries: 2,
          stream_idle_timeout_ms: PATIENCE_MS,
        },
      },
    }),
  }),
  // HOME stays as it is, since a task's commands need what is installed there.
  variables: ({ token }) => ({ CODEX_HOME: `${AGENT_HOME}/.codex`, OPENAI_API_KEY: token }),
  command: ({ program }) =>
    `exec ${quote(program)} exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -`,
  hasFinished: (events) => events.findLast(({ type }) => `${type}`.startsWith("turn."))?.type === "turn.completed",
};
