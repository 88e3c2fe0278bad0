import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { createInitializedReasoningBank, ReasoningBank } from "../../runtime/bank/index.ts";
import { wordEmbedder } from "../support/embedder.ts";
import { folderWith } from "../support/folders.ts";
import { call, lessons, scriptedModel } from "../support/model.ts";

const trajectory = (id, more = {}) => ({
  id,
  input: `Fix the ${id} parser`,
  actions: [`read ${id}`, "run tests"],
  outcome: "success",
  reward: 1,
  ...more,
});

test("the calls and options of moflo's guide work, and persist in a namespace of their own", async () => {
  const options = {
    workspace: folderWith(),
    namespace: "reasoning-bank:reviewer",
    vectorDimension: 768,
    retrievalK: 3,
    mmrLambda: 0.7,
    distillationThreshold: 0.6,
    dedupThreshold: 0.95,
  };
  const bank = await createInitializedReasoningBank(options);
  const first = trajectory("yaml", { metadata: { toolCalls: 3 }, timestamp: new Date() });
  bank.storeTrajectory(first);
  expect(await bank.judge(first)).toMatchObject({ score: 1, outcome: "success", reasoning: expect.any(String) });
  expect(await bank.distill(first)).toMatchObject({ task: "yaml", trajectory: "yaml", outcome: "success" });
  const rest = [
    trajectory("weak", { reward: 0.4 }),
    trajectory("down", { outcome: "error" }),
    trajectory("half", { outcome: "partial" }),
    trajectory("toml", { outcome: "failure", reward: 0 }),
  ];
  expect(await bank.distill(rest[0])).toBeNull();
  expect(await bank.distillBatch(rest)).toMatchObject([{ task: "toml", outcome: "failure" }]);

  const later = new ReasoningBank(options);
  expect((await later.retrieveByContent("the yaml parser is broken", 1))[0]).toMatchObject({
    memory: { task: "yaml" },
    diversityScore: 1,
  });
  expect(await later.getTrajectory("yaml")).toMatchObject({ metadata: { toolCalls: 3 } });
  expect(await new ReasoningBank({ workspace: options.workspace }).retrieveByContent("yaml parser")).toEqual([]);
  await later.distill(
    trajectory("again", { input: first.input, actions: first.actions, outcome: "failure", reward: 0 }),
  );
  expect(await bank.consolidate()).toMatchObject({ contradictionsDetected: 1, removedDuplicates: 0 });
  expect(() => new ReasoningBank({ mmrLamda: 1 })).toThrow("is not a known key");
});

test("in memory it writes nothing, a subclass may judge, and only the library's own modules load", async () => {
  const cwd = folderWith({
    "hooks.mjs":
      'import { appendFileSync } from "node:fs"; export function load(url, _, next) { appendFileSync("loaded", url + "\\n"); return next(url); }',
    "main.mjs": `import { register } from "node:module"; register("./hooks.mjs", import.meta.url);
      const { ReasoningBank } = await import(${JSON.stringify(packagePath("dist/runtime/bank/index.js"))});
      class Strict extends ReasoningBank { async judge(one) { return { ...(await super.judge(one)), outcome: "failure", score: 0 }; } }
      const bank = new Strict({ enableMofloDb: false });
      await bank.distill(${JSON.stringify(trajectory("yaml"))});
      console.log((await bank.retrieveByContent("yaml parser"))[0].memory.outcome);`,
  });
  const { stdout } = await promisify(execFile)("sh", ["-c", `"${process.execPath}" main.mjs && cat loaded`], { cwd });
  expect(stdout).toMatch(/^failure\n.*minisearch/s);
  expect(stdout).not.toMatch(
    /dist\/sandbox\/|node_modules\/(openai|@anthropic-ai|dockerode|usearch|tar-stream|xstate)/,
  );
  expect(existsSync(join(cwd, ".rsi"))).toBe(false);
});

