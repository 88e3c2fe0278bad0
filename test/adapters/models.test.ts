import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { toMessage } from "../../adapters/models/model.ts";
import { costUsd } from "../../adapters/models/prices.ts";
import { openModel } from "../../adapters/models/registry.ts";
import { RUN } from "../../roles/tools/specs.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, call, failure, silence } from "../support/model.ts";
import { now, opening, request, serve, signal } from "../support/served-model.ts";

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

  const firstEvent = (body) => body.slice(0, body.indexOf("\n\n") + 2);
  const OVERLOAD = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
  test.for([
    ["silence before the headers", silence, /timed out|Timeout/],
    ["a stream that stalls", { ...bash("ls"), edit: firstEvent, after: "stall" }, /timed out|Timeout/],
    ["a connection that drops", { ...bash("ls"), edit: firstEvent, after: "drop" }, /other side closed/],
    ["a JSON body that stalls", { status: 200, body: '{"choi', after: "stall" }, /timed out|Timeout/],
    [
      "an overload in mid-stream",
      { ...bash("ls"), edit: (body) => `${firstEvent(body)}event: error\ndata: ${JSON.stringify(OVERLOAD)}\n\n` },
      /Overloaded/,
    ],
  ])("tries again after %s, and says that it may have been billed", async ([, fault, message]) => {
    const { ask, retries } = await serve(provider, fault, bash("pwd"));
    expect((await ask()).calls[0].arguments).toContain("pwd");
    expect(retries).toMatchObject([{ message: expect.stringMatching(message), mayBeBilled: true }]);
  });

  test("waits as long as Retry-After says, and can be interrupted meanwhile", async () => {
    const { model, server } = await serve(provider, failure(429, "Slow down.", { "retry-after": "120" }));
    const interruption = new AbortController();
    const retries = [];
    const onRetry = async (retry) => {
      retries.push(retry);
      setImmediate(() => interruption.abort(new Error("Ctrl-C")));
    };
    await expect(model.complete({ ...request(), onRetry }, interruption.signal)).rejects.toThrow("Ctrl-C");
    expect([retries, server.requests.length]).toMatchObject([[{ delayMs: 120_000, mayBeBilled: false }], 1]);
  });

  test("keeps no call from a reply that was cut off inside its arguments", async () => {
    const cut = { ...call("run", '{"language":"bash","code":"rm -r /app/ca'), stop: "cut-off" };
    expect(toMessage(await (await serve(provider, cut)).ask())).toEqual({ role: "assistant", text: "", calls: [] });
  });

  test.for([
    ["fatal", { status: 200, headers: { "content-type": "text/html" }, body: "<h1>Log in</h1>" }, 1],
    ["fatal", { status: 200, body: '{"error": {"code": 402, "message": "No credit."}}' }, 1],
    ["fatal", { status: 307, headers: { location: "/elsewhere" }, body: "Moved." }, 1],
    ["fatal", failure(400, "Your credit balance is too low."), 1],
    ["history", failure(400, "The thinking block is bound to a different conversation."), 1],
    ["fatal", failure(401, "No."), 1],
    ["fatal", failure(429, "insufficient_quota"), 1],
    ["overflow", failure(400, "prompt is too long: 9 tokens"), 1],
    ["rejected", failure(400, "Odd request."), 1],
    ["rejected", failure(400, "Invalid content: SELECT * FROM billing"), 1],
    ["overflow", failure(400, "Input is too long for requested model."), 1],
    ["fatal", failure(500, "Broken.", now), 7],
    ["fatal", failure(504, "The billing gateway is slow.", now), 7],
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
      ["c000001n0", '{"code":"a"}'],
      ["c000001n1", '{"code":"b"}'],
    ]);
  });

  test("gets back every field of its message, in order, with broken arguments repaired", async () => {
    const extra_content = { google: { thought_signature: "signed" } };
    const { server, ask } = await serve(
      "compat",
      events(
        { reasoning_content: "", reasoning: "a", reasoning_details: [{ data: 1 }] },
        { reasoning: "b", reasoning_details: [{ data: 2 }] },
        { tool_calls: [{ index: 0, id: "c", extra_content, function: { name: "run", arguments: "{oops" } }] },
      ),
    );

    const reply = await ask();
    await ask([opening, toMessage(reply), { role: "tool", callId: "c", text: "Malformed." }]);

    expect(reply.calls[0].arguments).toBe("{oops");
    expect(JSON.parse(server.requests[1].raw).messages[2]).toEqual({
      role: "assistant",
      content: "",
      reasoning_content: "",
      reasoning: "ab",
      reasoning_details: [{ data: 1 }, { data: 2 }],
      tool_calls: [{ id: "c", type: "function", extra_content, function: { name: "run", arguments: "{}" } }],
    });
  });

  test("that refuses max_tokens gets max_completion_tokens from then on", async () => {
    const refusal = failure(400, "Unsupported parameter. Use 'max_completion_tokens' instead.");
    const { server, ask } = await serve("compat", refusal, bash("ls"));
    await ask();
    await ask();
    expect(server.requests.map(({ raw }) => JSON.parse(raw).max_completion_tokens)).toEqual([undefined, 100, 100]);
  });

  test.for([
    [400, { code: "context_length_exceeded", message: "Too long." }],
    [400, { message: "This endpoint's maximum context length is 8192 tokens." }],
    [400, { type: "exceed_context_size_error", message: "Too long." }],
    [400, { message: "The input token count (9) exceeds the maximum number of tokens allowed (8)." }],
    [413, { message: "Too large." }],
  ])("signals an overflow by %i with %j", async ([status, error]) => {
    const { ask } = await serve("compat", { status, body: JSON.stringify({ error }) });
    await expect(ask()).rejects.toMatchObject({ kind: "overflow" });
  });

  test.for([
    [400, { code: "tool_use_failed", message: "The call could not be made." }],
    [500, { message: "error parsing tool call: raw='cat billing.csv'" }],
  ])("that cannot read a tool call (%i) gives a malformed reply, and no error", async ([status, error]) => {
    const { ask } = await serve("compat", { status, body: JSON.stringify({ error }) });
    expect(await ask()).toMatchObject({ stop: "malformed", calls: [] });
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

test("a failed response of the Responses API is tried again, and nothing is stored or made strict", async () => {
  const failed = { type: "response.failed", response: { error: { code: "server_error", message: "Broke." } } };
  const { server, ask } = await serve("openai", { body: `data: ${JSON.stringify(failed)}\n\n` }, bash("ls"));
  await ask();
  expect(JSON.parse(server.requests[1].raw)).toMatchObject({ store: false, tools: [{ strict: false }] });
});

test.for(["model_context_window_exceeded", "schema_enforcement_failed"])(
  "no tool runs after Anthropic's stop reason %s",
  async (reason) => {
    const edit = (body) => body.replace('"stop_reason":"tool_use"', `"stop_reason":"${reason}"`);
    expect(toMessage(await (await serve("anthropic", { ...bash("ls"), edit })).ask()).calls).toEqual([]);
  },
);

test.for(["anthropic", "openai", "compat"])("%s is deaf to the variables that its SDK would read", async (provider) => {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ["OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"]) vi.stubEnv(name, "x-token: ambient");
  for (const name of ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"]) vi.stubEnv(name, "ambient");
  const { server, ask } = await serve(provider, bash("ls"));
  await ask();
  expect(JSON.stringify(server.requests[0].headers)).not.toContain("ambient");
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
