import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { describeRefusal, outputLimitOf, toMessage } from "../../adapters/models/model.ts";
import { costUsd } from "../../adapters/models/prices.ts";
import { baseUrlOf, openModel } from "../../adapters/models/registry.ts";
import { readArguments } from "../../adapters/models/tool-arguments.ts";
import { DONE, LOOK, RUN, VERDICT } from "../../roles/tools/specs.ts";
import { bash, failure, scriptedModel } from "../support/model.ts";
import { opening, request, serve, signal } from "../support/served-model.ts";

// Each shape here is one that a hosted service or a local server is documented or reported to send.

const stream = (...chunks) => ({ body: chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("") });
const delta = (fields) => ({ choices: [{ delta: fields }] });
const piece = (index, id, name, args) => delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const end = (reason = "tool_calls") => ({ choices: [{ delta: {}, finish_reason: reason }] });
const USAGE = { choices: [], usage: { prompt_tokens: 9, completion_tokens: 1 } };
const [A, B] = ['{"code":"a"}', '{"code":"b"}'];
const IMAGE = { mediaType: "image/png", base64: "AAAA" };
const sent = (server) => JSON.parse(server.requests.at(-1).raw);
const after = (reply, result = {}) => [
  opening,
  toMessage(reply),
  ...reply.calls.map(({ id }) => ({ role: "tool", callId: id, text: "Done.", ...result })),
];

