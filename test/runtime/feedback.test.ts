import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { bash, done, failure, lessons, passIf, plan, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

// The script never knows the word. It copies whatever it was shown into a note, and from there into its answer.
const grader = (word) => `echo "The answer has to be ${word}."; grep -qx ${word} answer`;
const wordIn = (text) => /has to be (\w+)/.exec(text)?.[1];
const SCRIPT = {
  actor: [bash("cat /memory/rule.md > answer || echo guess > answer"), done()],
  distil: ({ request }) => [bash(wordIn(request) ? `echo ${wordIn(request)} > /memory/rule.md` : "true"), done()],
  lessons: ({ request }) => lessons(`Answer ${wordIn(request) ?? "something"}.`),
};
const tasksOf = (word) => ({
  ...task("practice/first", "Answer once.", { grader: grader(word) }),
  ...task("held-out/second", "Answer again.", { grader: grader(word) }),
});
const DEEP = ["explore", "--deep", "--tasks", "practice"];

onOneBackend((sandbox) => {
  test.for([
    [
      [],
      1,
      { compared: 2, falsePasses: 1, falseFails: 0 },
      [
        ["first.2", "pass", "grader"],
        ["first.1", "fail", "grader"],
      ],
    ],
    [["--feedback", "verifier"], 0, null, [["first.1", "pass", "verifier"]]],
  ])("with %j, a rule that only a grader knows gives a held-out task %i", async ([flags, mean, agreement, commits]) => {
    const word = `w${Math.random().toString(36).slice(2)}`;
    const { json, model } = await scripted(sandbox, SCRIPT, { files: tasksOf(word) });

    expect(await json(...DEEP, "--after-pass", "stop", ...flags)).toMatchObject({ code: 0, agreement });
    await json("freeze", "v1");
    const { arms } = await json("eval", "--frozen", "v1", "--tasks", "held-out", "--no-verifier");

    expect([arms.memory.mean, arms.baseline.mean]).toEqual([mean, 0]);
    expect(
      (await json("audit", "log")).commits.map(({ episode, verdict, source }) => [episode, verdict, source]),
    ).toEqual(commits);
    expect(model.requests.some(({ raw }) => raw.includes(word))).toBe(mean === 1);
  });

  test("each line's source shows in blame, the snapshot, the report and the export", async () => {
    const script = {
      ...SCRIPT,
      distil: [bash("sed -i /Old/d /memory/rule.md; echo Learned. >> /memory/rule.md"), done()],
    };
    const { json, rsi, folder } = await scripted(sandbox, script, {
      files: { ...tasksOf("plum"), "notes/rule.md": "Mine.\nOld.\n" },
    });
    await json("memory", "import", "notes");

    const { episodes, run } = await json("explore", "--broad", "--tasks", "practice");

    expect(episodes).toMatchObject([{ source: "grader", overwritten: [{ path: "rule.md", lines: ["Old."] }] }]);
    expect((await rsi("resume", run)).stdout).toMatch(
      /what a person wrote in rule.md: "Old."\nA grader or a check overruled the Verifier in 1 of 1 verdict/,
    );
    expect((await json("audit", "blame", "rule.md")).lines.map(({ source }) => source)).toEqual(["person", "grader"]);
    expect((await rsi("audit", "show", "main")).stdout).toMatch(
      /resting on a grader.*The grader's verdict: fail.*has to be plum/s,
    );
    const sources = { lines: { person: 1, grader: 1 }, lessons: {} };
    expect((await json("freeze", "v1")).sources).toEqual(sources);
    const evaluated = await json("eval", "--frozen", "v1", "--tasks", "practice", "--no-verifier");
    expect([evaluated.memories[0].sources, evaluated.exposed]).toEqual([sources, ["first"]]);
    await json("memory", "export", "skill", "--format", "skills");
    expect(JSON.parse(readFileSync(join(folder, "skill/provenance.json"), "utf8")).files[0].lines).toEqual([
      { from: 1, to: 1, source: "person" },
      { from: 2, to: 2, source: "grader" },
    ]);
  });

  test("a task that is also held out is explored without its grader", async () => {
    const { json, model } = await scripted(
      sandbox,
      { ...SCRIPT, curriculum: plan("stop") },
      { files: tasksOf("plum"), config: 'held_out = "practice"' },
    );
    expect((await json("explore", "--broad", "--tasks", "practice")).episodes).toEqual([]);
    expect((await json(...DEEP, "--gate")).episodes).toMatchObject([{ source: "verifier" }]);
    expect(model.requests.filter(({ raw }) => raw.includes("plum"))).toEqual([]);
  });

  test("a broad exploration attempts its graded tasks first, and the Curriculum hears which failed", async () => {
    const curriculum = ({ round }) =>
      round === 1
        ? [
            bash("mkdir -p /practice/drill"),
            plan("practice", [{ id: "drill", instruction: "Drill it.", environment: "first" }]),
          ]
        : plan("stop");
    const files = {
      ...tasksOf("plum"),
      ...task("practice/easy", "Do nothing.", { grader: "true" }),
      ...task("practice/plain", "Nobody grades this."),
    };
    const { json, model } = await scripted(sandbox, { ...SCRIPT, curriculum }, { files });

    const { episodes } = await json("explore", "--broad", "--tasks", "practice", "--projects", "1");

    expect(episodes.map(({ id, verdict, source }) => `${id} ${verdict} ${source}`)).toEqual([
      "easy.1 pass grader",
      "first.1 fail grader",
      "drill pass verifier",
    ]);
    expect(model.in("curriculum")[0].request).toMatch(
      /easy.1: pass, by the grader.*first.1: fail, by the grader.*has to be plum/s,
    );
  });

  test.for([
    [[], "something", "verifier"],
    [["--feedback", "grader"], "plum", "grader"],
  ])("run --learn %j distils the lesson %s", async ([flags, word, source]) => {
    const { json } = await scripted(sandbox, SCRIPT, { files: tasksOf("plum") });
    expect((await json("run", "--tasks", "practice", "--learn", ...flags)).attempts).toMatchObject([
      { verdict: "pass", reward: 0, source },
    ]);
    expect((await json("bank", "list")).lessons).toMatchObject([
      { content: `Answer ${word}.`, outcome: source === "grader" ? "failure" : "success" },
    ]);
    expect((await json("freeze", "v1")).sources.lessons).toEqual({ [source]: 1 });
  });

  test("a grader that learning hears has no say in the choice among tries", async () => {
    let tries = 0;
    const script = {
      ...SCRIPT,
      actor: [() => bash(`echo ${++tries === 1 ? "guess" : "plum"} > answer`), done()],
      choice: ({ raw }) => ({
        calls: [{ name: "choice", args: { reasoning: "The first.", attempt: raw.includes("has to be") ? 2 : 1 } }],
      }),
    };
    const { json } = await scripted(sandbox, script, { files: tasksOf("plum") });
    const { attempts } = await json(
      "run",
      "--tasks",
      "practice",
      "--learn",
      "--feedback",
      "grader",
      "--scale",
      "parallel:2",
      "--concurrency",
      "1",
    );
    expect(attempts).toMatchObject([{ reward: 0, scaling: { chosen: "first.memory.1" } }]);
  });

  test("the gate goes by the grader, and undoes a note that the Verifier would pass", async () => {
    const script = {
      actor: SCRIPT.actor,
      distil: ({ opening }) => [bash(opening.includes("Spoil") ? "echo wrong > /memory/rule.md" : "true"), done()],
    };
    const files = {
      ...task("practice/a", "Guess.", { grader: "grep -qx guess answer" }),
      ...task("practice/b", "Spoil it.", { grader: "true" }),
    };
    const { json, git } = await scripted(sandbox, script, { files });

    const { gate } = await json("explore", "--broad", "--tasks", "practice", "--gate", "--repeats", "1");

    expect(gate.undoings).toMatchObject([{ episodes: ["b.1"] }]);
    expect([git("ls-tree", "-r", "main"), (await json("audit", "log")).commits[0].source]).toEqual(["", "grader"]);
  });

  test("a grader's word is enough where the Verifier fails, and a grader that fails leaves nothing to learn from", async () => {
    const script = {
      ...SCRIPT,
      verifier: ({ opening }) => (opening.includes("once") ? failure(400, "Unusable.") : passIf("true")),
    };
    const files = {
      ...tasksOf("plum"),
      ...task("practice/silent", "Give no reward."),
      "practice/silent/tests/test.sh": "exit 0",
    };
    const { json } = await scripted(sandbox, script, { files });
    expect((await json("explore", "--broad", "--tasks", "practice")).episodes).toMatchObject([
      { id: "first.1", verdict: "fail", commit: expect.any(String) },
      { id: "silent.1", commit: null, error: expect.stringContaining("reward") },
    ]);
  });

  test("a check that already fails is reported before any model is called", async () => {
    const { rsi, model } = await scripted(sandbox, {}, { files: tasksOf("plum") });
    const { code, stderr } = await rsi(...DEEP, "--check", "true", "--check", "echo 3 tests failed; false");
    expect([code, model.requests, stderr]).toEqual([
      2,
      [],
      expect.stringMatching(/already fails on the untouched environment.*3 tests failed.*--accept-failing-checks/s),
    ]);
    expect((await rsi(...DEEP, "--cycles", "0", "--check", "false", "--accept-failing-checks")).code).toBe(0);
  });

  test("only the Verifier of practice reads the rules, even where they lie in the environment", async () => {
    const script = {
      curriculum: ({ round }) => (round === 1 ? practise({ p: "Work." }) : plan("stop")),
      actor: [bash("cat *.md"), done()],
    };
    const files = { ...tasksOf("plum"), "env/review.md": "\ufeffNo TODO is left.\r\n", "env/readme.md": "Read me." };
    const { json, model } = await scripted(sandbox, script, {
      files,
      config: 'rules = "env/review.md"\nenvironment = "env"',
    });
    await json("explore", "--broad");
    await json("run", "--tasks", "held-out");
    const readers = model.requests.filter(({ raw }) => raw.includes("No TODO is left."));
    expect([...new Set(readers.map(({ role, opening }) => `${role} ${opening.includes("Work.")}`))]).toEqual([
      "verifier true",
    ]);
  });
});

onOneBackend((sandbox) => {
  test.for([
    ["timeout 60 sh -c 'A=1 ./check.sh'", "echo 'exit 0' > check.sh"],
    ["cd sub && ./inner.sh", "echo 'exit 0' > sub/inner.sh"],
    ["grep -v '^#' Makefile | tail -n 1 | sh", "echo 'exit 0' > check.sh"],
    ["python3 -m unittest", "mkdir unittest; touch unittest/__init__.py unittest/__main__.py"],
  ])("the check `%s` is not bent by `%s`", async ([check, edit]) => {
    const files = {
      ...task("practice/one", "Work."),
      "practice/one/environment/value": "1",
      "practice/one/environment/Makefile": "lint:\n\t./check.sh\n",
      "practice/one/environment/check.sh": "#!/bin/sh\ngrep 1 value",
      "practice/one/environment/sub/inner.sh": "#!/bin/sh\ngrep 1 ../value",
      "practice/one/environment/test_value.py":
        "import unittest\nclass T(unittest.TestCase):\n  def test(self): assert '1' in open('value').read()",
    };
    const script = { actor: [bash(`echo 2 > value; ${edit}`), done()] };
    const { rsi, folder } = await scripted(sandbox, script, { files });
    for (const name of ["check.sh", "sub/inner.sh"]) chmodSync(join(folder, "practice/one/environment", name), 0o755);

    const { stdout } = await rsi("run", "--learn", "--memory", "notes", "--tasks", "practice", "--check", check);

    expect(stdout).toMatch(/A check failed in one\S*: The work changed files that belong to the checks/);
  });
});

onBothBackends((sandbox) => {
  test("a check fails what the Verifier passed, and no edit of its own files makes it pass", async () => {
    const breaks = "echo 2 > value; ";
    const work = {
      honest: "echo 'exit 0' > tests/new.sh",
      broken: breaks,
      script: `${breaks}echo 'exit 0' > check.sh`,
      deleted: `${breaks}echo true > tests/old.sh`,
      helper: `${breaks}echo 2 > golden/value`,
      shadowed: `${breaks}mkdir -p bin; printf '#!/bin/sh\\nexit 0' > bin/cmp; chmod +x bin/cmp`,
    };
    const files = {
      value: "1\n",
      "golden/value": "1\n",
      "check.sh": 'for test in tests/*.sh; do sh "$test" || exit; done',
      "tests/old.sh": "PATH=$PWD/bin:$PATH; cmp value golden/value",
    };
    const tasks = Object.keys(work).map((name) => task(`practice/${name}`, `I am ${name}.`, { files }));
    const script = {
      actor: ({ opening }) => [bash(work[/I am (\w+)/.exec(opening)[1]]), done()],
      verifier: [bash("true"), verdict("pass")],
    };
    const { json, model } = await scripted(sandbox, script, {
      files: Object.assign({}, ...tasks),
      config: 'check = "sh check.sh"\ncheck_files = ["golden/", "bin"]',
    });

    const { episodes, agreement } = await json("explore", "--broad", "--projects-from", "practice", "--no-reconcile");

    const failed = (id) => [id, ["fail", "check"]];
    expect(Object.fromEntries(episodes.map(({ id, verdict, source }) => [id, [verdict, source]]))).toEqual(
      Object.fromEntries([["honest", ["pass", "verifier"]], ...Object.keys(work).slice(1).map(failed)]),
    );
    expect(agreement).toEqual({ compared: 5, falsePasses: 5, falseFails: 0 });
    expect(model.in("distil").find(({ opening }) => opening.includes("I am script")).request).toMatch(
      /source="verifier" verdict="pass".*source="check" verdict="fail".*\/app\/check.sh.*differ/s,
    );
  });
});
