import fc from "fast-check";
import { expect, test } from "vitest";
import { listTasks, loadTasks } from "../../adapters/tasks/load.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { plan } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const instance = (id) => ({ instance_id: id, problem_statement: "It breaks.\r\nBadly.", patch: "the answer" });
const lines = (...values) => values.map((value) => JSON.stringify(value)).join("\n");
const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n\r\n")}\r\n`;
const ARENA = {
  task_id: 7,
  intent: "Find it.",
  sites: ["gitlab"],
  start_url: "__GITLAB__/a",
  storage_state: "./.auth/gitlab_state.json",
  eval: { eval_types: ["url_match"], reference_url: "__GITLAB__/b" },
};
const EXAMPLE = { id: "e1", instruction: "Click.", evaluator: { func: "infeasible" } };

test("SWE-bench's instances load alike from JSON Lines, a list and a map, however they were saved", async () => {
  const both = [instance("A__b-1"), { ...instance("c-2"), image_name: "own" }];
  const forms = [
    lines(...both),
    JSON.stringify(both, null, 1),
    JSON.stringify({ "A__b-1": both[0], "c-2": both[1] }, null, 1),
  ];
  for (const text of [...forms, ...forms.map(windows)]) {
    expect(await loadTasks(`${folderWith({ "mes données.json": text })}/mes données.json`)).toMatchObject([
      {
        name: "A__b-1",
        instruction: expect.stringMatching(/It breaks.\nBadly.$/),
        environment: { image: "swebench/sweb.eval.x86_64.a_1776_b-1:latest", workdir: "/testbed" },
      },
      { environment: { image: "own" } },
    ]);
  }
});

test("a WebArena task is the same task at any address, and is given one login and no answer", async () => {
  const root = folderWith({
    "configs/test.json": windows(JSON.stringify([ARENA], null, 1)),
    ".auth/gitlab_state.json": "{}",
    ".auth/reddit_state.json": "{}",
  });
  const load = async (sites) => (await loadTasks(`${root}/configs/test.json`, { sites }))[0];
  const here = await load({ gitlab: "http://a:1/" });
  expect(here.environment).toMatchObject({
    setup: expect.stringContaining('"http://a:1/a"'),
    files: [{ without: [`${root}/.auth/reddit_state.json`] }],
  });
  expect(JSON.stringify(here.environment)).not.toContain("url_match");
  expect((await load({ GITLAB: "http://b" })).digest).toBe(here.digest);
  await expect(load({})).rejects.toThrow("needs the site GITLAB");
});

test("OSWorld's tasks load alike from its index, a folder and a file", async () => {
  const root = folderWith({
    "evaluation_examples/test_all.json": windows('{\n"os": ["e1"]}'),
    "evaluation_examples/examples/os/e1.json": windows(JSON.stringify(EXAMPLE, null, 1)),
  });
  for (const path of ["/test_all.json", "", "/examples/os/e1.json"]) {
    expect(await loadTasks(`${root}/evaluation_examples${path}`)).toMatchObject([
      {
        name: "os-e1",
        environment: { guest: { protocol: "osworld", root, path: "evaluation_examples/examples/os/e1.json" } },
      },
    ]);
  }
});

test("a split parts the tasks in two, whatever their order, globs and limit", async () => {
  const ids = Array.from({ length: 20 }, (_, index) => `t-${index}`);
  const root = folderWith({ a: lines(...ids.map(instance)), b: lines(...ids.toReversed().map(instance)) });
  const names = async (file, options) => (await listTasks(`${root}/${file}`, options)).entries.map(({ name }) => name);
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(fc.nat(), async (splitSeed) => {
      const heldOut = await names("a", { split: 0.6, splitSeed, part: "held-out" });
      const practice = await names("b", { split: 0.6, splitSeed, part: "practice" });
      expect([heldOut.length, [...heldOut, ...practice].sort()]).toEqual([12, ids.toSorted()]);
      expect(
        await names("a", { split: 0.6, splitSeed, part: "held-out", only: ["t-1*", "t-?", "!t-0"], limit: 2 }),
      ).toEqual(heldOut.filter((name) => name !== "t-0").slice(0, 2));
      seen.add(`${heldOut}`);
    }),
    { seed: 1, numRuns: 20 },
  );
  expect(seen.size).toBeGreaterThan(10);
});

test("tasks check names every fault, and a task that is left out cannot fail", async () => {
  const { json, rsi } = workspaceWith({
    ...task("ts/good", "Do it.", { grader: "true", toml: `[verifier.env]\nA = "\${KEY}"` }),
    ...task("ts/gpu", "Do it.", { toml: "[environment]\ngpus = 2" }),
    ...task("ts/torn", "Do it.", { toml: "[agent" }),
    "rows.jsonl": lines(instance("a"), { instance_id: "../b", problem_statement: "x" }, { other: 1 }),
    "twice.jsonl": lines(instance("a"), instance("a")),
  });
  expect(await json("tasks", "check", "ts")).toMatchObject({
    code: 2,
    format: "harbor",
    tasks: [
      { grader: true, variables: ["KEY"] },
      { problem: expect.stringContaining("environment.gpus") },
      { problem: expect.stringContaining("line 1") },
    ],
  });
  expect(await rsi("tasks", "check", "ts", "--only", "g*", "--only", "!gpu")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 task of 3"),
  });
  expect((await rsi("tasks", "check", "rows.jsonl")).stdout).toMatch(
    /line 2, "instance_id" must match.*line 3, "instance_id" is missing.*no package swebench/s,
  );
  expect((await rsi("tasks", "check", "twice.jsonl")).stderr).toMatch(/named a: .*line 1 and .*line 2/);
});

onOneBackend((sandbox) => {
  test("with a split, what learns never meets a task that is measured", async () => {
    const files = Object.assign({}, ...["a", "b", "c"].map((name) => task(`ts/${name}`, `The job ${name}.`)));
    const { json, model } = await scripted(sandbox, { curriculum: plan("stop") }, { files, config: "split = 0.34" });
    await json("explore", "--broad", "--tasks", "ts");
    const { attempts } = await json("run", "--tasks", "ts");
    const { episodes } = await json("explore", "--broad", "--projects-from", "ts");
    expect(episodes.map(({ task }) => task)).not.toContain(attempts[0].task);
    const shown = ["a", "b", "c"].filter((name) => model.seenBy("curriculum").includes(`The job ${name}.`));
    expect([attempts.length, [...shown, attempts[0].task].sort()]).toEqual([1, ["a", "b", "c"]]);
  });
});
