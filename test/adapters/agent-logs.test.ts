import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { readTurns } from "../../adapters/logs/turns.ts";
import { agentHome } from "../support/agents.ts";
import { workspaceWith } from "../support/rsi.ts";

const agents = inject("agents");
const CLAUDE = ["-p", "--dangerously-skip-permissions"];
const CODEX = ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"];

describe.skipIf(!agents)("the logs of the real programs", () => {
  test.for([
    ["claude", ".claude/projects", CLAUDE, [...CLAUDE, "--continue"]],
    ["codex", ".codex/sessions", ["exec", ...CODEX], ["exec", ...CODEX, "resume", "--last"]],
  ])("%s's log gives the prompt, the correction and the steps", async ([name, folder, first, later]) => {
    const { home, run } = await agentHome();
    await run(agents[name], ...first, "Add the export.");
    await run(agents[name], ...later, "No, we use pnpm.");
    const read = (...flags) => workspaceWith().json("teach", "--logs", join(home, folder), "--dry-run", ...flags);

    const { exchanges } = await read("--include-headless");

    expect(exchanges).toMatchObject([{ prompt: "Add the export.", followUps: ["No, we use pnpm."] }]);
    expect((await read()).exchanges).toEqual([]);
    const turns = [];
    for await (const turn of readTurns(exchanges[0].file)) turns.push(turn);
    const work = {
      reply: "It is done.",
      steps: [{ action: "Bash: echo one; exit 3", observation: expect.stringContaining("one"), isError: true }],
    };
    expect(turns).toMatchObject([work, work]);
  });
});
