import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { IS_RIGHT, numbered, obedient } from "../support/lessons.ts";
import { bash, done, plan, practise } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

onOneBackend((sandbox) => {
  test("branches grow apart, each Curriculum hears only of its own line, and their snapshots share arms", async () => {
    const names = ["first", "second", "third"];
    let next = 0;
    const script = {
      ...obedient(),
      actor: [bash("[ -e /memory/third.md ] && echo right > answer"), done()],
      curriculum: () => practise({ [names[next]]: `I am ${names[next]}.` }),
    };
    const config = 'projects = 1\nrepairs = 0\ntasks = "tasks"\nprices."compat/scripted" = { input = 1, output = 1 }';
    const { json, rsi, git, model } = await scripted(sandbox, script, { files: numbered("tasks", "t", 1), config });
    const runs = [];
    for (const [name, ...from] of [
      ["a", "--from", "empty"],
      ["b", "--from", "empty"],
      ["c", "--from", "a"],
    ]) {
      runs.push(await json("explore", "--broad", "--branch", name, ...from));
      await json("freeze", name, "--branch", name);
      next++;
    }

    const notes = ["main", "a", "b", "c"].map((name) => git("ls-tree", "-r", "--name-only", `refs/heads/${name}`));
    expect(notes).toEqual(["", "notes/first.md", "notes/second.md", "notes/first.md\nnotes/third.md"]);
    const heard = model
      .in("curriculum")
      .filter(({ step }) => step === 0)
      .map(({ opening }) => opening.match(/I am \w+/g));
    expect(heard).toEqual([null, null, ["I am first"]]);
    expect((await json("audit", "--branch", "c")).commits.map(({ episode }) => episode)).toEqual(["third", "first"]);
    expect(await json("audit", "verify")).toMatchObject({ code: 0, attested: 3, snapshots: 3 });
    expect(await rsi("explore", "--broad", "--branch", "a", "--from", "b")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("exists already"),
    });

    const result = await json(
      "eval",
      "--frozen",
      "a",
      "--frozen",
      "c",
      "--against",
      "empty",
      "--against",
      "b",
      "--against",
      "a",
    );

    expect(result.attempts.map(({ arm, reward }) => [arm, reward])).toEqual([
      ["memory", 1],
      ["baseline", 0],
      ["snapshot-b", 0],
      ["snapshot-a", 0],
    ]);
    expect(result.comparisons.map(({ arm, against, effect }) => `${arm} ${against} ${effect.difference}`)).toEqual([
      ...["memory baseline 1", "memory snapshot-b 1", "memory snapshot-a 1"],
      ...["snapshot-a baseline 0", "snapshot-a snapshot-b 0"],
    ]);
    expect(result.curve).toMatchObject([
      { snapshot: "a", commits: 1, mean: 0 },
      { snapshot: "c", commits: 2, mean: 1 },
    ]);
    expect(result.memories[0].exploration.usage.costUsd).toBeCloseTo(runs[0].usage.costUsd + runs[2].usage.costUsd, 9);
  });

  test("parts of the method can be left out", async () => {
    const script = { ...obedient(), curriculum: [bash("ls -A /memory"), plan("stop")] };
    const files = { ...numbered("practice", "p", 3), ...task("target", "I am target.") };
    const { json, model } = await scripted(sandbox, script, { files, config: "reconcile = false" });

    const { episodes } = await json(
      "explore",
      "--deep",
      "--tasks",
      "target",
      "--projects-from",
      "practice",
      "--cycles",
      "2",
    );
    expect(episodes.map(({ id }) => id)).toEqual(["target.1", "p01", "p02", "target.2"]);
    expect(new Set(model.requests.map(({ phase }) => phase))).toEqual(new Set(["actor", "verifier", "distil"]));

    await json("explore", "--broad", "--curriculum-memory", "none");
    expect(model.seenBy("curriculum")).not.toContain("p01.md");
    await json("explore", "--broad");
    expect(model.in("curriculum").at(-1).result).toContain("p01.md");
  });

  test("the order of an evaluation follows its seed, keeps a task's arms together, and favours neither [long]", async () => {
    const { json, journal } = await scripted(
      sandbox,
      {},
      { files: { "notes/a": "a", ...numbered("tasks", "t", 4) }, config: 'tasks = "tasks"' },
    );
    await json("memory", "import", "notes");
    await json("freeze", "v1");
    const order = async (seed) =>
      journal((await json("eval", "--frozen", "v1", "--seed", seed, "--concurrency", "1")).run, "episode.started").map(
        ({ task, arm }) => [task, arm],
      );

    const [first, again, other] = [await order("1"), await order("1"), await order("2")];

    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
    const [leading, following] = [0, 1].map((side) => first.filter((_, index) => index % 2 === side));
    expect(leading.map(([task]) => task)).toEqual(following.map(([task]) => task));
    expect(new Set(leading.map(([, arm]) => arm)).size).toBe(2);
  });

  test("the report is written as JSON, CSV and Markdown, in which a task's name stays text", async () => {
    const name = "=cmd|<b>[x](y),\u001b[31m";
    const files = { "notes/a": "a", ...task(`tasks/${name}`, "Try.", { grader: IS_RIGHT }) };
    const { json, rsi, folder } = await scripted(sandbox, {}, { files });
    await json("memory", "import", "notes");
    await json("freeze", "v1");

    const { code, stdout, stderr } = await rsi(
      "eval",
      "--frozen",
      "v1",
      "--tasks",
      "tasks",
      "--out",
      "a/b",
      "--fail-under",
      "0.5",
    );

    const read = (file) => readFileSync(join(folder, "a/b", file), "utf8");
    expect([code, stderr]).toEqual([4, expect.stringContaining("--fail-under 0.5: the mean is 0.")]);
    expect(stdout).toMatch(/too few to tell. About \d+ trials.*False passes: 2 of 2/s);
    expect(stdout + read("report.md") + read("report.csv")).not.toContain("\u001b");
    expect(JSON.parse(read("report.json"))).toMatchObject({ attempts: [{ task: name }, { task: name }] });
    expect(read("report.csv").split("\n")[1]).toMatch(
      /^"'=cmd\|<b>\[x\]\(y\),\\x1b\[31m",memory,v1,1,false,false,0,grader,0,pass,pass,done,1,\d+,,/,
    );
    expect(read("report.md")).toContain("| =cmd\\|\\<b\\>\\[x\\](y),\\\\x1b\\[31m | v1 | 1 | pass | pass | 0 | 1 |");
    expect(read("report.md")).toMatch(
      /Models: actor compat\/scripted.*Sandbox: \w+, roles offline.*Settings: trials 1, repairs 0/s,
    );
    expect((await rsi("resume")).code).toBe(4);
  });
});