describe("a stream of Chat Completions", () => {
  test.for(
    Object.entries({
      "one index for both": [
        piece(0, "x", "run", ""),
        piece(0, "", "", A),
        piece(0, "y", "run", ""),
        piece(0, "", "", B),
        end(),
      ],
      "one index and no ids": [piece(0, "", "run", A), piece(0, "", "run", B), end()],
      "indexes from 1, interleaved": [piece(1, "x", "run", ""), piece(2, "y", "run", B), piece(1, "", "", A), end()],
      "one id for both": [piece(0, "x", "run", A), piece(1, "x", "run", B), end()],
      "the name in every piece": [
        piece(0, "x", "run", "{"),
        piece(0, "x", "run", A.slice(1)),
        piece(1, "y", "run", B),
        end(),
      ],
      "no reason for the end": [piece(0, "x", "run", A), piece(1, "y", "run", B), USAGE],
      "markup in the names": [
        piece(0, "x", "run<|channel|>commentary", A),
        piece(1, "y", "functions.run", B),
        end("stop"),
      ],
    }),
  )("with %s gives both calls", async ([, chunks]) => {
    const { calls, stop } = await (await serve("compat", stream(...chunks))).ask();

    expect([stop, ...calls.map((call) => call.name + call.arguments)]).toEqual(["complete", `run${A}`, `run${B}`]);
    expect(calls[0].id).not.toBe(calls[1].id);
  });

  test("has OpenRouter's fragments of thinking joined into signed blocks", async () => {
    const thought = (fields) => delta({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
    const fragments = [
      { text: "Let" },
      { text: " me." },
      { signature: "s1" },
      { text: "More." },
      { text: "", signature: "s2" },
    ];
    const { ask, server } = await serve(
      "openrouter",
      stream(...fragments.map(thought), piece(0, "x", "run", A), end()),
    );

    await ask(after(await ask()));

    expect(sent(server).messages[2].reasoning_details).toEqual([
      { type: "reasoning.text", index: 0, text: "Let me.", signature: "s1" },
      { type: "reasoning.text", index: 0, text: "More.", signature: "s2" },
    ]);
  });

  test.for([
    [
      [
        delta({
          content: [
            { type: "thinking", thinking: [] },
            { type: "text", text: "Hi" },
          ],
        }),
        delta({ content: "." }),
        end("stop"),
      ],
      { text: "Hi." },
    ],
    [[end("function_call_filter: MALFORMED_FUNCTION_CALL")], { stop: "malformed" }],
    [[piece(0, "x", "run", "{"), end("model_length")], { stop: "cut-off" }],
  ])("is read as $1", async ([chunks, reply]) => {
    expect(await (await serve("compat", stream(...chunks))).ask()).toMatchObject(reply);
  });
});

test.for([
  [VERDICT, { verdict: "pass", report: "[1]", evidence: "[1]" }, { verdict: "pass", report: "[1]", evidence: [1] }],
  [DONE, { summary: "null", checks: null, questions: "null" }, { summary: "null" }],
  [
    LOOK,
    { path: "1", region: '{"x": "1", "y": 2, "width": 3, "height": 4}' },
    { path: "1", region: { x: 1, y: 2, width: 3, height: 4 } },
  ],
  [RUN, '{"language": "bash", "code": "{}"}', { language: "bash", code: "{}" }],
])("the arguments $1 are read as their tool declares them", ([tool, given, args]) => {
  expect(readArguments(tool, { arguments: JSON.stringify(given) })).toEqual({ args });
});

describe("a history", () => {
  test("has the user and the assistant take turns, and no user straight after a tool", async () => {
    const { ask, server } = await serve("compat", bash("ls"));

    await ask([
      ...after(await ask(), { image: IMAGE }),
      { role: "user", text: "Hurry." },
      { role: "user", text: "Learn." },
    ]);

    const { messages } = sent(server);
    expect(messages.map(({ role }) => role).join()).toBe("system,user,assistant,tool,assistant,user");
    expect(messages[5].content).toMatchObject([
      { text: expect.stringContaining("Hurry.\n\nLearn.") },
      { type: "image_url" },
    ]);
  });

  test.for(["anthropic", "openai", "compat"])("for %s holds no half of a surrogate pair", async (provider) => {
    const { ask, server } = await serve(provider, {
      text: "Cut \ud83d",
      calls: [{ name: "run", args: { code: "ls" } }],
    });

    await ask(after(await ask(), { text: "\udc00 \u{1f600} \\ud83d" }));

    expect(server.requests[1].raw).toMatch(/Cut \ufffd.*\ufffd \u{1f600} \\\\ud83d/u);
  });

  test("for Anthropic has its cache mark on the last block", async () => {
    const { ask, server } = await serve("anthropic", bash("ls"));

    await ask(after(await ask()));

    expect(sent(server).cache_control).toBeUndefined();
    expect(sent(server).messages.map(({ content }) => Boolean(content.at(-1).cache_control))).toEqual([
      false,
      false,
      true,
    ]);
  });

  test.for([
    ["only at its end", (body) => body.replace('"signed-1"', "null"), ["signed-1"]],
    ["never", (body) => body.replaceAll('"signed-1"', "null"), []],
  ])("for Responses names no reasoning by its id alone, if the server encrypts it %s", async ([, edit, expected]) => {
    const { ask, server } = await serve("openai", { ...bash("ls"), edit });

    await ask(after(await ask()));

    const { include, input } = sent(server);
    expect(include).toEqual(["reasoning.encrypted_content"]);
    expect(input.filter(({ type }) => type === "reasoning").map((item) => item.encrypted_content)).toEqual(expected);
  });
});

const upstream = (error) => ({ message: "Provider returned error", metadata: { raw: JSON.stringify({ error }) } });
test.for([
  ["anthropic", 400, { message: "You have reached your specified API usage limits." }, "fatal"],
  ["anthropic", 400, { message: "No.", details: { error_code: "organization_on_hold" } }, "fatal"],
  ["anthropic", 429, { message: "No.", details: { error_code: "enforced_spend_limit_reached" } }, "fatal"],
  ["openai", 400, { message: "No.", code: "model_not_found" }, "fatal"],
  ["openai", 404, { message: "Item with id 'rs_1' not found. Items are not persisted." }, "history"],
  ["openrouter", 400, { message: "a/b is not a valid model ID" }, "fatal"],
  ["openrouter", 400, upstream({ message: "prompt is too long" }), "overflow", "prompt is too long"],
  ["openrouter", 400, upstream({ message: "Invalid `signature` in `thinking` block" }), "history", "signature"],
  [
    "openrouter",
    400,
    { message: "Provider returned error", metadata: { raw: "Plain words." } },
    "rejected",
    "Plain words",
  ],
  ["compat", 400, { message: "No.", details: [{ reason: "API_KEY_INVALID" }] }, "fatal"],
  ["compat", 400, { message: "API key not valid. Please pass a valid API key." }, "fatal"],
])("%s's %i with %j is %s", async ([provider, status, error, kind, words = ""]) => {
  const { ask } = await serve(provider, { status, body: JSON.stringify({ error }) });

  await expect(ask()).rejects.toMatchObject({ kind, message: expect.stringContaining(words) });
});

test.for([
  failure(404, "No endpoints found that support image input"),
  failure(500, "image input is not supported - hint: provide the mmproj"),
  failure(400, "Any other words."),
])("a model whose server answers an image with $status is told so, and is sent no more", async (refusal) => {
  const { ask, server, retries } = await serve("compat", refusal, bash("ls"));

  await ask([{ ...opening, image: IMAGE }]);
  await ask([{ ...opening, image: IMAGE }]);

  expect(server.requests.map(({ raw }) => [raw.includes("AAAA"), raw.includes("cannot see this image")])).toEqual([
    [true, false],
    [false, true],
    [false, true],
  ]);
  expect(retries).toMatchObject([{ message: expect.stringContaining("--vision-model") }]);
});

test("a refusal keeps its reason, and a compressed answer is read", async () => {
  const edit = (body) =>
    gzipSync(body.replace('"refusal"', '"refusal","stop_details":{"category":"cyber","explanation":"Looks risky"}'));
  const { ask } = await serve("anthropic", { stop: "refusal", edit, headers: { "content-encoding": "gzip" } });

  expect(describeRefusal(await ask())).toBe("The model refused to go on (cyber: Looks risky).");
});

test("a model that thinks has room for that in its reply", () => {
  const limits = ["anthropic/claude-opus-5-5", "openai/gpt-4o"].map((name) => outputLimitOf({ name }, 1e6));

  expect([...limits, outputLimitOf({ name: "gemini/gemini-3-pro" }, 128_000)]).toEqual([64_000, 16_384, 32_000]);
});

describe("a cloud", () => {
  const KEYS = { GEMINI_API_KEY: "g-key", AZURE_OPENAI_API_KEY: "z-key", AWS_BEARER_TOKEN_BEDROCK: "b-key" };

  test.for([
    ["gemini/gemini-3-pro", "/chat/completions", { authorization: "Bearer g-key" }],
    ["azure/our-gpt", "/openai/v1/responses", { "api-key": "z-key" }],
    ["azure/claude-opus-5-5", "/anthropic/v1/messages", { "x-api-key": "z-key" }],
    ["bedrock/anthropic.claude-opus-5-5", "/v1/messages", { authorization: "Bearer b-key" }],
    ["bedrock/openai.gpt-5.6-terra", "/responses", { authorization: "Bearer b-key" }],
    ["bedrock/openai.gpt-oss-120b", "/chat/completions", { authorization: "Bearer b-key" }],
  ])("serves %s at %s", async ([name, path, headers]) => {
    const server = await scriptedModel({ unprompted: bash("ls") });
    const model = await openModel(name, { baseUrl: server.url, variables: KEYS });

    expect((await model.complete(request(), signal)).calls).toHaveLength(1);
    expect(server.requests).toMatchObject([{ path, headers }]);
    expect(JSON.stringify(server.requests[0].headers).match(/\b[gzb]-key/g)).toHaveLength(1);
  });

  test("is found by its usual variables, and has its prices", async () => {
    const variables = { AWS_REGION: "eu-west-1", AZURE_OPENAI_ENDPOINT: "https://ours.openai.azure.com/" };

    expect(
      ["bedrock/anthropic.claude-opus-5-5", "bedrock/qwen.qwen3", "azure/d"].map((name) =>
        baseUrlOf(name, { variables }),
      ),
    ).toEqual([
      "https://bedrock-mantle.eu-west-1.api.aws/anthropic",
      "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
      "https://ours.openai.azure.com/openai/v1",
    ]);
    expect(baseUrlOf("bedrock/qwen.qwen3", { variables: { AWS_REGION: "example.invalid/" } })).toBeUndefined();
    const usage = { inputTokens: 1000, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
    expect(await costUsd({ name: "gemini/gemini-2.5-pro" }, usage)).toBeGreaterThan(0);
  });
});
