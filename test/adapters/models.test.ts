import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { costUsd } from "../../adapters/models/prices.ts";
import { openModel } from "../../adapters/models/registry.ts";
import { RUN } from "../../roles/tools.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, failure, scriptedModel } from "../support/model.ts";

const signal = new AbortController().signal;
const opening = { role: "user", text: "# Task\nGo." };
const request = (messages = [opening], turn = 1) => ({
  conversation: "run/t/actor",
  turn,
  system: "Be good.",
  tools: [RUN],
  messages,
  maxOutputTokens: 100,
});
const now = { "retry-after": "0" };

async function serve(provider, ...replies) {
  const server = await scriptedModel({ actor: () => (replies.length > 1 ? replies.shift() : replies[0]) });
  const variables = { ANTHROPIC_API_KEY: "the-key", OPENAI_API_KEY: "the-key", OPENROUTER_API_KEY: "the-key" };
  const model = await openModel(`${provider}/some/model`, { baseUrl: server.url, variables });
  return { server, ask: (...args) => model.complete(request(...args), signal) };
}

describe.each(["anthropic", "openai", "openrouter"])("%s", (provider) => {
  test("returns calls and usage, and sends the reasoning back unchanged", async () => {
    const { server, ask } = await serve(provider, { ...bash("ls"), text: "Looking." });

    const reply = await ask();
    await ask([opening, { role: "assistant", ...reply }, { role: "tool", callId: reply.calls[0].id, text: "a" }], 2);

    const [first, second] = server.requests;
    expect(reply).toMatchObject({
      text: "Looking.",
      calls: [{ name: "run", arguments: '{"language":"bash","code":"ls"}' }],
      stop: "complete",
      servedBy: "served",
      usage: { inputTokens: first.tokens, outputTokens: 20, cacheReadTokens: 10 },
    });
    expect([first.headers.authorization, JSON.parse(first.raw).model]).toEqual(["Bearer the-key", "some/model"]);
    expect(second.raw).toContain('"signed-1"');
    expect(second.raw.split(reply.calls[0].id)).toHaveLength(3);
  });

  test.for(["cut-off", "refusal"])("reports a %s as such", async (stop) => {
    expect(await (await serve(provider, { ...bash("ls"), stop })).ask()).toMatchObject({ stop });
  });

  test("tries again after a rate limit, an overload and a stream that ends early", async () => {
    const cut = { ...bash("ls"), edit: (body) => body.slice(0, body.indexOf("\n\n") + 2) };
    const { server, ask } = await serve(
      provider,
      cut,
      failure(429, "Slow down.", now),
      failure(529, "Overloaded.", now),
      bash("pwd"),
    );
    expect((await ask()).calls[0].arguments).toContain("pwd");
    expect(server.requests).toHaveLength(4);
  });

  test.for([
    ["fatal", failure(401, "No."), 1],
    ["fatal", failure(429, "insufficient_quota"), 1],
    ["overflow", failure(400, "prompt is too long: 9 tokens"), 1],
    ["rejected", failure(400, "Odd request."), 1],
    ["transient", failure(500, "Broken.", now), 7],
    ["fatal", failure(503, "Down.", now), 7],
  ])("gives up with the kind %s", async ([kind, reply, tries]) => {
    const { server, ask } = await serve(provider, reply);
    await expect(ask()).rejects.toMatchObject({ name: "ModelError", kind });
    expect(server.requests).toHaveLength(tries);
  });
});

describe("a compatible server", () => {
  const events = (...deltas) => ({
    body: [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason: "stop" }]
      .map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`)
      .join(""),
  });

  test("gets no key that was not meant for it", async () => {
    const { server, ask } = await serve("compat", bash("ls"));
    await ask();
    expect(server.requests[0].headers.authorization).toBeUndefined();
  });

  test("may stream calls with no index and no id", async () => {
    const whole = (code) => ({ tool_calls: [{ function: { name: "run", arguments: `{"code":"${code}` } }] });
    const rest = { tool_calls: [{ function: { arguments: '"}' } }] };
    const { calls } = await (await serve("compat", events(whole("a"), rest, whole("b"), rest))).ask();
    expect(calls.map((call) => [call.id, call.arguments])).toEqual([
      ["call_1_0", '{"code":"a"}'],
      ["call_1_1", '{"code":"b"}'],
    ]);
  });

  test("may answer with plain JSON", async () => {
    const body = JSON.stringify({
      choices: [{ message: { role: "assistant", content: "Hello." }, finish_reason: "stop" }],
    });
    expect(await (await serve("compat", { status: 200, body })).ask()).toMatchObject({ text: "Hello.", usage: null });
  });

  test.for([
    [400, '[{"error": {"message": "The reason."}}]'],
    [400, '{"detail": "The reason."}'],
    [200, '{"error": {"code": 402, "message": "The reason."}}'],
  ])("has its reason passed on from a %i with %s", async ([status, body]) => {
    await expect((await serve("compat", { status, body })).ask()).rejects.toThrow("The reason.");
  });
});

describe("manual", () => {
  const file = (folder, name) => join(folder, "run/t/actor", name);

  test("writes the whole request, and waits out a reply that is not yet valid", async () => {
    const folder = folderWith({ "run/t/actor/001.reply.json": '{"call": []}' });
    const reply = (await openModel(`manual/${folder}`)).complete(request(), signal);

    await vi.waitFor(() =>
      expect(readFileSync(file(folder, "001.problem.txt"), "utf8")).toContain('did you mean "calls"'),
    );
    write(folder, {
      "run/t/actor/001.reply.json": '\ufeff{"calls": [{"name": "run", "arguments": {"code": "ls"}}]}\r\n',
    });

    expect(await reply).toMatchObject({ calls: [{ name: "run", arguments: '{"code":"ls"}' }], usage: null });
    expect(JSON.parse(readFileSync(file(folder, "001.request.json"), "utf8"))).toMatchObject({
      system: "Be good.",
      tools: [RUN],
      messages: [opening],
    });
    expect(existsSync(file(folder, "001.problem.txt"))).toBe(false);
  });

  test("sets aside a reply that answered another request", async () => {
    const folder = folderWith({
      "run/t/actor/001.request.json": "{}",
      "run/t/actor/001.reply.json": '{"text": "Stale."}',
    });
    await expect((await openModel(`manual/${folder}`)).complete(request(), AbortSignal.timeout(500))).rejects.toThrow(
      /timeout/,
    );
    expect(readdirSync(file(folder, "")).sort()).toEqual([
      expect.stringMatching(/^001.reply.\d+.old$/),
      "001.request.json",
    ]);
  });
});

test("a price is unknown, and never zero, for a model that the table lacks", async () => {
  const usage = { inputTokens: 1_000_000, outputTokens: 0, cacheReadTokens: 500_000, cacheWriteTokens: 0 };
  expect(await costUsd({ name: "anthropic/claude-haiku-4-5" }, usage)).toBeCloseTo(0.55);
  expect(await costUsd({ name: "anthropic/unheard-of" }, usage)).toBeNull();
  expect(await costUsd({ name: "compat/claude-haiku-4-5" }, usage)).toBeNull();
});
