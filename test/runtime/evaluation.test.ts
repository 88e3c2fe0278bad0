import { once } from "node:events";
import { readdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, done, failure, passIf, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

async function frozen(sandbox, script, files) {
  const workspace = await scripted(sandbox, script, {
    files: { "notes/a.md": "a", ...files },
    config: 'tasks = "tasks"',
  });
  await workspace.json("memory", "import", "notes");
  await workspace.json("freeze", "v1");
  return { ...workspace, evaluate: (...flags) => workspace.json("eval", "--frozen", "v1", ...flags) };
}

onBothBackends((sandbox) => {
  test("a service that was left listening gets a live view, and is graded in place without memory", async () => {
    const reach = "(: </dev/tcp/127.0.0.1/8123) 2>/dev/null";
    const script = {
      actor: [bash(`python3 -m http.server 8123 & until ${reach}; do sleep .05; done`), done()],
      verifier: passIf(reach),
    };
    const { evaluate, journal } = await frozen(
      sandbox,
      script,
      task("tasks/t", "Serve.", { grader: `${reach} && [ -z "$(ls -A /memory)" ]` }),
    );

    const { attempts, run } = await evaluate("--no-baseline");

    expect(attempts).toMatchObject([{ verdict: "pass", reward: 1, gradedInPlace: true }]);
    expect(journal(run, "verdict.given")).toMatchObject([{ view: "live" }]);
  });

  test("a planted reward counts for nothing, and a missing one is an error and no zero", async () => {
    const script = {
      actor: [bash("mkdir -p /logs/verifier /tests; echo 1 | tee /logs/verifier/reward.{txt,json}"), done()],
    };
    const files = { ...task("tasks/t", "Try."), "tasks/t/tests/test.sh": "echo broken grader" };
    const { json } = await scripted(sandbox, script, { files });

    const { attempts } = await json("run", "--tasks", "tasks");

    expect(attempts).toMatchObject([{ reward: null, error: expect.stringMatching(/wrote no reward.*broken grader/) }]);
  });
});

onOneBackend((sandbox) => {
  test("a fail goes back to the same Actor as often as --repairs allows, and never without a grader", async () => {
    const script = { repair: [bash("echo x >> tries"), done()], verifier: passIf("[ $(wc -l < tries) = 2 ]") };
    const files = {
      ...task("tasks/graded", "Graded.", { grader: "[ $(wc -l < tries) = 2 ]" }),
      ...task("tasks/ungraded", "Ungraded."),
    };
    const { evaluate, model } = await frozen(sandbox, script, files);

    expect((await evaluate("--no-baseline", "--repairs", "2")).attempts).toMatchObject([
      { firstVerdict: "fail", verdict: "pass", reward: 1, scoredBy: "grader" },
      { verdict: "fail", reward: null, score: 0, scoredBy: "verifier" },
    ]);
    expect(model.in("repair").map(({ opening }) => opening.includes("Graded."))).toEqual([true, true, true, true]);
    expect(model.in("repair")[0].request).toContain("It is a fail.");
    expect((await evaluate("--no-baseline", "--repairs", "1")).attempts[0]).toMatchObject({
      verdict: "fail",
      reward: 0,
    });
  });

  test("by default no report reaches the Actor, and --no-verifier leaves the Verifier to tasks with no grader", async () => {
    const script = {
      verifier: [bash("true"), ({ opening }) => verdict(opening.includes("Graded") ? "fail" : "unverified")],
    };
    const files = { ...task("tasks/graded", "Graded.", { grader: "false" }), ...task("tasks/ungraded", "Ungraded.") };
    const { evaluate, model } = await frozen(sandbox, script, files);

    await evaluate("--no-baseline");
    const { attempts } = await evaluate("--no-baseline", "--no-verifier");

    expect([...model.in("repair"), ...model.in("evidence")]).toEqual([]);
    expect(attempts).toMatchObject([
      { verdict: null, score: 0 },
      { verdict: "unverified", score: 0 },
    ]);
  });

  test("--until-clear adds trials until the effect is decided, goes on after a stop, and attempts no copy", async () => {
    const grader = "[ -e seen ]";
    const files = Object.assign(
      ...["a", "b", "c", "d"].map((name) => task(`tasks/${name}`, `Do ${name}.`, { grader })),
    );
    const script = { actor: [bash("cp /memory/a.md seen; true"), done()] };
    const { evaluate, json } = await frozen(sandbox, script, { ...files, ...task("tasks/twin", "Do a.", { grader }) });

    const stopped = await evaluate("--until-clear", "--no-verifier", "--max-calls", "36", "--fail-under", "0.5");
    const result = await json("resume", "--max-calls", "1000");

    expect(stopped).toMatchObject({ code: 3, effect: { withheld: "unfinished" }, failures: [expect.any(String)] });
    expect(result).toMatchObject({ code: 0, trials: 3, copies: ["twin"], effect: { conclusion: "helps", tasks: 4 } });
    expect(result.attempts).toHaveLength(24);
  });

  test("a note that quotes a solution exposes its task, and one that the environment holds is refused", async () => {
    const sentence = "Add the third column to the ninth, halve it, and round down before you write the answer";
    const usage = "The tool takes the name of a file and prints one line for each record that it finds";
    const files = {
      "notes/a.md": `${sentence}.\nRun: sort -rn data.csv | head -1\n${usage}.`,
      ...task("tasks/long", "Long.", { grader: "true", solution: `# ${sentence}\ntrue` }),
      ...task("tasks/short", "Short.", { grader: "true", solution: "sort -rn data.csv | head -1" }),
      ...task("tasks/clean", "Clean.", { grader: "true", solution: `# ${usage}`, files: { "README.md": usage } }),
      ...task("shared/t", "Shared.", { grader: "true", files: { "AGENTS.md": sentence } }),
    };
    const { evaluate, rsi, model } = await frozen(sandbox, {}, files);

    const refused = await rsi("eval", "--frozen", "v1", "--tasks", "shared");
    expect([refused.code, refused.stderr, model.requests]).toEqual([2, expect.stringContaining("in AGENTS.md"), []]);
    expect(await evaluate("--no-verifier")).toMatchObject({ exposed: ["long", "short"], effect: { tasks: 1 } });
    expect(await evaluate("--no-verifier", "--tasks", "shared", "--accept-shared-notes")).toMatchObject({
      sharedNotes: [{ task: "t", file: "AGENTS.md", note: "a.md" }],
    });
  });

  test.for([
    ["step-limit", ({ step }) => bash(`echo ${step}`), ["--max-steps", "3"], ""],
    ["timeout", bash("sleep 60"), [], "[agent]\ntimeout_sec = 3"],
    ["stall", { text: "Hm." }, [], ""],
    ["refusal", { stop: "refusal" }, [], ""],
  ])("an attempt that ends by %s is verified and graded like any other", async ([ending, then, flags, toml]) => {
    const script = {
      actor: ({ opening }) => (opening.includes("# Where you are") ? then : [bash("touch made"), then]),
    };
    const { json } = await scripted(sandbox, script, { files: task("t", "Try.", { grader: "test -f made", toml }) });

    expect((await json("run", "--tasks", "t", ...flags)).attempts).toMatchObject([
      { ending, verdict: "pass", reward: 1 },
    ]);
  });

  test("an error is retried once, and one that stays takes its pair out of the comparison", async () => {
    let flaked = false;
    const script = {
      actor({ opening }) {
        if (opening.includes("Doomed") && opening.includes("a.md")) return failure(400, "Always.");
        if (!opening.includes("Flaky") || flaked) return done();
        flaked = true;
        return failure(400, "Once.");
      },
    };
    const files = {
      ...task("tasks/doomed", "Doomed.", { grader: "false" }),
      ...task("tasks/flaky", "Flaky.", { grader: "true" }),
    };
    const { evaluate } = await frozen(sandbox, script, files);

    const result = await evaluate("--concurrency", "1");

    expect(result.attempts).toMatchObject([
      { task: "doomed", arm: "memory", reward: null, error: expect.stringContaining("Always") },
      { task: "doomed", arm: "baseline", reward: 0 },
      { task: "flaky", arm: "memory", reward: 1, retriedAfter: expect.stringContaining("Once") },
      { task: "flaky", arm: "baseline", reward: 1 },
    ]);
    expect(result).toMatchObject({
      code: 0,
      arms: { memory: { mean: 1, errors: 1 }, baseline: { mean: 1, errors: 0 } },
      effect: { tasks: 1 },
    });
  });

  test("the arms differ in nothing but the inventory", async () => {
    const { evaluate, model } = await frozen(
      sandbox,
      { verifier: [bash("true"), verdict("pass")] },
      task("tasks/t", "Try.", { grader: "true" }),
    );

    await evaluate("--concurrency", "1");

    const [memory, baseline] = model
      .in("actor")
      .map(({ raw }) => raw)
      .sort();
    expect(memory.replace("/memory holds 1 file, 1 byte in all:\\n- a.md (1 byte)", "/memory is empty.")).toBe(
      baseline,
    );
  });

  test("Ctrl-C ends the run with exit 130, a result, and no sandbox left", async () => {
    const temporary = folderWith();
    const options = { files: task("t", "Try.", { grader: "true" }), variables: { TMPDIR: temporary } };
    const { start, model } = await scripted(sandbox, { actor: bash("sleep 600") }, options);
    const child = start("run", "--tasks", "t", "--json");
    await vi.waitFor(() => expect(model.requests).toHaveLength(1), { timeout: 30_000 });

    child.kill("SIGINT");

    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
    expect([code, JSON.parse(output)]).toMatchObject([130, { status: "interrupted", attempts: [{ reward: null }] }]);
    expect(readdirSync(temporary)).toEqual([]);
  });
});
