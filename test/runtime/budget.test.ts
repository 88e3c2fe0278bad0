import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { bash, call, done, plan, practise, scriptedModel } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const PRICE = 'prices."compat/scripted" = { input = 10, output = 100, cache_read = 1 }';
const costOf = (requests) => requests.reduce((sum, { tokens }) => sum + (tokens - 10) * 10 + 10 + 20 * 100, 0) / 1e6;
const tasksNamed = (...names) =>
  Object.assign({}, ...names.map((name) => task(`tasks/${name}`, `Do ${name}.`, { grader: "true" })));
const endless = ({ step }) => bash(`echo ${step}`);

onOneBackend((sandbox) => {
  test("tokens and cost are given for each role, episode and run, at the user's prices", async () => {
    const script = { curriculum: practise({ p: "Do it." }) };
    const { json, model } = await scripted(sandbox, script, { config: PRICE });

    const { usage, episodes } = await json("explore", "--broad", "--projects", "1");

    const by = (...roles) => model.requests.filter(({ role }) => roles.includes(role));
    expect(usage).toMatchObject({ calls: 7, outputTokens: 140, cachedTokens: 70 });
    expect(usage.costUsd).toBeCloseTo(costOf(model.requests), 9);
    expect(episodes[0].usage.costUsd).toBeCloseTo(costOf(by("actor", "verifier")), 9);
    for (const role of ["actor", "verifier", "curriculum"])
      expect(usage.byRole[role].costUsd).toBeCloseTo(costOf(by(role)), 9);
  });

  test("an unknown price is shown as unknown, and --max-cost is then refused", async () => {
    const { rsi, model } = await scripted(sandbox, {}, { files: tasksNamed("a") });

    expect(await rsi("run", "--tasks", "tasks", "--max-cost", "5")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/price of compat\/scripted is unknown.*\n.*prices\./),
    });
    expect(model.requests).toEqual([]);
    expect((await rsi("run", "--tasks", "tasks")).stdout).toContain("cost unknown");
  });

  test.for([
    ["--max-cost", 0.5, costOf],
    ["--max-tokens", 40_000, (requests) => requests.reduce((sum, { tokens }) => sum + tokens + 20, 0)],
    ["--max-calls", 9, (requests) => requests.length],
  ])("parallel calls stay within %s, and malformed replies count", async ([flag, limit, spent]) => {
    const script = { actor: (seen) => (seen.step % 2 ? endless(seen) : call("run", "{broken")) };
    const files = tasksNamed(..."abcdef");
    const { json, model } = await scripted(sandbox, script, { files, config: `max_output_tokens = 256\n${PRICE}` });

    const result = await json("run", "--tasks", "tasks", "--concurrency", "6", flag, `${limit}`);

    expect(result).toMatchObject({ code: 3, status: "budget", budget: flag });
    expect(spent(model.requests)).toBeLessThanOrEqual(limit);
    expect(spent(model.requests)).toBeGreaterThan(limit * 0.7);
    expect(result.attempts.filter(({ score, error }) => score !== null || error)).toEqual([]);
  });

  test("--max-minutes ends a run", async () => {
    const { json } = await scripted(sandbox, { actor: bash("sleep 1; date +%N") }, { files: tasksNamed("a") });
    const result = await json("run", "--tasks", "tasks", "--max-minutes", "0.02");
    expect(result).toMatchObject({ code: 3, budget: "--max-minutes", attempts: [{ suspended: true }] });
  });

  test("a capped exploration still ends in notes", async () => {
    const script = {
      curriculum: ({ round }) => (round === 1 ? practise({ a: "Do a.", b: "Do b.", c: "Do c." }) : plan("stop")),
      actor: endless,
      distil: [bash("echo learned >> /memory/note"), done()],
    };
    const { json, git, model } = await scripted(sandbox, script);

    expect(await json("explore", "--broad", "--max-calls", "40")).toMatchObject({ code: 3, status: "budget" });

    expect(git("show", "main:notes/note")).toContain("learned");
    expect(model.requests.length).toBeLessThanOrEqual(40);
  });

  test("a capped evaluation reports its whole pairs, and a larger budget finishes it", async () => {
    const files = { ...tasksNamed(..."abcd"), "notes/a.md": "a" };
    const { json, model } = await scripted(sandbox, {}, { files });
    await json("memory", "import", "notes");
    await json("freeze", "v1");

    const capped = await json("eval", "--frozen", "v1", "--tasks", "tasks", "--concurrency", "1", "--max-calls", "16");
    const unchanged = await json("resume");
    const whole = await json("resume", "--max-calls", "100");

    expect(capped).toMatchObject({ code: 3, effect: { tasks: 2 }, arms: { memory: { mean: 1, errors: 0 } } });
    expect(unchanged).toMatchObject({ code: 3, usage: { calls: 16 } });
    expect(whole).toMatchObject({ code: 0, effect: { tasks: 4 }, usage: { calls: 24 } });
    expect(model.requests).toHaveLength(24);
  });

  test("each role has its own server, window and request fields, and the journal keeps them", async () => {
    const second = await scriptedModel({});
    const config = `[verifier]\nbase_url = "${second.url}"\ncontext_tokens = 8000\nextra = { top_k = 7 }`;
    const { json, model } = await scripted(sandbox, {}, { files: tasksNamed("a"), config });

    const { run } = await json("run", "--tasks", "tasks");

    const bodies = [model, second].map(({ requests }) => JSON.parse(requests[0].raw));
    expect(bodies.map(({ top_k, max_tokens }) => [top_k, max_tokens])).toEqual([
      [undefined, 16_384],
      [7, 2000],
    ]);
    expect(await json("runs", run)).toMatchObject({
      modelSettings: { verifier: { baseUrl: second.url, contextTokens: 8000, extra: { top_k: 7 } } },
      servedBy: ["served"],
    });
  });

  test("requests keep a stable prefix, which is marked for the cache", async () => {
    const script = { actor: [bash("true"), done()] };
    const { json, model } = await scripted(sandbox, script, { files: tasksNamed("a", "b"), provider: "anthropic" });

    await json("run", "--tasks", "tasks", "--concurrency", "1");

    const [first, second, other] = model.in("actor").map(({ raw }) => JSON.parse(raw));
    const unmarked = JSON.parse(
      JSON.stringify(first.messages, (key, value) => (key === "cache_control" ? undefined : value)),
    );
    expect(second).toEqual({ ...first, messages: [...unmarked, expect.anything(), expect.anything()] });
    expect([other.system, other.tools]).toEqual([first.system, first.tools]);
    expect([second.messages.at(-1).content.at(-1).cache_control, first.system[0].cache_control]).toEqual(
      Array(2).fill({ type: "ephemeral" }),
    );
  });
});

test("--dry-run gives the plan and its ceiling, with no key, no sandbox and no state", async () => {
  const { json, folder } = workspaceWith(tasksNamed("a", "b"));
  const dryRun = (...flags) => json("run", "--tasks", "tasks", "--dry-run", "--no-verifier", ...flags);

  expect(await dryRun("--model", "anthropic/claude-haiku-4-5", "--max-cost", "3", "--max-steps", "7")).toMatchObject({
    code: 0,
    tasks: ["a", "b"],
    ceiling: { steps: 14, costUsd: 3 },
  });
  expect((await dryRun("--model", "ollama/x")).ceiling.costUsd).toBeNull();
  expect(existsSync(join(folder, ".rsi"))).toBe(false);
});
