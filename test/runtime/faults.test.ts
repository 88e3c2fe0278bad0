import { execSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { loadTasks, runTasks, Workspace } from "../../runtime/index.ts";
import { onOneBackend, openBackend } from "../support/backends.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, failure, passIf, plan, practise } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const tasksNamed = (...names) =>
  Object.assign({}, ...names.map((name) => task(`tasks/${name}`, `I am ${name}.`, { grader: "test -e answer" })));
const SOLVE = [bash("touch answer"), done()];
const RUN = ["run", "--tasks", "tasks", "--concurrency", "1", "--no-verifier"];
const NOW = { "retry-after": "0" };
const rewardsOf = ({ attempts }) => attempts.map(({ reward }) => reward);

onOneBackend((sandbox) => {
  test.for([500, 504, 429])("an outage that answers %i stops the run, and a resume finishes it", async (status) => {
    let isDown = true;
    const actor = ({ opening }) => (isDown && !opening.includes("I am a.") ? failure(status, "An error.", NOW) : SOLVE);
    const { json } = await scripted(sandbox, { actor }, { files: tasksNamed("a", "b", "c") });

    expect(await json(...RUN)).toMatchObject({
      code: 1,
      status: "error",
      canResume: true,
      attempts: [{ reward: 1 }, { suspended: true }],
    });
    isDown = false;

    expect(rewardsOf(await json("resume"))).toEqual([1, 1, 1]);
  });

  test("a resume of a run that had ended attempts what the infrastructure spoiled, and nothing else", async () => {
    let isBroken = true;
    const actor = ({ opening }) =>
      opening.includes("I am a.")
        ? done()
        : isBroken
          ? [bash("true"), failure(400, "Invalid: 'SELECT * FROM billing'")]
          : SOLVE;
    const { json, rsi, model } = await scripted(sandbox, { actor }, { files: tasksNamed("a", "b") });

    const { code, stdout, stderr } = await rsi(...RUN, "--json");
    expect([code, JSON.parse(stdout).status, rewardsOf(JSON.parse(stdout))]).toEqual([0, "finished", [0, null]]);
    expect(stderr).toMatch(/spoiled 1 episode. `rsi resume \S+` tries again/);
    isBroken = false;
    const before = model.requests.length;

    const resumed = await json("resume");
    expect([rewardsOf(resumed), resumed.spoiled, model.requests.length - before]).toEqual([[0, 1], [], 2]);
    expect(resumed.attempts[1].usage.calls).toBe(2);
    expect((await rsi("resume")).stderr).toContain("has finished already");
  });

  test("a stop during verification costs an attempt with a service no repair, and a finished run gets its lost report", async () => {
    let isDown = true;
    const script = {
      actor: [
        bash(
          "python3 -m http.server 8123 >/dev/null 2>&1 & until python3 -c 'import socket; socket.create_connection((\"localhost\", 8123))'; do :; done",
        ),
        done(),
      ],
      verifier: () => (isDown ? failure(401, "Bad key.") : passIf("test -e answer")),
      repair: SOLVE,
    };
    const { json, folder } = await scripted(sandbox, script, {
      files: { ...tasksNamed("a"), "notes/a.md": "A note." },
    });
    await json("memory", "import", "notes");
    await json("freeze", "v1");
    const { run, attempts } = await json(
      "eval",
      "--frozen",
      "v1",
      "--tasks",
      "tasks",
      "--no-baseline",
      "--repairs",
      "1",
    );
    expect(attempts).toMatchObject([{ reward: 0, suspended: true }]);
    isDown = false;

    expect((await json("resume")).attempts).toMatchObject([{ reward: 1, verdict: "pass" }]);

    const report = join(folder, ".rsi/runs", run, "report.md");
    rmSync(report);
    await json("resume");
    expect(readFileSync(report, "utf8")).toContain("Evaluation of v1");
  });

  test("a resume learns from a project that was spoiled, and the gate checks that", async () => {
    let isBroken = true;
    const script = {
      curriculum: ({ round }) =>
        round === 1 ? practise({ sound: "I am sound.", spoiled: "I am spoiled." }) : plan("stop"),
      distil: ({ opening }) =>
        isBroken && opening.includes("I am spoiled.")
          ? failure(400, "Unusable.")
          : [bash("echo note >> /memory/a.md"), done()],
    };
    const { json, git } = await scripted(sandbox, script);
    expect(await json("explore", "--broad", "--gate")).toMatchObject({
      code: 0,
      spoiled: ["spoiled"],
      gate: { rounds: 1 },
    });
    isBroken = false;

    const { episodes, gate, spoiled } = await json("resume");

    expect([episodes.at(-1), gate.rounds, spoiled]).toMatchObject([
      { id: "spoiled.retry", commit: git("rev-parse", "main") },
      2,
      [],
    ]);
    expect(git("show", "main:notes/a.md")).toBe("note\nnote");
  });

  test("a tool call that the server refuses to pass on is the model's mistake, and it goes on", async () => {
    const refusal = { status: 400, body: JSON.stringify({ error: { code: "tool_use_failed", message: "No call." } }) };
    const replies = [refusal, ...SOLVE];
    const { json } = await scripted(sandbox, { actor: () => replies.shift() }, { files: tasksNamed("a") });
    expect((await json(...RUN)).attempts).toMatchObject([{ id: "a.memory.1", reward: 1 }]);
  });

  test("a secret that is also an id, a status or a part of a path spoils neither the report nor a resume", async () => {
    const { json, env, folder, model } = await scripted(
      sandbox,
      { actor: [bash("touch answer; echo finished"), done()] },
      { files: tasksNamed("alpha-task", "beta") },
    );
    const secrets = { A: "alpha-task", B: "finished", C: basename(folder), D: sandbox };
    Object.assign(env, secrets);

    await json(...RUN, "--max-calls", "3", ...Object.keys(secrets).flatMap((name) => ["--pass-env", name]));
    const result = await json("resume", "--max-calls", "100");

    expect([result.status, result.attempts.map(({ task }) => task), rewardsOf(result)]).toEqual([
      "finished",
      ["alpha-task", "beta"],
      [1, 1],
    ]);
    expect(model.requests.at(-1).result).toContain("[masked]");
  });

  test("one failed read of git costs one try, and no arm", async () => {
    const { json, env, folder } = await scripted(
      sandbox,
      { actor: SOLVE },
      { files: { ...tasksNamed("a", "b"), "notes/a.md": "A note." } },
    );
    await json("memory", "import", "notes");
    await json("freeze", "v1");
    const failOnce = `case "$*" in *ls-tree*notes/*) grep -qs episode.started ${folder}/.rsi/runs/*/journal.jsonl && mkdir ${folder}/once 2>/dev/null && echo fatal >&2 && exit 128;; esac`;
    write(folder, { "bin/git": `#!/bin/sh\n${failOnce}\nexec ${execSync("command -v git").toString().trim()} "$@"\n` });
    chmodSync(join(folder, "bin/git"), 0o755);
    env.PATH = `${folder}/bin:${env.PATH}`;

    const { arms } = await json("eval", "--frozen", "v1", ...RUN.slice(1));

    expect(arms.memory).toMatchObject({ mean: 1, errors: 0, retries: 1 });
  });

  test("a generated task that was cut off in its copy is copied again", async () => {
    const curriculum = ({ round }) => practise({ [`p${round}`]: `Task number ${round}.` });
    const { json, folder } = await scripted(sandbox, { curriculum }, { files: { "env/data.db": "whole" } });
    await json("tasks", "generate", "--count", "2", "--out", "out", "--environment", "env", "--max-calls", "3");
    renameSync(join(folder, "out/p1"), join(folder, "out/.p1.partial"));
    truncateSync(join(folder, "out/.p1.partial/environment/data.db"), 2);

    expect(await json("resume", "--max-calls", "100")).toMatchObject({ code: 0 });

    expect([
      readdirSync(join(folder, "out")),
      readFileSync(join(folder, "out/p1/environment/data.db"), "utf8"),
    ]).toEqual([["p1", "p2"], "whole"]);
  });

  test("a .env with blank lines and indented comments loses no key", async () => {
    const files = {
      ...tasksNamed("a"),
      ".env": "A=1\n   \nONE=made-up-123456789\n  # staging\nTWO=made-up-987654321\n",
    };
    const { json } = await scripted(sandbox, {}, { files });
    expect(await json(...RUN, "--agent", "nop", "--secret", "ONE", "--secret", "TWO")).toMatchObject({ code: 0 });
  });

  async function libraryOptions(complete) {
    const folder = folderWith(tasksNamed("a", "b"));
    return {
      workspace: new Workspace(folder, { searchPath: process.env.PATH }),
      backend: await openBackend(sandbox),
      tasks: await loadTasks(join(folder, "tasks")),
      models: { actor: { name: "own/model", complete } },
      verifier: false,
    };
  }
  const replyWith = (name, args) => ({
    text: "",
    calls: [{ id: "1", name, arguments: JSON.stringify(args) }],
    stop: "complete",
    usage: null,
  });

  test("a model of the user's own that throws costs one try, and gives its room in the budget back", async () => {
    let calls = 0;
    const options = await libraryOptions(async () => {
      if (++calls === 1) throw new TypeError("fetch failed");
      return replyWith("run", { language: "bash", code: `echo ${calls}` });
    });
    const { status, attempts } = await runTasks({ ...options, settings: { maxCalls: 4, concurrency: 1 } });
    expect([status, calls, attempts[0].retriedAfter]).toEqual(["budget", 4, "own/model: fetch failed"]);
  });

  test("a bug stops the run with its own stack, is no episode's error, and leaves the run to be resumed", async () => {
    const options = await libraryOptions(async () => replyWith("done", { summary: "Done." }));
    const bug = new TypeError("Cannot read properties of undefined");
    const { backend, workspace } = options;
    const broken = Object.assign(
      Object.fromEntries(["prepare", "adopt", "check", "sweep"].map((name) => [name, backend[name].bind(backend)])),
      {
        name: backend.name,
        capabilities: backend.capabilities,
        start: () => Promise.reject(bug),
      },
    );

    await expect(runTasks({ ...options, backend: broken })).rejects.toBe(bug);

    const [resume] = workspace.runs();
    expect((await runTasks({ ...options, resume })).attempts).toMatchObject([
      { id: "a.memory.1", reward: 0 },
      { id: "b.memory.1", reward: 0 },
    ]);
  });
});
