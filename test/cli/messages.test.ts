import { expect, test } from "vitest";
import { describePayback } from "../../audits/evaluation/wording.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import { keepTrajectory } from "../../audits/journal/trajectory.ts";
import { onOneBackend } from "../support/backends.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

test("--help has the usual flags, and --help-all the others too", async () => {
  const { rsi } = workspaceWith();
  const [usual, all] = await Promise.all([rsi("explore", "--help"), rsi("explore", "--help-all")]);
  expect(usual.stdout).toMatch(/--max-cost.*--help-all/s);
  expect([usual, all].map(({ code, stdout }) => [code, stdout.includes("--kube-context")])).toEqual([
    [0, false],
    [0, true],
  ]);
});

test.for([
  ["a second model", {}, ["run", "--model", "a/b", "--model", "c/d"], /--model takes one value.*--arm/s],
  ["a clone with no memory", task("t/a", "A."), ["eval", "--frozen", "v1", "--tasks", "t"], /git clone --mirror/],
  ["an empty goal", { "rsi.toml": 'goal = ""' }, ["explore", "--broad"], /"goal" must not be empty/],
  ["an export of no run", {}, ["runs", "--export", "atif"], /--export needs a run/],
])("%s is told in plain words", async ([, files, args, message]) => {
  expect(await workspaceWith(files).rsi(...args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test("a memory that cost nothing has nothing to pay back", () => {
  const free = { unit: "tokens", invested: 0, saving: -120, isCertain: true, tasks: null };
  expect(describePayback(free)).toBe("With this memory an attempt takes 120 tokens more.");
  expect(describePayback({ ...free, invested: 900, saving: 100, tasks: 9 })).toBe(
    "With this memory an attempt takes 100 tokens less. Exploring took 900 tokens. Savings repay that after 9 tasks.",
  );
});

test("a trajectory may have nulls and keys of its own, but not a slip in one of ours", () => {
  const given = { input: "A.", reward: null, agent: "x", actions: ["a", { action: "b", thought: null, ms: 3 }] };
  const { id: _id, ...kept } = keepTrajectory(given, new Secrets());
  expect(kept).toEqual({
    input: "A.",
    actions: [{ action: "a" }, { action: "b" }],
    metadata: { agent: "x", actions: [{}, { ms: 3 }] },
  });
  expect(() => keepTrajectory({ ...given, outcom: "success" }, new Secrets())).toThrow('did you mean "outcome"');
});

onOneBackend((sandbox) => {
  test("an exploration with no episodes says why, and the attempts of nop carry its name", async () => {
    const { rsi, json } = await scripted(
      sandbox,
      {},
      { files: { "env/a": "a", ...task("t/a", "A.", { grader: "true" }) } },
    );
    const { stdout } = await rsi("explore", "--broad", "--environment", "env");
    expect(stdout).toContain('The Curriculum chose to stop: "As scripted."');
    expect((await json("run", "--tasks", "t", "--agent", "nop")).attempts).toMatchObject([
      { id: "a.nop.1", arm: "nop" },
    ]);
  });
});
