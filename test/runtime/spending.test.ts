import { expect, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { bash, done, failure } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const files = task("t", "Try.", { grader: "true" });
const config = 'prices."compat/scripted" = { input = 10, output = 100 }\ntasks = "t"';
/** The same reply, with another usage in the last chunk of its stream. */
const reporting = (usage, reply) => ({
  ...reply,
  edit: (body) => body.replace(/"usage":.*\}(?=\}\n)/, `"usage":${JSON.stringify(usage)}`),
});

test("a hosted model with no price is refused until a price or --max-tokens is given", async () => {
  const priced = 'prices."compat/priced" = { input = 1, output = 2 }';
  const { rsi } = workspaceWith({ ...files, "rsi.toml": priced }, { variables: { OPENAI_API_KEY: "made-up-key" } });
  const remote = ["--base-url", "https://models.example.invalid/v1"];
  const run = (...flags) => rsi("run", "--tasks", "t", "--model", ...flags);

  for (const flags of [
    ["compat/x", ...remote],
    ["openai/no-such-model", "--dry-run"],
  ]) {
    expect(await run(...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/Nothing would cap the cost.*\n.*--max-tokens.*cache_read/),
    });
  }
  for (const flags of [
    ["compat/x", ...remote, "--max-tokens", "1000"],
    ["compat/priced", ...remote],
    ["openai/no-such-model", "--base-url", "http://localhost:9/v1"],
  ])
    expect(await run(...flags, "--dry-run")).toMatchObject({ code: 0 });
});

onOneBackend((sandbox) => {
  test.for([
    ["no usage", null],
    ["a usage of zeros", { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 }],
    ["only the output", { completion_tokens: 20 }],
  ])("%s is estimated, and cannot pass a budget", async ([, usage]) => {
    const script = { actor: ({ step }) => reporting(usage, bash(`echo ${step}`)) };
    const { json, model } = await scripted(sandbox, script, { files, config: `max_output_tokens = 256\n${config}` });

    const result = await json("run", "--max-tokens", "30000");

    const sent = model.requests.reduce((sum, { tokens }) => sum + tokens, 0);
    const { length: calls } = model.requests;
    expect(result).toMatchObject({ code: 3, usage: { calls, unmeasuredCalls: calls, estimatedCalls: calls } });
    expect(sent).toBeLessThan(30_000);
    expect(result.usage.inputTokens / sent).toSatisfy((ratio) => ratio > 0.8 && ratio < 1.6);
    expect(result.usage.costUsd).toBeGreaterThan((sent * 8) / 1e6);
  });

  test("thinking that is only in the total counts as output", async () => {
    const script = { actor: reporting({ prompt_tokens: 100, completion_tokens: 20, total_tokens: 1120 }, done()) };
    const { json } = await scripted(sandbox, script, { files, config });

    expect((await json("run", "--no-verifier")).usage).toMatchObject({ outputTokens: 1020, costUsd: 0.103 });
  });

  test("every reply that broke off is a lost call, the last try too", async () => {
    const { json, model } = await scripted(
      sandbox,
      // Six refusals with no wait use up the tries, and cost nothing.
      { actor: () => (model.requests.length < 7 ? failure(500, "No.", { "retry-after": "0" }) : { body: "" }) },
      { files, config },
    );

    expect((await json("run", "--no-verifier")).usage).toMatchObject({ calls: 0, lostCalls: 1 });
  });

  test("a server that drops a part of the conversation stops the run, which goes on once its window is larger", async () => {
    let window = 4096;
    const script = {
      actor: ({ step, tokens }) =>
        reporting(
          { prompt_tokens: Math.min(window, tokens), completion_tokens: 20 },
          step < 3 ? bash(`seq 300${step}`) : done(),
        ),
    };
    const { json } = await scripted(sandbox, script, { files, config });

    expect(await json("run", "--no-verifier")).toMatchObject({
      code: 1,
      error: expect.stringMatching(/read only 4096 tokens.*--context-tokens/),
      attempts: [{ score: null, suspended: true }],
    });
    window = 100_000;
    expect(await json("resume", "--context-tokens", "100000")).toMatchObject({ code: 0, attempts: [{ score: 1 }] });
  });
});
