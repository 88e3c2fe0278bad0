// Against a real llama.cpp server: scripts/with-llama.sh npm test -- test/adapters/llama.test.ts
import { describe, expect, test } from "vitest";
import { scriptedModel } from "../support/model.ts";
import { task, workspaceWith } from "../support/rsi.ts";

const url = process.env.RSI_TEST_LLAMA_URL;

// A tiny model cannot work out a call, but it can copy one, which the server then parses as it would any other.
const CALL = '<tool_call>\n{"name": "run", "arguments": {"language": "bash", "code": "touch hello"}}\n</tool_call>';
const PROMPTS = { "prompts/actor.md": "Repeat what the user says.", "prompts/actor-task.md": "{{instruction}}" };

async function served() {
  const [{ data }, props] = await Promise.all(
    [`${url}/models`, new URL("/props", url)].map(async (address) => (await fetch(address)).json()),
  );
  return { id: data[0].id, windowTokens: props.default_generation_settings.n_ctx };
}

/** Only the Actor is real: a tiny model would use up the Verifier's steps and give no verdict. */
async function attempt(instruction, contextTokens) {
  const verifier = await scriptedModel({});
  const { json, journal } = workspaceWith(
    { ...PROMPTS, ...task("hello", instruction, { grader: "[ -f hello ]" }) },
    { variables: { OPENAI_BASE_URL: verifier.url, OPENAI_API_KEY: "unused" } },
  );
  const { run, attempts } = await json(
    ...["run", "--tasks", "hello", "--sandbox", "bubblewrap", "--prompts", "prompts", "--max-steps", "2"],
    ...["--model", "compat/any-name", "--base-url", url, "--context-tokens", `${contextTokens}`],
    ...["--verifier-model", "openai/scripted"],
  );
  const events = (type) => journal(run, type).filter(({ role }) => role !== "verifier");
  return { result: attempts[0], events };
}

describe.skipIf(!url)("on a llama.cpp server", { timeout: 300_000 }, () => {
  test("an episode runs a tool call, is measured, and is graded", async () => {
    const { id, windowTokens } = await served();

    const { result, events } = await attempt(CALL, windowTokens);

    expect(events("model.failed")).toEqual([]);
    const replies = events("model.replied").map(({ reply }) => reply);
    expect(replies).toHaveLength(2);
    for (const { servedBy, usage } of replies) {
      expect(servedBy).toBe(id);
      expect(usage.inputTokens).toBeGreaterThan(0);
      expect(usage.outputTokens).toBeGreaterThan(0);
    }
    const [first, second] = replies;
    expect(first.calls).toMatchObject([{ name: "run" }]);
    expect(events("tool.answered")[0]).toMatchObject({ callId: first.calls[0].id, ending: "exit 0" });
    // The server took the call and its result back, and reused what it had read before.
    expect(second.usage.inputTokens).toBeGreaterThan(first.usage.inputTokens + first.usage.outputTokens);
    expect(second.usage.cacheReadTokens).toBeGreaterThan(0);
    expect(events("attempt.ended")).toHaveLength(1);
    expect(events("reward.given")).toMatchObject([{ reward: 1 }]);
    expect(result.reward).toBe(1);
    expect(result.error).toBeFalsy();
  });

  test("a request that exceeds the server's window is an overflow", async () => {
    const { windowTokens } = await served();

    const { result, events } = await attempt("word ".repeat(windowTokens * 2), windowTokens * 10);

    expect(events("model.replied")).toEqual([]);
    expect(events("model.failed")).toMatchObject([
      { fault: "overflow", message: expect.stringContaining(`${windowTokens} tokens`) },
    ]);
    expect(result.error).toContain("context size");
  });
});
