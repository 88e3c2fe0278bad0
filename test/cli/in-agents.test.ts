import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { agentHome, shellCall } from "../support/agents.ts";

const agents = inject("agents");
const example = (name) => readFileSync(packagePath("examples/hooks", name));
const CLAUDE = ["-p", "--dangerously-skip-permissions"];
const CODEX = ["exec", "--skip-git-repo-check"];
const JUDGED = {
  "work/rsi.toml": 'judge = "judge.mjs"',
  "work/judge.mjs": 'export default () => ({ outcome: "success", score: 1, reasoning: "It ran." });',
};
/** The hook records in a process of its own, which would end with the sandbox. */
const THEN_WAIT = ["sh", "-c", '"$@" && while [ -n "$(ls /tmp/*/session.jsonl)" ]; do sleep 0.1; done', "sh"];

async function lessonsIn(run) {
  return JSON.parse((await run("rsi", "bank", "list", "--json")).stdout).lessons;
}

describe.skipIf(!agents)("in the real programs", () => {
  test.for([
    {
      name: "claude",
      command: CLAUDE,
      prompt: "/depot rebuild the search index",
      files: {
        "work/.claude/hooks.py": example("hooks.py"),
        "work/.claude/settings.json": example("settings.json"),
        "work/.claude/skills/depot/SKILL.md": "---\nname: depot\ndescription: For the depot.\n---\nTake care.",
      },
    },
    {
      name: "codex",
      command: [...CODEX, "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"],
      prompt: "Rebuild the search index",
      files: { "work/.codex/hooks.py": example("hooks.py"), "work/.codex/hooks.json": example("hooks.json") },
    },
  ])("$name's hooks record a turn under its prompt, and give its lesson to the next", async (one) => {
    const codexConfig = 'projects."/home/agent/work".trust_level = "trusted"';
    const { home, run, requests } = await agentHome({
      files: { ...JUDGED, ...one.files },
      codexConfig,
      callFor: shellCall("echo one"),
    });
    execFileSync("git", ["init", "--quiet", join(home, "work")]);
    await run("rsi", "trust");

    await run(...THEN_WAIT, agents[one.name], ...one.command, one.prompt);
    const lessons = await lessonsIn(run);
    await run(agents[one.name], ...one.command, "Please rebuild the search index");

    expect(lessons).toMatchObject([{ title: expect.stringContaining(one.prompt) }]);
    expect(JSON.stringify(requests.at(-1))).toMatch(/What is known from earlier tasks.*echo one/);
  });

  const args = { input: "Rebuild the index", actions: ["make reindex"], outcome: "success" };
  test.for([
    {
      name: "claude",
      command: [...CLAUDE, "--mcp-config=.mcp.json"],
      call: { name: "mcp__rsi__post_task", args },
    },
    // Codex runs with its approvals on, and nobody to ask.
    { name: "codex", command: CODEX, call: { name: "post_task", namespace: "mcp__rsi", args } },
  ])("$name is shown the tools of MCP at once, and may call post_task", async ({ name, command, call }) => {
    const { run, requests } = await agentHome({
      files: { "work/.mcp.json": JSON.stringify({ mcpServers: { rsi: { command: "rsi", args: ["mcp"] } } }) },
      codexConfig: 'mcp_servers.rsi = { command = "rsi", args = ["mcp"], required = true }',
      callFor: () => call,
    });

    await run(agents[name], ...command, "Rebuild the index.");

    expect(JSON.stringify(requests[0].tools)).toContain("Get what people have taught");
    expect(await lessonsIn(run)).toMatchObject([{ content: expect.stringContaining("make reindex") }]);
  });
});
