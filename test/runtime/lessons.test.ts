import { execFileSync } from "node:child_process";
import { expect, inject, onTestFinished, test } from "vitest";
import { onBothBackends, onOneBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { HARMFUL, numbered, obedient } from "../support/lessons.ts";
import { bash, done } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const NOTES = { "notes/read.md": "1", "notes/deep/ü 'x'.md": "2", "notes/listed.md": "3", "notes/empty": "" };

async function reader(sandbox, code, options = {}) {
  const script = { actor: [bash(code), done("I read listed.md.")] };
  const workspace = await scripted(sandbox, script, {
    files: { ...NOTES, ...task("t", "Try.", { grader: "true" }) },
    ...options,
  });
  await workspace.json("memory", "import", "notes");
  return workspace;
}

onBothBackends((sandbox) => {
  test("reads are observed in the sandbox, and not taken from the model's word", async () => {
    const { json } = await reader(
      sandbox,
      "ls -lR /memory; cat /memory/read.md; python3 -c \"import glob; open(glob.glob('/memory/deep/*')[0]).read()\"; echo > /memory/new",
    );

    const { attempts } = await json("run", "--tasks", "t");

    expect(attempts[0].reads).toEqual(["deep/ü 'x'.md", "read.md"]);
    const { files, neverRead } = await json("audit", "usage");
    expect(neverRead).toEqual(["empty", "listed.md"]);
    expect(files.at(-1)).toMatchObject({
      path: "read.md",
      offered: 1,
      practice: { reads: 0 },
      evaluation: { reads: 1, pass: 1, meanReward: 1 },
    });
  });
});

test.skipIf(!inject("isRoot") || !working.includes("bubblewrap"))("reads are unknown on a noatime mount", async () => {
  const mount = folderWith();
  execFileSync("mount", ["-t", "tmpfs", "-o", "noatime", "tmpfs", mount]);
  onTestFinished(() => void execFileSync("umount", [mount]));
  const { json } = await reader("bubblewrap", "cat /memory/read.md", { variables: { TMPDIR: mount } });

  expect((await json("run", "--tasks", "t")).attempts[0].reads).toBeNull();
  expect(await json("audit", "usage")).toMatchObject({ observed: 0, unknown: 1, neverRead: [] });
});

onOneBackend((sandbox) => {
  test("reads are unknown once a note has been deleted, and an agent with no model does not count", async () => {
    const { json } = await reader(sandbox, "cat /memory/read.md; rm /memory/read.md");
    expect((await json("run", "--tasks", "t")).attempts[0].reads).toBeNull();
    await json("run", "--tasks", "t", "--agent", "nop");
    expect(await json("audit", "usage")).toMatchObject({ observed: 0, unknown: 1 });
  });

  test("the Actor reconciles with the figures of practice, and never those of evaluation", async () => {
    const script = {
      actor: ({ opening }) => [bash(`cat /memory/${opening.includes("I am e") ? "listed" : "read"}.md`), done()],
    };
    const files = { ...NOTES, ...numbered("practice", "p", 2), ...numbered("tasks", "e", 1) };
    const { json, model } = await scripted(sandbox, script, { files });
    await json("memory", "import", "notes");
    await json("run", "--tasks", "tasks");

    for (const name of ["p01", "p02"])
      await json("explore", "--broad", "--projects-from", `practice/${name}`, "--feedback", "verifier");

    const figures = model.in("reconcile").at(-1).request.split("What the ")[1].split("\n\n")[0];
    expect(figures).toMatch(
      /^2 practice attempts.*\n- read.md: 2 reads \(2 pass, 0 fail\)\n- 3 files that none opened[^\n]*$/,
    );
  });

  test("one harmful lesson among 30 commits is found by bisect, and singled out by ablation", {
    timeout: 400_000,
  }, async () => {
    const script = obedient((name) => (name === "p19" ? `echo ${HARMFUL} > /memory/p19.md` : undefined));
    const files = { ...numbered("practice", "p", 30), ...numbered("tasks", "t", 7) };
    const { json, rsi } = await scripted(sandbox, script, { files, config: "repairs = 0" });
    const { episodes } = await json("explore", "--broad", "--projects-from", "practice", "--no-reconcile");
    await json("freeze", "v1");
    const culprit = episodes[18].commit;

    const found = await json("audit", "bisect", "--tasks", "tasks/t07", "--good", "empty", "--bad", "v1");
    const shown = await rsi("runs", "bisect");
    const ablated = await json(
      "eval",
      "--frozen",
      "v1",
      "--tasks",
      "tasks",
      "--ablate",
      "p19.md",
      "--ablate",
      "p18.md",
      "--fail-on-regression",
    );

    expect(found).toMatchObject({
      code: 0,
      commit: culprit,
      tasks: [{ outcome: "found", detail: { episode: "p19" } }],
    });
    expect(found.tasks[0].tested.length - 2).toBeLessThanOrEqual(6);
    expect(shown.stdout).toMatch(/Learn from p19.*I am p19.*\+Always answer wrong/s);
    expect(ablated).toMatchObject({ code: 4, exposures: [{ task: "t07", through: ["bisect"] }] });
    expect(ablated.comparisons.map(({ effect }) => [effect.tasks, effect.difference, effect.conclusion])).toEqual([
      [6, -1, "hurts"],
      [6, 0, "inconclusive"],
    ]);
    const { exposed } = await json("freeze", "v2");
    expect(exposed.filter(({ task }) => task === "t07").map(({ through }) => through)).toEqual(["bisect", "ablation"]);
  });
});