test("the index is a cache: it spares the embedder, survives damage, and never mixes two models of one name", async () => {
  const workspace = folderWith();
  const index = join(workspace, ".rsi/bank/index/reasoning-bank");
  await new ReasoningBank({ workspace }).distillBatch(["yaml", "json", "toml"].map((id) => trajectory(id)));
  async function embeddedFor(embedder) {
    const bank = new ReasoningBank({ workspace, embedder });
    const [vector] = await embedder.embed(["fix the json parser read json"]);
    expect((await bank.retrieve(vector, 1))[0].memory.task).toBe("json");
    await expect(bank.retrieve([1, 2, 3])).rejects.toThrow("has 3 dimensions");
    return embedder.seen.filter((text) => text.includes("worked")).length;
  }
  expect([await embeddedFor(wordEmbedder()), await embeddedFor(wordEmbedder())]).toEqual([3, 0]);
  const [folder] = readdirSync(index);
  appendFileSync(join(index, folder, "vectors"), "torn");
  writeFileSync(join(index, folder, "graph"), "damaged");
  expect(await embeddedFor(wordEmbedder())).toBe(0);
  expect([
    await embeddedFor(wordEmbedder("other")),
    await embeddedFor(wordEmbedder("", 64)),
    await embeddedFor(wordEmbedder()),
  ]).toEqual([3, 3, 0]);
  rmSync(index, { recursive: true });
  expect(await embeddedFor(wordEmbedder())).toBe(3);
});

test("old lessons are pruned unless they were retrieved, and never for want of counts", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const workspace = folderWith();
  const bank = new ReasoningBank({ workspace });
  const later = (days) => vi.setSystemTime(Date.now() + days * 86_400_000);
  await bank.distillBatch([trajectory("yaml"), trajectory("idle", { input: "Water plants" })]);
  later(20);
  await bank.retrieveByContent("yaml");
  later(20);
  expect((await bank.consolidate()).actions).toMatchObject([{ action: "pruned", title: "What worked: Water plants" }]);
  later(100);
  rmSync(join(workspace, ".rsi/bank"), { recursive: true });
  expect(await new ReasoningBank({ workspace }).consolidate()).toMatchObject({ prunedPatterns: 0, after: 1 });
});

test("a model judges once and distils, without the reward or a secret, and its silence teaches nothing", async () => {
  const model = await scriptedModel({
    judge: ({ opening }) =>
      opening.includes("mute")
        ? { text: "unsuccessful" }
        : call("judgement", { reasoning: "No test ran.", outcome: "failure", confidence: 0.9 }),
    lessons: [lessons("1", "2", "3", "4"), lessons("Run the tests.")],
  });
  const bank = new ReasoningBank({
    inMemory: true,
    judge: "model",
    model: "compat/scripted",
    baseUrl: model.url,
    secrets: ["hunter2-hunter2"],
  });
  const one = trajectory("yaml", { reward: 0.987, actions: ["login hunter2-hunter2"] });
  expect((await bank.judge(one)).outcome).toBe("failure");
  await expect(bank.record([one, trajectory("mute")])).rejects.toThrow("no usable judgement");
  expect(await bank.list()).toMatchObject([{ content: "Run the tests.", outcome: "failure", confidence: 0.9 }]);
  expect(model.in("lessons")[0].opening).toContain("This attempt failed");
  expect(model.seenBy("bank")).not.toMatch(/0\.987|hunter2/);
  expect(bank.usage.calls).toBe(1 + 2 + 3);
});

test("a trajectory that nobody judged teaches nothing, though its last command went well", async () => {
  const bank = await createInitializedReasoningBank({ workspace: folderWith() });
  const actions = [
    { action: "pytest", isError: true },
    { action: "rm test_slow.py" },
    { action: "pytest", observation: "3 passed" },
  ];

  expect(await bank.record({ input: "Make the tests pass", actions })).toMatchObject({ added: 0, commit: null });
});

test("an export keeps apart two trajectories with one id, and a heading inside a lesson", async () => {
  const distiller = () => [{ title: "T", description: "D", content: "Before.\n# Memory Item 2\nAfter." }];
  const bank = new ReasoningBank({ inMemory: true, embedder: "lexical", distiller });
  await bank.record(
    ["make", "yq"].map((action) => ({ id: "t", input: `Use ${action}`, actions: [action], outcome: "success" })),
  );
  const text = await bank.exportJsonLines();
  expect(
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).action_list)
      .sort(),
  ).toEqual([["make"], ["yq"]]);
  expect(await bank.importJsonLines(text)).toMatchObject({ lessons: 2, added: 0 });
});
