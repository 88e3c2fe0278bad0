import { expect, test } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { bash, call, done, failure } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const INSTRUCTION = "Count to 300,  exactly — `one` line a step.";

/** Goes by what the conversation shows alone, so it loses count if a work log does not carry it over. */
function counter() {
  const reached = ({ messages }) =>
    Math.max(
      0,
      ...messages.flatMap(({ text }) => [...text.matchAll(/reached (\d+)/g)].map((match) => Number(match[1]))),
    );
  const next = (seen) => reached(seen) + 1;
  return {
    actor: (seen) =>
      reached(seen) === 300 ? done() : bash(`echo ${next(seen)} >> count; seq 200; echo reached $((${next(seen)}))`),
    workLog: (seen) => ({ text: `I have reached ${reached(seen)}.` }),
  };
}
const COUNTING = task("t", INSTRUCTION, { grader: "seq 300 | cmp - count" });

onOneBackend((sandbox) => {
  test("a 300-step episode finishes under a 16k-token window, and its recording replays", async () => {
    const { json, model, journal } = await scripted(sandbox, counter(), { files: COUNTING, windowTokens: 16_000 });
    const flags = ["--tasks", "t", "--max-steps", "400"];

    const { attempts, run } = await json("run", ...flags, "--context-tokens", "16000");

    expect(attempts).toMatchObject([{ ending: "done", reward: 1 }]);
    expect(
      Math.max(...model.requests.map(({ tokens, raw }) => tokens + JSON.parse(raw).max_tokens)),
    ).toBeLessThanOrEqual(16_000);
    expect(model.in("workLog").length).toBeGreaterThan(5);
    expect(model.in("actor").every(({ opening }) => opening.includes(INSTRUCTION))).toBe(true);
    expect(journal(run, "tool.answered").filter(({ role }) => role === "actor")).toHaveLength(301);

    await json("runs", run, "--export", "recording", "--out", "r.json");
    expect(await json("run", ...flags, "--model", "replay/r.json")).toMatchObject({
      attempts: [{ reward: 1 }],
      replay: { differences: [] },
    });
  });

  test("a window that only the provider's error reveals is met with a work log too", async () => {
    const { json, model, journal } = await scripted(sandbox, counter(), {
      files: COUNTING,
      windowTokens: 16_000,
      provider: "anthropic",
    });

    const { attempts, run } = await json("run", "--tasks", "t", "--max-steps", "400");

    expect(attempts).toMatchObject([{ ending: "done", reward: 1 }]);
    expect(journal(run, "model.failed").map(({ fault }) => fault)).toEqual(["overflow"]);
    expect(model.in("workLog")[0].opening).toContain("You called run");
  });

  test("a task too large for the window is an error, and no loop", async () => {
    const { json, model } = await scripted(sandbox, {}, { files: task("t", "Try."), windowTokens: 100 });
    expect((await json("run", "--tasks", "t")).attempts[0].error).toContain("context length");
    // One for the attempt, and one for its retry.
    expect(model.requests).toHaveLength(2);
  });

  test.for([
    ["replies with no tool call", { text: "Thinking." }, "called no tool"],
    ["malformed calls", call("run", '{"language": "bash", "co'), "not valid JSON"],
    ["malformed calls", call("run", { language: "perl", code: "1" }), "must be one of: bash, python"],
    ["malformed calls", call("shell", {}), "Yours are: run, look, done"],
    ["replies that were cut off", { ...bash("touch ran"), stop: "cut-off" }, "none of it ran"],
    ["the same call repeated with the same result", bash("seq 99999"), "Try something different"],
  ])("%s get a nudge, one fresh start with the work log, and then an end", async ([reason, reply, nudge]) => {
    const { json, model, journal } = await scripted(
      sandbox,
      { actor: reply },
      { files: task("t", "Try.", { grader: "! test -e ran" }) },
    );

    const { run, attempts } = await json("run", "--tasks", "t");

    expect(attempts).toMatchObject([{ ending: "stall", reward: 1 }]);
    expect(journal(run, "attempt.ended")[0].summary).toContain(reason);
    expect(model.in("workLog")).toHaveLength(1);
    expect(model.in("workLog")[0].raw).toContain(nudge);
    expect(model.in("actor").at(-1).opening).toContain("My log.");
  });

  test("long output arrives as head and tail, the whole can be read, and odd bytes break nothing", async () => {
    const actor = [
      bash("printf 'start\\xff\\0\\xe2\\x82'; seq 100000; echo end"),
      ({ result }) => bash(`grep -ac . ${/is in (\S+)/.exec(result)[1]}`),
      done(),
    ];
    const { json, model } = await scripted(sandbox, { actor }, { files: task("t", "Try.") });

    await json("run", "--tasks", "t");

    const [, long, read] = model.in("actor").map(({ result }) => result);
    expect(long).toMatch(
      /^Exit code 0.\nstart�␀�1\n2\n[\d\n]+\[\.\.\. 572,908 bytes left out; .*\]\n[\d\n]+100000\nend\n$/,
    );
    expect(read).toBe("Exit code 0.\n100001\n");
  });

  test.for([
    ["a failed program", bash("exit 3"), 2],
    ["a malformed call", call("shell", {}), 2],
    ["a sound program", bash("true"), 1],
  ])("done in one reply with %s", async ([, first, steps]) => {
    const actor = [{ calls: [first, bash("true"), done()].flatMap(({ calls }) => calls) }, done()];
    const { json } = await scripted(sandbox, { actor }, { files: task("t", "Try.") });

    expect((await json("run", "--tasks", "t")).attempts).toMatchObject([{ ending: "done", steps }]);
  });

  test("a refused history is not sent again: the Actor goes on from its own actions", async () => {
    const script = {
      actor: ({ opening }) =>
        opening.includes("# Where you are")
          ? done()
          : [bash("echo own-$((6*7))"), failure(400, "thinking block is bound to a different conversation")],
    };
    const { json, model } = await scripted(sandbox, script, { files: task("t", "Try."), provider: "anthropic" });

    expect((await json("run", "--tasks", "t")).attempts).toMatchObject([{ ending: "done" }]);
    expect(model.in("actor").at(-1).opening).toContain("own-42");
    expect(model.in("actor").at(-1).raw).not.toContain("signed-");
  });

  test("a replaced prompt is used, and the run records it", async () => {
    const files = { ...task("t", "Try {{steps}}."), "mine/actor.md": "\ufeffBe brief.\r\n" };
    const { json, model, journal } = await scripted(sandbox, {}, { files, config: 'prompts = "mine"' });

    const { run } = await json("run", "--tasks", "t");

    expect(model.in("actor")[0]).toMatchObject({
      system: "Be brief.",
      opening: expect.stringContaining("Try {{steps}}."),
    });
    expect(journal(run, "run.started")[0].prompts).toMatchObject({
      actor: "Be brief.\n",
      verifier: expect.stringContaining("You are the Verifier"),
    });
  });
});

onBothBackends((sandbox) => {
  test("checks run in a protected view, and a failing one goes back to the Actor", async () => {
    const checks = [
      { description: "Two is there", code: "cat two" },
      { description: "Harmful", code: "rm one && test ! -e /memory" },
    ];
    const actor = [bash("touch one"), done("Early.", checks), bash("touch two"), done("Now.", checks)];
    const { json, model } = await scripted(
      sandbox,
      { actor },
      { files: task("t", "Try.", { grader: "test -e one -a -e two" }) },
    );

    expect((await json("run", "--tasks", "t")).attempts).toMatchObject([{ reward: 1, steps: 4 }]);
    expect(model.in("actor")[2].result).toMatch(
      /1 of 2 checks failed.\n\nFailed: Two is there\nExit code 1.\ncat: two: No such/,
    );
  });
});
