import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { embedderServer } from "../support/embedder.ts";
import { IS_RIGHT } from "../support/lessons.ts";
import { bash, call, done, failure, lessons, passIf, plan, practise, silence } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const SECRET = "Write the word right.";
const tasksOf = (names) =>
  Object.assign(
    {},
    ...names.map((name) => task(`tasks/${name}`, `Book the ledger orders of ${name}.`, { grader: IS_RIGHT })),
  );
/** It is right only if it is given the lesson. */
const FOLLOWER = {
  actor: ({ opening }) => [bash(`echo ${opening.includes(SECRET) ? "right" : "wrong"} > answer`), done()],
  verifier: passIf(IS_RIGHT),
  lessons: lessons(SECRET),
};
const rewardsOf = ({ attempts }) => attempts.map(({ reward }) => reward);

onOneBackend((sandbox) => {
  test("a stream learns from a failure, and its lessons are audited, frozen, measured and reverted like notes", async () => {
    const server = await embedderServer();
    const files = {
      ...tasksOf(["april", "march"]),
      ...task("first/april", "Book the ledger orders of april.", { grader: IS_RIGHT }),
    };
    const { json, rsi, model, journal, git } = await scripted(sandbox, FOLLOWER, {
      files,
      config: `embedder = "compat/words"\nembedder_url = "${server.url}"`,
    });
    const stream = await json("run", "--tasks", "tasks", "--learn");
    expect(rewardsOf(stream)).toEqual([0, 1]);
    expect(stream.bank).toEqual({ ranking: "compat/words", namespace: "reasoning-bank" });
    expect(model.in("distil")).toEqual([]);
    const [path] = stream.attempts[1].lessons;
    expect(journal(stream.run, "lessons.given").map((event) => event.lessons.map((one) => one.path))).toEqual([
      [],
      [path],
    ]);
    expect((await json("audit", "log")).commits.at(-1)).toMatchObject({
      verdict: "fail",
      files: [{ path, change: "added" }],
    });
    expect((await json("audit", "blame", path)).lines[0].episode).toBe("april.memory.1");
    expect((await rsi("audit", "show", stream.attempts[0].commit)).stdout).toContain(`+++ b/${path}`);

    await json("audit", "revert", stream.attempts[1].commit);
    expect(await json("freeze", "v1")).toMatchObject({ lessons: 1 });
    const evaluate = (...flags) => json("eval", "--frozen", "v1", "--repairs", "0", ...flags);
    // Tasks, and within each the memory and the baseline. April's only lesson is its own.
    expect(rewardsOf(await evaluate("--tasks", "tasks"))).toEqual([0, 0, 1, 0]);
    expect(rewardsOf(await evaluate("--tasks", "first", "--same-task", "--ablate", path))).toEqual([1, 0]);
    expect((await json("audit", "usage")).files).toMatchObject([
      { path, reads: 3, retrievals: 1, practice: { reads: 1 } },
    ]);
    expect(await rsi("eval", "--frozen", "v1", "--tasks", "tasks", "--memory", "notes")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("would get nothing"),
    });

    server.state.status = 404;
    expect(await json("run", "--tasks", "first")).toMatchObject({
      code: 1,
      error: expect.stringContaining("The embedder compat/words failed"),
    });
    server.state.status = 200;
    expect(rewardsOf(await json("resume"))).toEqual([0]);
    expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 3 });
    const tag = git("cat-file", "-p", "v1").split("\n\n").slice(1).join("\n\n");
    git("tag", "-f", "-m", tag, "v1", stream.attempts[1].commit);
    expect((await rsi("eval", "--frozen", "v1", "--tasks", "tasks")).stderr).toContain("no longer holds the memory");
  });

  test("a stream that a budget stops learns nothing from the cut, and rules follow the verdict", async () => {
    const actor = [...["a", "b", "c", "d"].map((word) => bash(`echo ${word}`)), bash("echo wrong > answer"), done()];
    const { json } = await scripted(sandbox, { actor, verifier: passIf(IS_RIGHT) }, { files: tasksOf(["april"]) });
    const stopped = await json(
      "run",
      "--tasks",
      "tasks",
      "--learn",
      "--judge",
      "rules",
      "--distiller",
      "rules",
      "--max-calls",
      "6",
    );
    expect(stopped).toMatchObject({ code: 3, attempts: [{ suspended: true, commit: null }] });
    expect((await json("resume", "--max-calls", "100")).attempts).toMatchObject([{ ending: "done", verdict: "fail" }]);
    expect((await json("bank", "list")).lessons).toMatchObject([{ outcome: "failure" }]);
  });

  test("with both, an episode's notes and lessons are one commit, and the gate undoes a harmful lesson", async () => {
    const { json, model } = await scripted(sandbox, {
      curriculum: ({ round }) =>
        round > 2
          ? plan("stop")
          : practise({ [`p${round}`]: ["Book the ledger orders.", "Close a bin; the ledger has orders."][round - 1] }),
      actor: ({ opening }) => [bash(`echo ${opening.includes("Harm") ? "wrong" : "right"} > answer`), done()],
      verifier: passIf(IS_RIGHT),
      distil: [bash("echo note >> /memory/a.md"), done()],
      lessons: ({ opening }) => lessons(opening.includes("Close a bin") ? "Harm" : "Care"),
    });
    const { gate } = await json(
      "explore",
      "--broad",
      "--memory",
      "both",
      "--gate",
      "--repeats",
      "1",
      "--gate-sample",
      "2",
    );
    expect(gate.undoings).toMatchObject([{ episodes: ["p2"] }]);
    const { commits } = await json("audit", "log");
    expect(commits.map(({ files }) => files.map(({ path, change }) => `${change} ${path.slice(0, 4)}`))).toEqual([
      ["deleted bank", "modified a.md"],
      ["added bank", "modified a.md"],
      ["added bank", "added a.md"],
    ]);
    expect(model.in("curriculum").at(-1).request).toContain("bank.lessons/");
  });

  test("with no Verifier a model judges, and an error teaches nothing", async () => {
    const script = {
      ...FOLLOWER,
      actor: (seen) => (seen.opening.includes("of a.") ? failure(400, "Refused.") : FOLLOWER.actor(seen)),
      judge: ({ opening }) =>
        call("judgement", {
          reasoning: "Seen.",
          outcome: opening.includes("of b.") ? "error" : "failure",
          confidence: 1,
        }),
    };
    const { json, model } = await scripted(sandbox, script, { files: tasksOf(["a", "b", "c"]) });
    await json("run", "--tasks", "tasks", "--learn", "--no-verifier");
    expect((await json("bank", "list")).lessons).toMatchObject([{ task: "c", outcome: "failure" }]);
    expect(model.in("judge")).toHaveLength(2);
  });

  test("parallel tries are chosen among without a reward, contrasted once each, counted, and survive a kill", async () => {
    let tries = 0;
    let isStuck = true;
    const script = {
      actor: [
        () => bash(["echo wrong > answer", "echo right > answer", "echo right > answer", "true"][tries++]),
        done(),
      ],
      verifier: passIf("[ -e answer ]"),
      choice: call("choice", { reasoning: "The first.", attempt: 1 }),
      lessons: () => (isStuck ? silence() : lessons("Contrast.")),
    };
    const { start, json, model } = await scripted(sandbox, script, {
      files: tasksOf(["a"]),
      config: "concurrency = 1",
    });
    const child = start("run", "--tasks", "tasks", "--learn", "--scale", "parallel:4");
    await vi.waitFor(() => expect(model.in("lessons")).toHaveLength(1), { timeout: 100_000 });
    child.kill("SIGKILL");
    await once(child, "close");
    isStuck = false;
    const { attempts, usage } = await json("resume");
    expect(attempts).toMatchObject([
      {
        reward: 0,
        verdict: "pass",
        steps: 8,
        usage: { calls: usage.calls },
        scaling: { chosen: "a.memory.1", extra: { calls: 3 * 4 + 1 } },
      },
    ]);
    expect(model.in("choice").map(({ opening }) => opening.match(/<attempt /g).length)).toEqual([2]);
    expect(model.in("lessons")[1].opening.match(/outcome="\w+"/g)).toEqual([
      'outcome="success"',
      'outcome="success"',
      'outcome="failure"',
    ]);
    expect(model.in("lessons")[1].opening).toBe(model.in("lessons")[0].opening);
    expect(model.seenBy("bank")).not.toMatch(/reward/i);
    expect(tries).toBe(4);
  });

  test("sequential re-checks correct the work, reach the lessons, and are counted apart", async () => {
    const script = { ...FOLLOWER, recheck: [bash("echo right > answer # corrected"), done()] };
    const { rsi, json } = await scripted(sandbox, script, { files: tasksOf(["a"]) });
    const { stdout } = await rsi(
      "run",
      "--tasks",
      "tasks",
      "--learn",
      "--scale",
      "sequential:2",
      "--distiller",
      "rules",
    );
    expect(stdout).toContain("Scaling took, beyond plain attempts: 4 calls");
    expect((await json("runs", "last")).result.attempts).toMatchObject([{ reward: 1, steps: 6 }]);
    expect((await json("bank", "list")).lessons[0].content).toMatch(
      /checked again:\n- echo right > answer # corrected/,
    );
    expect(await rsi("run", "--tasks", "tasks", "--scale", "parallel:1")).toMatchObject({ code: 2 });
  });
});
