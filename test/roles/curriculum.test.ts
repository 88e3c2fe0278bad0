import { expect, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { bash, done, plan, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const hypothesis = (status, ...evidence) => ({ id: "units", claim: "It confuses units.", status, evidence });

onOneBackend((sandbox) => {
  test("hypotheses must be revisited and tied to episodes, and `rsi runs` shows how they changed", async () => {
    const rounds = [
      [
        bash("mkdir -p /practice/weigh"),
        plan("practice", [{ id: "weigh", instruction: "Weigh it.", tests: ["units"] }], [hypothesis("open")]),
      ],
      [
        plan("stop"),
        plan("stop", [], [hypothesis("supported", "I feel it")]),
        plan("stop", [], [hypothesis("supported", "weigh failed")]),
      ],
    ];
    const { json, rsi, model } = await scripted(sandbox, {
      curriculum: ({ round }) => rounds[round - 1],
      verifier: [bash("true"), verdict("fail")],
    });

    const { run } = await json("explore", "--broad");

    const [forgotten, untied] = model.in("curriculum").slice(-2);
    expect(forgotten.request).toContain("- units (open): It confuses units.");
    expect(forgotten.result).toContain("Hypothesis units was not revisited");
    expect(untied.result).toContain("name one of these episodes in its evidence (weigh)");
    expect((await rsi("runs", run)).stdout).toMatch(
      /units \(new, open\): It confuses units.\n {2}project weigh tests units: fail\n[\s\S]*units \(open -> supported\)\n {4}evidence: weigh failed/,
    );
  });

  test("a second exploration sees the first, and faulty projects are sent back with the reason", async () => {
    const faulty = [
      { id: "again", instruction: "Sort the   FILES by their size!" },
      { id: "target", instruction: "Tidy the whole folder up." },
      { id: "bare", instruction: "Use the data." },
      { id: "linked", instruction: "Read /practice/linked/data." },
    ];
    const attempts = faulty.map((project) => plan("practice", [project]));
    const script = {
      curriculum({ opening, round }) {
        if (!opening.includes("# Target"))
          return round === 1 ? practise({ sort: "Sort the files by their size." }) : plan("stop");
        return [
          bash("mkdir -p /practice/{again,target,linked}; ln -s /etc/passwd /practice/linked/data"),
          ...attempts,
          plan("stop"),
        ];
      },
    };
    const { json, model } = await scripted(sandbox, script, { files: task("t", "Tidy the whole folder up.") });
    await json("explore", "--broad");

    const { episodes } = await json("explore", "--deep", "--tasks", "t");

    expect(episodes.map(({ id }) => id)).toEqual(["t.1"]);
    expect(model.requests.at(-1).opening).toContain("- sort (pass): Sort the files by their size.");
    expect(model.requests.slice(-4).map(({ result }) => result)).toEqual([
      expect.stringContaining("again: it repeats the earlier episode sort"),
      expect.stringContaining("target: it repeats the target t"),
      expect.stringContaining("bare: its files are missing"),
      expect.stringMatching(/names \/practice[\s\S]*data is a link/),
    ]);
  });

  test("with practice tasks it sees their instructions, and each project names whose environment it uses", async () => {
    const project = { id: "p", instruction: "Say where you are." };
    const script = {
      curriculum: [
        bash("mkdir -p /practice/p"),
        plan("practice", [project]),
        plan("practice", [{ ...project, environment: "b" }]),
      ],
      actor: [bash("cat where"), done()],
    };
    const files = {
      ...task("ts/a", "Do the first.", { files: { where: "in-a" }, grader: "SEALED" }),
      ...task("ts/b", "Do the second.", { files: { where: "in-b" } }),
    };
    const { json, model } = await scripted(sandbox, script, { files });

    await json("explore", "--broad", "--tasks", "ts", "--projects", "1", "--feedback", "verifier");

    const last = model.in("curriculum").at(-1);
    expect(last.opening).toMatch(/<task name="a">\nDo the first.[\s\S]*<task name="b">\nDo the second./);
    expect(last.result).toContain("its environment must be one of: a, b");
    expect(model.seenBy("curriculum")).not.toContain("SEALED");
    expect(model.in("actor").at(-1).result).toContain("in-b");
    expect((await json("freeze", "v1")).exposed.map(({ task }) => task)).toEqual(["p", "a", "b"]);
  });

  test("it writes a work log when its window fills, and keeps its goal and its request", async () => {
    const curriculum = ({ opening, step }) => (opening.includes("My log.") ? plan("stop") : bash(`seq ${step} 9999`));
    const { json, model } = await scripted(sandbox, { curriculum }, { windowTokens: 8000 });

    expect(await json("explore", "--broad", "--context-tokens", "8000")).toMatchObject({ code: 0, episodes: [] });
    expect(model.requests.at(-1).opening).toMatch(/Get good.[\s\S]*My log.[\s\S]*8 more projects/);
  });
});
