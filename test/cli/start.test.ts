import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { violations } from "../../scripts/check-imports.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, call, done, failure } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

onOneBackend((sandbox) => {
  test("what init writes runs as it is, and it touches nothing that was there", async () => {
    const { json, folder } = workspaceWith({ "environment/orders.csv": "mine" }, { sandbox });

    await json("init");

    expect(readFileSync(join(folder, "environment/orders.csv"), "utf8")).toBe("mine");
    expect(await json("doctor")).toMatchObject({ code: 0, ok: true });
    expect(await json("run", "--agent", "oracle")).toMatchObject({ attempts: [{ reward: 1 }] });
    expect(await json("doctor", "--model", "openai/x")).toMatchObject({ code: 2, ok: false });
  });

  test("flags beat rsi.toml, and a key comes from .env", async () => {
    const files = { ...task("t", "Try."), ".env": "# mine\r\nexport COMPAT_API_KEY='from-the-file'\r\n" };
    const { json, model } = await scripted(
      sandbox,
      { actor: ({ step }) => bash(`echo ${step}`) },
      { files, config: 'max_steps = 1\ntasks = "t"' },
    );

    await json("trust");

    expect((await json("run")).attempts).toMatchObject([{ steps: 1 }]);
    expect((await json("run", "--max-steps", "2")).attempts).toMatchObject([{ steps: 2 }]);
    expect(model.requests[0].headers.authorization).toBe("Bearer from-the-file");
  });

  const ECHO = call("echo", { word: "ready" });
  test.for([
    [ECHO, 0, /three turns, served as served; its price is unknown/],
    [{ text: "Ready." }, 2, /called no tool: "Ready."\n.*--jinja/],
    [{ text: "Let me think", stop: "cut-off" }, 2, /cut-off.*\n.*--max-output-tokens/],
    [({ step }) => (step ? failure(400, "No.") : ECHO), 2, /In turn 2: .*\n.*holds its own reply/],
    [({ raw }) => (raw.includes("image_url") ? failure(400, "No.") : ECHO), 0, /cannot see images/],
    [{ ...ECHO, edit: (body) => body.replace(/"prompt_tokens":\d+/, '"prompt_tokens":4096') }, 2, /read only 4096/],
    [failure(401, "Bad key."), 2, /Bad key.*Check the key/],
  ])("doctor --model holds a conversation, and explains $2", async ([reply, code, explanation]) => {
    const { rsi } = await scripted(sandbox, { unprompted: reply });
    const result = await rsi("doctor", "--model", "compat/scripted");
    expect(result).toMatchObject({ code, stdout: expect.stringMatching(explanation) });
  });

  test("a recording survives reworded prompts, and a replay says when programs end differently", async () => {
    const files = {
      ...task("t", "Try.", { grader: "test -e copy", files: { data: "1" } }),
      ...task("other/t", "Reworded.", { grader: "test -e copy" }),
      "p/actor.md": "New words.",
    };
    const { json, rsi, model } = await scripted(sandbox, { actor: [bash("cp data copy"), done()] }, { files });
    const { run } = await json("run", "--tasks", "t");
    await json("runs", run, "--export", "recording", "--out", "r.json");
    const calls = model.requests.length;

    const same = await json("run", "--tasks", "t", "--model", "replay/r.json", "--prompts", "p");
    const changed = await rsi("run", "--tasks", "other", "--model", "replay/r.json");

    expect(same).toMatchObject({ attempts: [{ reward: 1 }], replay: { differences: [] }, usage: { costUsd: null } });
    expect(changed.stdout).toMatch(
      /differs from the recording in 2 places.*\n.*actor, turn 1: ended with exit 1, recorded with exit 0\n.*reward 0, recorded as 1/,
    );
    expect(model.requests).toHaveLength(calls);
  });
});

test("the import check finds a loose file, an import that points up, a circle, and a use of the environment below cli", () => {
  const root = folderWith({
    "loose.ts": "",
    "cli/a.ts": 'import { b } from "../sandbox/b.ts"; process.env.X;',
    "sandbox/b.ts": 'await import("../roles/c.ts"); import "../primitives/errors.ts";',
    "roles/c.ts": 'import type { D } from "./d.ts"; process.env.X;',
    "roles/d.ts": 'import { c } from "./c.ts";',
  });
  expect(violations(root)).toEqual([
    "loose.ts stands loose at the root.",
    "roles/c.ts uses process.env, which only cli/ may.",
    "sandbox/b.ts imports roles/c.ts, which is above it.",
    "These imports go round: roles/c.ts -> roles/d.ts -> roles/c.ts.",
  ]);
});
