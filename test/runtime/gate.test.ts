import { expect, test, vi } from "vitest";
import { seededRandom } from "../../bench/simulation.ts";
import { onOneBackend } from "../support/backends.ts";
import { HARMFUL, nameIn, numbered, obedient } from "../support/lessons.ts";
import { bash, done, passIf, plan, practise, silence } from "../support/model.ts";
import { resultOf, scripted, task } from "../support/rsi.ts";

const FIXED = ["explore", "--broad", "--projects-from", "practice", "--no-reconcile", "--gate"];
const QUICK = ["--gate-sample", "1", "--repeats", "2"];
const harmAt =
  (...names) =>
  (name) =>
    names.includes(name) ? `echo ${HARMFUL} > /memory/${name}.md` : undefined;
const LONG = { timeout: 400_000 };

onOneBackend((sandbox) => {
  test("one harmful lesson among 30 is undone alone, by a commit that carries the evidence", LONG, async () => {
    const { json, git } = await scripted(sandbox, obedient(harmAt("p19")), { files: numbered("practice", "p", 30) });

    const { episodes, gate, usage } = await json(...FIXED, "--concurrency", "10", "--gate-sample", "2");

    expect(episodes.map(({ verdict }) => verdict)).toEqual(Array(30).fill("pass"));
    expect(episodes.filter(({ undone }) => undone).map(({ id }) => id)).toEqual(["p19"]);
    expect(git("ls-tree", "--name-only", "main:notes").split("\n")).toEqual(
      episodes.flatMap(({ id }) => (id === "p19" ? [] : `${id}.md`)),
    );
    expect(await json("audit", "show", gate.undoings[0].commit)).toMatchObject({
      reverts: [episodes[18].commit],
      summary: expect.stringMatching(/passed 3 of 3 times on the memory \w+, and 0 of 3 times.*The grader gave 0/),
      finding: { verdict: "fail", evidence: [{ number: 1 }] },
    });
    expect(gate.usage.calls).toBe(5 * gate.attempts);
    expect(usage.calls).toBe(gate.usage.calls + episodes.reduce((sum, { usage }) => sum + usage.calls, 0));
    expect(await json("audit", "verify")).toMatchObject({ code: 0, attested: 31 });
  });

  test("with 10% random failures and harmless lessons, it undoes at most 5% of the waves [long]", LONG, async () => {
    const random = seededRandom(5);
    const script = obedient(undefined, () => random() < 0.1);
    const { json } = await scripted(sandbox, script, { files: numbered("practice", "p", 20) });

    const { gate } = await json(...FIXED, "--concurrency", "1", "--gate-sample", "1");

    const outcomes = gate.checks.map(({ outcome }) => outcome);
    expect([gate.rounds, outcomes.includes("unconfirmed")]).toEqual([20, true]);
    expect(outcomes.filter((outcome) => outcome === "undone").length).toBeLessThanOrEqual(1);
  });

  test(
    "a lesson that two episodes learned takes memory back to before the first, also across a kill",
    LONG,
    async () => {
      const script = obedient(harmAt("p02", "p03"));
      let hasHung = false;
      // The first attempt on a memory that lacks the undone note hangs, so that the kill falls between the two commits.
      function actor({ opening }) {
        if (hasHung || !opening.includes("p03.md") || opening.includes("p02.md")) return script.actor;
        hasHung = true;
        return silence();
      }
      const { start, json, git } = await scripted(
        sandbox,
        { ...script, actor },
        { files: numbered("practice", "p", 3) },
      );
      const child = start(...FIXED, ...QUICK);
      await vi.waitFor(() => expect(hasHung).toBe(true), { timeout: 100_000 });
      child.kill("SIGKILL");
      await resultOf(child).catch(() => {});

      const { episodes } = await json("resume");

      expect(
        git("log", "-3", "--format=%s", "main")
          .split("\n")
          .map((subject) => subject.split(" ")[0]),
      ).toEqual(["Go", "Undo", "Learn"]);
      expect(git("ls-tree", "--name-only", "main:notes")).toBe("p01.md");
      expect(episodes.map(({ undone }) => Boolean(undone))).toEqual([false, true, true]);
      expect(await json("audit", "verify")).toMatchObject({ code: 0, attested: 5 });
    },
  );

  test("two lessons that each harm another project are both undone, and the rest is kept", LONG, async () => {
    const script = obedient();
    const actor = ({ opening }) => [
      bash(`[ ${nameIn(opening)} != p02 -a -e /memory/${nameIn(opening)}.md ] || echo right > answer`),
      done(),
    ];
    const { json, git } = await scripted(sandbox, { ...script, actor }, { files: numbered("practice", "p", 3) });

    const { gate } = await json(...FIXED, "--repeats", "1");

    expect([gate.undoings.map(({ episodes }) => episodes), git("ls-tree", "--name-only", "main:notes")]).toEqual([
      [["p01", "p03"]],
      "p02.md",
    ]);
  });

  test("one lucky pass does not make a harmful lesson permanent", LONG, async () => {
    const script = obedient(harmAt("p01"));
    let attempts = 0;
    function actor({ step }) {
      if (step === 0) attempts++;
      return attempts === 2 ? [bash("echo right > answer"), done()] : script.actor;
    }
    const { json } = await scripted(sandbox, { ...script, actor }, { files: numbered("practice", "p", 2) });

    const { gate } = await json(...FIXED, "--repeats", "1", "--concurrency", "1");

    expect(gate).toMatchObject({
      checks: [{ outcome: "passed" }, { outcome: "undone" }],
      undoings: [{ episodes: ["p01"] }],
    });
  });

  test("a round that a person's commit has overtaken is given up, and the run finishes", async () => {
    const files = { ...numbered("practice", "p", 1), "notes/mine.md": "Mine." };
    const { json, journal } = await scripted(sandbox, obedient(harmAt("p01")), { files });
    expect(await json(...FIXED, "--max-calls", "20")).toMatchObject({ code: 3, gate: { isOpen: true } });
    await json("memory", "import", "notes");

    const { code, run } = await json("resume", "--max-calls", "100");

    expect([code, journal(run, "run.warned")]).toMatchObject([0, [{ message: expect.stringContaining("given up") }]]);
  });

  test("it checks projects of earlier runs after a cycle, and the Curriculum is told", LONG, async () => {
    const script = obedient(harmAt("drill"));
    const curriculum = ({ round, opening }) =>
      round > 1
        ? plan("stop")
        : practise(opening.includes("I am target") ? { drill: "I am drill." } : { old: "I am old." });
    // Only the project of the earlier run ever passes.
    const verifier = ({ opening }) => (nameIn(opening) === "old" ? script.verifier : passIf("false"));
    const { json, model, git } = await scripted(
      sandbox,
      { ...script, curriculum, verifier },
      { files: task("target", "I am target.") },
    );
    await json("explore", "--broad");

    const { gate } = await json("explore", "--deep", "--tasks", "target", "--gate", ...QUICK);

    expect(gate.checks).toMatchObject([
      { round: 1, project: "old", outcome: "passed" },
      { round: 2, project: "old", outcome: "undone" },
      { round: 3, project: "old", outcome: "passed" },
    ]);
    expect(model.in("curriculum").at(-1).request).toMatch(/undid what was learned from drill.*old passed 2 of 2/s);
    expect(git("ls-tree", "--name-only", "main:notes")).toBe("old.md\ntarget.md");
  });

  test("an attempt that a budget cuts short is no evidence of a drop", async () => {
    const { json } = await scripted(sandbox, obedient(), { files: numbered("practice", "p", 3) });

    const stopped = await json(...FIXED, "--max-calls", "33");
    const resumed = await json("resume", "--max-calls", "100");

    expect(stopped).toMatchObject({ code: 3, gate: { isOpen: true, checks: [] } });
    expect(resumed.gate.checks.map(({ outcome }) => outcome)).toEqual(["passed", "passed", "passed"]);
  });
});
