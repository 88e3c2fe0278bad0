import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { write } from "../support/folders.ts";
import { MAIN, workspaceWith } from "../support/rsi.ts";

const line = (task_id, query, content) =>
  JSON.stringify({ task_id, query, memory_items: [`## Title ${content}`, `## Content ${content}`] });

test("an import names its bad line and adds nothing; a consolidation is one commit that can be undone", async () => {
  const good = [
    line("a", "Import orders", "Mind \u001b[31mthe dates."),
    line("b", "Import stock", "Mind \u001b[31mthe dates."),
  ];
  const { rsi, json, folder } = workspaceWith({
    "torn.jsonl": `${good[0]}\n\n{"task_id": 3,\n`,
    "odd.jsonl": `${good[0]}\n${good[1].replace("{", '{"status":"unsuccessful",')}`,
    "key.jsonl": `${good[0]}\n${line("k", "q", `Use\nghp_${"a".repeat(36)}`)}`,
    "my bank é.jsonl": `\ufeff${good.join("\r\n\r\n")}\r\n`,
  });
  expect(await rsi("bank", "import", "torn.jsonl")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("torn.jsonl, line 3: this is not valid JSON"),
  });
  expect((await rsi("bank", "import", "odd.jsonl")).stderr).toContain('line 2: "status" must be one of');
  expect((await rsi("bank", "import", "key.jsonl")).stderr).toContain("line 2: a lesson holds a GitHub token");
  expect(existsSync(join(folder, ".rsi"))).toBe(false);

  expect(await json("bank", "import", "my bank é.jsonl")).toMatchObject({ added: 2 });
  expect((await rsi("bank", "search", "import", "orders")).stdout).toMatch(/Mind \\x1b\[31m.*Ranking: lexical/s);
  const { commit, removedDuplicates } = await json("bank", "consolidate");
  expect(removedDuplicates).toBe(1);
  await json("audit", "revert", commit);
  expect(await json("bank", "export", "out.jsonl")).toMatchObject({ records: 2 });
  expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 3, unattested: [] });
});

test("a revert frees a withheld lesson and refuses a folded one, and an import respects what was settled", async () => {
  const { json, rsi } = workspaceWith({
    always: line("a", "Pin", "Always pin the version."),
    never: line("b", "Pin", "Never pin the version."),
    copy: line("c", "Pin again", "Always pin the version."),
  });
  const first = await json("bank", "import", "always");
  const second = await json("bank", "import", "never");
  await json("bank", "consolidate");
  await json("audit", "revert", second.commit);
  const [kept] = (await json("bank", "list")).lessons;
  expect(kept.withheld).toBe(false);

  await json("bank", "import", "never");
  await json("bank", "consolidate");
  await json("bank", "settle", kept.id);
  expect(await json("bank", "import", "never")).toMatchObject({ added: 0 });

  const third = await json("bank", "import", "copy");
  await json("bank", "consolidate");
  for (const { commit } of [first, third])
    expect((await rsi("audit", "revert", commit)).stderr).toContain("cannot be undone alone");
});

async function connect({ folder, env }, ...flags) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [MAIN, "mcp", "--workspace", folder, ...flags], env }),
  );
  onTestFinished(() => client.close());
  return { client, call: (name, args) => client.callTool({ name, arguments: args }) };
}

test("what a person taught reaches MCP at once, a hook's prompt and a skill", async () => {
  const workspace = workspaceWith();
  const { call } = await connect(workspace);
  await workspace.json("teach", "Weeks start on Sunday.");

  const { content, structuredContent } = await call("recall", { task: "Anything" });
  expect([content[0].text, structuredContent.taught]).toMatchObject([
    expect.stringContaining("Weeks start on Sunday."),
    [{ text: "Weeks start on Sunday." }],
  ]);
  expect((await workspace.json("bank", "search", "Anything")).prompt).toContain("Weeks start on Sunday.");
  await workspace.json("memory", "export", "weeks", "--format", "skills");
  expect(readFileSync(join(workspace.folder, "weeks/SKILL.md"), "utf8")).toMatch(
    /Weeks start on Sunday\..*TAUGHT.md.*rests on a person's word/s,
  );
});

