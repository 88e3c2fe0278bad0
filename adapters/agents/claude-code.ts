import { basename, dirname } from "node:path";
import { quote } from "../../sandbox/channel.ts";
import { AGENT_HOME } from "../../sandbox/contract.ts";
import type { AgentDescription } from "./description.ts";

/** The host waits for budgets and for outages, and the agent must not give up meanwhile. */
const PATIENCE_MS = `${24 * 3_600_000}`;

export const CLAUDE_CODE: AgentDescription = {
  name: "claude-code",
  protocol: "messages",
  maker: {
    version: "2.1.358",
    package: "@anthropic-ai/claude-code",
    buildPackage({ cpu, isMusl }, version) {
      const name = `@anthropic-ai/claude-code-linux-${cpu}${isMusl ? "-musl" : ""}`;
      return { name, spec: `${name}@${version}` };
    },
    executable: () => "claude",
    buildAround: (path) => ({ folder: dirname(path), paths: [basename(path)], entry: basename(path) }),
  },
  skillFolders: [".claude/skills"],
  instructionFiles: [".claude/CLAUDE.md"],
  variables: ({ url, token }) => ({
    // HOME stays as it is, since a task's commands need what is installed there.
    CLAUDE_CONFIG_DIR: `${AGENT_HOME}/.claude`,
    CLAUDE_CODE_TMPDIR: `${AGENT_HOME}/tmp`,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: token,
    ANTHROPIC_AUTH_TOKEN: undefined,
    CLAUDE_CODE_OAUTH_TOKEN: undefined,
    CLAUDE_CODE_USE_BEDROCK: undefined,
    CLAUDE_CODE_USE_VERTEX: undefined,
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    // The host does the retrying. These few are for a reply that breaks off.
    CLAUDE_CODE_MAX_RETRIES: "2",
    API_TIMEOUT_MS: PATIENCE_MS,
    // Without it, root may not skip the questions about permissions.
    IS_SANDBOX: "1",
  }),
  command: ({ program, model }) =>
    `exec ${quote(program)} --print --model=${quote(model)} --output-format stream-json --verbose --dangerously-skip-permissions`,
  // An API error is a result with the subtype `success` too.
  hasFinished: (events) => events.findLast(({ type }) => type === "result")?.is_error === false,
};
