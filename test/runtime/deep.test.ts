import { expect, test } from "vitest";
import { longOn, onBothBackends, onOneBackend } from "../support/backends.ts";
import { bash, done, failure, plan, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

// Each row: the target's verdicts in order, the Curriculum's decisions, flags, and the episodes that must follow.
// The machine's own test has the other branches.
const BRANCHES = [
  ["a pass ends it with --after-pass stop", ["pass"], [], ["--after-pass", "stop"], "t.1"],
  ["practice after a pass requires a fresh attempt", ["pass", "fail"], ["practice", "stop"], [], "t.1 p1 t.2"],
  ["unverified teaches nothing, and owes no attempt", ["unverified"], ["stop"], ["--evidence-rounds", "0"], "t.1"],
  [
    "the Curriculum's error does not cancel the fresh attempt",
    ["pass", "pass"],
    ["practice", "error"],
    [],
    "t.1 p1 t.2",
  ],
];

onBothBackends((sandbox) => {
  const named = BRANCHES.map(([name, ...rest], index) => [name + longOn(sandbox, index > 1), ...rest]);
  test.for(named)("%s", async ([, verdicts, decisions, flags, expected]) => {
    const left = [...verdicts];
    const script = {
      verifier: [
        bash("true"),
        ({ opening }) => {
          return verdict(opening.includes("The target.") ? left.shift() : "pass");
        },
      ],
      diagnose: [done("My bottleneck.")],
      curriculum({ round }) {
        const decision = decisions[round - 1];
        if (decision === "error") return failure(400, "Unusable.");
        return decision === "practice" ? practise({ [`p${round}`]: `Drill ${round}.` }) : plan(decision);
      },
    };
    const { json, model } = await scripted(sandbox, script, { files: task("t", "The target.") });

    const { episodes, code } = await json("explore", "--deep", "--tasks", "t", ...flags);

    const attempts = episodes.filter(({ task }) => task === "t");
    expect(episodes.map(({ id }) => id).join(" ")).toBe(expected);
    expect(attempts.map(({ verdict }) => verdict)).toEqual(verdicts);
    expect(attempts.map(({ commit }) => commit !== null)).toEqual(
      verdicts.map((one) => one === "pass" || one === "fail"),
    );
    expect(model.in("curriculum").at(-1)?.round ?? 0).toBe(decisions.length);
    expect(model.seenBy("curriculum").includes("My bottleneck.")).toBe(
      decisions.length > 0 && verdicts[0] !== "unverified",
    );
    expect(code).toBe(decisions.includes("error") ? 1 : 0);
  });
});

onOneBackend((sandbox) => {
  test("targets run in order and pass memory along, and the snapshot knows them by content", async () => {
    const script = { distil: [bash("cat name >> /memory/seen.md"), done()] };
    const files = {
      ...task("targets/a", "First.", { files: { name: "a" } }),
      ...task("targets/b", "Second.", { files: { name: "b" } }),
      ...task("tasks/b-renamed", "Second.", { files: { name: "b" } }),
      ...task("tasks/a", "Another under the same name.", { files: { name: "a" } }),
    };
    const { json, git } = await scripted(sandbox, script, { files, config: 'targets = "targets"\ntasks = "tasks"' });

    await json("explore", "--deep");
    const { exposed } = await json("freeze", "v1");

    expect(git("show", "v1:notes/seen.md")).toBe("ab");
    expect(exposed.map(({ task }) => task)).toEqual(["a", "b"]);
    expect((await json("eval", "--frozen", "v1")).exposed).toEqual(["b-renamed"]);
  });
});