test("two MCP servers write to one workspace and see each other, and a frozen one only reads", async () => {
  const workspace = workspaceWith({
    "notes/dates.md": "Orders have dates with the day first.",
    "notes/bins.md": "Close bins last.",
  });
  await workspace.json("memory", "import", "notes");
  const [one, other] = await Promise.all([connect(workspace), connect(workspace)]);
  const post = (server, name) =>
    server.call("post_task", { input: `Import the orders of ${name}`, actions: [`load ${name}`], outcome: "success" });
  const names = Array.from({ length: 16 }, (_, index) => `depot${index}`);
  const posted = await Promise.all(names.map((name, index) => post(index % 2 ? one : other, name)));
  expect(posted.filter(({ isError }) => isError)).toEqual([]);
  expect(await workspace.json("audit", "verify")).toMatchObject({ ok: true, attested: 17, unattested: [] });

  const { structuredContent } = await one.call("recall", { task: "Import the orders of depot4", k: 1 });
  expect(structuredContent).toMatchObject({
    ranking: "lexical",
    lessons: [{ content: expect.stringContaining("load depot4") }],
    notes: [{ path: "dates.md" }, { path: "bins.md" }],
  });
  expect((await one.call("read_note", { path: "bins.md" })).content[0].text).toBe("Close bins last.");
  expect(await one.call("read_note", { path: "../config" })).toMatchObject({ isError: true });

  expect(await workspace.json("freeze", "v1")).toMatchObject({ lessons: 16 });
  const frozen = await connect(workspace, "--frozen", "v1");
  await post(one, "latecomer");
  const counted = () => readFileSync(join(workspace.folder, ".rsi/bank/journal.jsonl"), "utf8");
  const before = counted();
  expect((await frozen.client.listTools()).tools.map(({ name }) => name)).toEqual(["recall", "read_note"]);
  expect((await frozen.call("recall", { task: "Import the orders of latecomer" })).content[0].text).toMatch(
    /^(?!.*latecomer).*<lesson/s,
  );
  expect(counted()).toBe(before);
});

test("the example's hooks record a turn at its end, and give its lesson to the next prompt", async () => {
  const entries = [
    { type: "user", message: { content: "An earlier prompt" } },
    { type: "user", entrypoint: "sdk-cli", message: { content: "--help me rebuild the $(search) index" } },
    {
      type: "assistant",
      message: { content: [{ type: "tool_use", id: "1", name: "Bash", input: { command: "make reindex" } }] },
    },
    {
      type: "user",
      message: { content: [{ type: "tool_result", tool_use_id: "1", content: [{ type: "text", text: "ok" }] }] },
    },
  ];
  const { folder, env } = workspaceWith({
    "transcript.jsonl": entries.map((entry) => JSON.stringify(entry)).join("\n"),
    "rsi.toml": 'judge = "judge.mjs"',
    "judge.mjs": 'export default () => ({ outcome: "success", score: 1, reasoning: "It ran." });',
  });
  execFileSync(process.execPath, [MAIN, "trust"], { cwd: folder, env });
  write(folder, {
    ".claude/hooks.py": readFileSync(packagePath("examples/hooks/hooks.py")),
    "bin/rsi": `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"`,
  });
  const { hooks } = JSON.parse(readFileSync(packagePath("examples/hooks/settings.json"), "utf8"));
  const fire = (name, event) =>
    execFileSync("sh", ["-c", hooks[name][0].hooks[0].command], {
      input: JSON.stringify(event),
      encoding: "utf8",
      env: { ...env, PATH: `${folder}/bin:/usr/bin:${env.PATH}`, CLAUDE_PROJECT_DIR: folder },
    });
  const prompt = { prompt: "Please rebuild the search index" };
  expect(fire("UserPromptSubmit", prompt)).toBe("");
  expect(fire("Stop", { transcript_path: join(folder, "transcript.jsonl") })).toBe("");
  await vi.waitFor(() => expect(fire("UserPromptSubmit", prompt)).toContain("1. Bash: make reindex"), 60_000);
  expect(fire("UserPromptSubmit", { prompt: `<task-notification>${prompt.prompt}` })).toBe("");
});

test.skipIf(!inject("embedderModules"))(
  "the local model is the default once installed, and finds a task that shares no word",
  async () => {
    const files = {
      "bank.jsonl": [
        line("car", "Repair my automobile", "Lift it safely."),
        line("tax", "File the yearly taxes", "Keep receipts."),
      ].join("\n"),
    };
    const { NODE_EXTRA_CA_CERTS } = process.env;
    const variables = {
      NODE_PATH: inject("embedderModules"),
      XDG_CACHE_HOME: join(inject("embedderModules"), ".cache"),
      NODE_EXTRA_CA_CERTS,
    };
    const { json } = workspaceWith(files, { variables });
    await json("bank", "import", "bank.jsonl");
    expect(await json("bank", "search", "fix a broken car")).toMatchObject({
      ranking: "local/Xenova/all-MiniLM-L6-v2",
      hits: [{ memory: { task: "car" } }],
    });
    expect((await json("bank", "search", "fix a broken car", "--embedder", "lexical")).hits).toEqual([]);
    expect((await workspaceWith().rsi("bank", "search", "x", "--embedder", "local")).stderr).toContain("npm install");
  },
);
