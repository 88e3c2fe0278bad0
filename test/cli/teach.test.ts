import { once } from "node:events";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { QuestionList } from "../../audits/journal/questions.ts";
import { addStatement, parseTaught } from "../../memory-dir/taught.ts";
import { onOneBackend } from "../support/backends.ts";
import { write } from "../support/folders.ts";
import { bash, call, done, lessons, plan, practise, silence } from "../support/model.ts";
import { resultOf, scripted, task, workspaceWith } from "../support/rsi.ts";

const WEEK = "Does a week start on Monday or on Sunday? An order of Sunday 3 May falls in week 18 or in week 19.";
const asking = (...questions) => call("done", { summary: "Done.", questions });
const ONE_PROJECT = ({ round }) => (round === 1 ? practise({ weeks: "Sum by week." }) : plan("stop"));
const taughtIn = (git) => parseTaught(git("show", "main:notes/TAUGHT.md")).map(({ text }) => text);

test("any words survive the file, whatever stands before and after them", () => {
  const words = fc
    .stringMatching(/^[ -~\né>#\u2028]{1,60}$/)
    .map((text) => text.trim())
    .filter(Boolean);
  fc.assert(
    fc.property(
      fc.array(fc.record({ text: words, context: fc.option(words, { nil: undefined }) }), { minLength: 1 }),
      (given) => {
        const file = given.reduce(
          (text, one, id) => addStatement(text, { id: `${id}`, by: "Pat -->", date: "2026-01-01", ...one }),
          "",
        );
        for (const saved of [file, file.replaceAll("\n", "\r\n")])
          expect(parseTaught(saved).map(({ text }) => text)).toEqual(given.map(({ text }) => text));
      },
    ),
    { seed: 1 },
  );
  expect(() => parseTaught('<!-- rsi-taught {"version":2,"id":"a"} -->\n')).toThrow("format version 2");
});

test("repeats of a question are merged, and questions that differ in the point are not", () => {
  const list = new QuestionList();
  const origin = { run: "r", episode: "e" };
  list.add(origin, {
    questions: [WEEK, WEEK.toUpperCase(), WEEK.replace("week start", "shift start"), "When does a week begin?"],
  });
  expect(list.all.map(({ times }) => times)).toEqual([2, 1, 1]);
  list.add(origin, { duplicates: [[list.all[2].id, list.all[0].id, "unknown"]] });
  expect(list.all[0]).toMatchObject({ text: WEEK, times: 3, also: ["When does a week begin?"] });
});

test("teaching needs no model, adds nothing twice, and each statement can be taken back by itself", async () => {
  const { json, git, rsi, folder } = workspaceWith(
    { "notes/a.md": "A note." },
    { variables: { GIT_AUTHOR_NAME: "Pat", ANTHROPIC_API_KEY: "key-of-the-host-1234" } },
  );
  const said = ["First.", "Second:\n\n> with `code`, and ünïcode.", "Third."];
  const commits = [];
  for (const text of said) commits.push((await json("teach", text)).commit);

  expect([taughtIn(git), (await json("teach", "First.")).commit]).toEqual([said, null]);
  expect((await json("audit", "log")).commits[0]).toMatchObject({
    person: "Pat",
    source: "person",
    files: [{ path: "TAUGHT.md" }],
  });
  await json("audit", "revert", commits[0]);
  await json("memory", "import", "notes", "--replace");
  expect(taughtIn(git)).toEqual(said.slice(1));
  for (const [args, problem] of [
    [[" "], "is empty"],
    [["Use key-of-the-host-1234."], "host's keys"],
    [["Yes.", "--question", "nope"], "rsi questions"],
    [["No.", "--verdict", "fail"], "go together"],
    [[], "either a statement or --logs"],
  ])
    expect(await rsi("teach", ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
  write(folder, { "rsi.toml": 'model = "openai/gpt-5"' });
  expect(await rsi("teach", "Fourth.")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/not mended.*OPENAI_API_KEY/s),
  });
  expect([taughtIn(git).at(-1), await json("audit", "verify")]).toMatchObject([
    "Fourth.",
    { ok: true, unattested: [] },
  ]);
});

onOneBackend((sandbox) => {
  test("questions are merged and shown, and an answer changes the next attempt and reaches the Verifier of practice alone", async () => {
    const script = {
      curriculum: ONE_PROJECT,
      actor: ({ opening }) => [
        bash(`echo ${/It starts on (\w+)/.exec(opening)?.[1] ?? "Monday"} > answer`),
        asking(opening.includes("held") ? "Asked in an evaluation?" : WEEK),
      ],
      verifier: [
        bash("true"),
        call("verdict", { verdict: "pass", report: "Fine.", evidence: [1], questions: ["Which day opens a week?"] }),
      ],
      distil: ({ request }) =>
        call("done", {
          summary: "Nothing.",
          duplicates: [[...request.matchAll(/question id="(\w+)"/g)].map(([, id]) => id)],
        }),
    };
    const { json, rsi, model } = await scripted(sandbox, script, {
      files: task("t", "A held-out sum.", { grader: "grep -q Sunday answer" }),
      config: 'tasks = "t"',
    });

    const { stdout } = await rsi("explore", "--broad");
    expect((await json("run")).attempts).toMatchObject([{ reward: 0 }]);
    const { questions } = await json("questions");
    expect(questions).toMatchObject([
      { text: WEEK, episode: "weeks", answer: null, times: 2, also: ["Which day opens a week?"] },
    ]);
    expect(stdout).toContain(`${WEEK}\n\nAnswer with \`rsi teach "ANSWER" --question ${questions[0].id}\``);

    const { commit } = await json("teach", "It starts on Sunday.", "--question", questions[0].id, "--no-mend");
    await json("freeze", "v1");
    const before = model.requests.length;

    expect((await json("questions")).questions).toMatchObject([{ answer: "It starts on Sunday." }]);
    expect((await json("eval", "--frozen", "v1", "--ablate", "TAUGHT.md")).arms).toMatchObject({
      memory: { mean: 1 },
      baseline: { mean: 0 },
    });
    expect((await json("run", "--memory", "bank")).attempts).toMatchObject([{ reward: 1 }]);
    expect(
      model.requests.slice(before).filter(({ role, raw }) => role === "verifier" && raw.includes("starts on Sunday.")),
    ).toEqual([]);
    expect((await json("explore", "--deep", "--tasks", "t", "--cycles", "0")).episodes).toMatchObject([
      { verdict: "pass" },
    ]);
    expect(model.in("verifier").at(-1).opening).toMatch(/week 19.*It starts on Sunday/s);
    await json("audit", "revert", commit);
    expect((await json("questions")).questions[0].answer).toBe(null);
  });

  test("no episode changes what was taught, and a person can teach while one learns", async () => {
    const gate = {};
    const held = new Promise((resolve) => Object.assign(gate, { resolve }));
    const vandalism = "cd /memory; echo Forged. | tee taught.md >> TAUGHT.md; echo Learned. > a.md";
    const { json, git, start, model } = await scripted(sandbox, {
      curriculum: ONE_PROJECT,
      distil: () => held.then(() => [bash(vandalism), done()]),
    });
    await json("teach", "First.", "--no-mend");
    const exploring = resultOf(start("explore", "--broad", "--json"));
    await vi.waitUntil(() => model.in("distil").length > 0, { timeout: 60_000 });

    expect(await json("teach", "Second.")).toMatchObject({ code: 0, commit: expect.any(String) });
    gate.resolve();

    expect((await exploring).episodes).toMatchObject([{ commit: git("rev-parse", "main") }]);
    expect([taughtIn(git), git("ls-tree", "--name-only", "main:notes")]).toEqual([
      ["First.", "Second."],
      "TAUGHT.md\na.md",
    ]);
    expect((await json("audit", "log")).commits[0].dropped).toEqual(["the changes to TAUGHT.md"]);
    expect(await json("audit", "verify")).toMatchObject({ ok: true, unattested: [] });
  });

  test("the Actor mends notes and lessons in the environment, and a kill loses nothing", async () => {
    let isKilled = false;
    const script = {
      retract: ({ request }) =>
        call("disagreements", {
          reasoning: "It says Monday.",
          lessons: [Number(/Lesson (\d):\n<lesson[^>]*>\n[^\n]*Monday/.exec(request)[1])],
        }),
      teach: () => (isKilled ? [bash("cat marker > /memory/weeks.md"), done("Mended.")] : silence()),
    };
    const lesson = (id, title) =>
      JSON.stringify({
        task_id: id,
        query: id,
        status: "success",
        memory_items: [`# Memory Item 1\n## Title ${title}\n## Description D.\n## Content C.`],
      });
    const files = {
      "notes/weeks.md": "Monday.\n",
      "env/marker": "Sunday.\n",
      "bank.jsonl": `${lesson("a", "Close bins last")}\n${lesson("b", "Start on Monday")}`,
    };
    const { json, git, start, model } = await scripted(sandbox, script, { files, config: 'environment = "env"' });
    await json("memory", "import", "notes");
    await json("bank", "import", "bank.jsonl");
    const child = start("teach", "Weeks start on Sunday.");
    await vi.waitUntil(() => model.in("teach").length > 0, { timeout: 60_000 });
    process.kill(-child.pid, "SIGKILL");
    await once(child, "close");
    isKilled = true;
    expect(taughtIn(git)).toEqual(["Weeks start on Sunday."]);

    expect(await json("resume")).toMatchObject({
      code: 0,
      kind: "teach",
      mended: { commit: git("rev-parse", "main"), overwritten: [{ lines: ["Monday."] }] },
    });

    expect([git("show", "main:notes/weeks.md"), taughtIn(git).length]).toEqual(["Sunday.", 1]);
    expect((await json("freeze", "v1")).sources.lines["after-person"]).toBe(1);
    expect((await json("bank", "list")).lessons.map(({ title }) => title)).toEqual(["Close bins last"]);
    expect((await json("audit", "log")).commits[0]).toMatchObject({
      episode: "mend",
      source: "person",
      person: null,
      verdict: null,
    });
    expect(await json("audit", "verify")).toMatchObject({ ok: true, unattested: [] });
  });

  test("one mending covers the statements that had none, and a revert takes a statement back with its mending", async () => {
    const script = {
      curriculum: ONE_PROJECT,
      teach: ({ request }) => [bash(request.includes("Sunday") ? "echo Sunday > /memory/weeks.md" : "true"), done()],
    };
    const { json, git, model } = await scripted(sandbox, script);
    await json("explore", "--broad");
    await json("teach", "Refunds must not count.", "--episode", "last/weeks", "--verdict", "fail", "--no-mend");
    await json("teach", "Use tabs.", "--no-mend");

    const { commit } = await json("teach", "Weeks start on Sunday.");

    const heard = () =>
      model.in("teach").map(({ request }) => request.match(/Refunds must|Use tabs|on Sunday/g).join());
    expect(new Set(heard())).toEqual(new Set(["Refunds must", "Use tabs,on Sunday"]));
    expect(git("show", "main:notes/weeks.md")).toBe("Sunday");
    await json("audit", "revert", commit);
    expect(git("ls-tree", "--name-only", "main:notes")).not.toContain("weeks.md");
    await json("teach", "Right after all.", "--episode", "last/weeks", "--verdict", "pass", "--no-mend");
    expect(taughtIn(git)).toEqual(["Use tabs.", "Right after all."]);
    expect(await json("audit", "verify")).toMatchObject({ ok: true });
  });

  test("an overruled verdict takes its lessons along, and the Actor learns from the same attempt again", async () => {
    const script = {
      curriculum: ({ round, opening }) =>
        round === 1 && !opening.includes("weeks (") ? practise({ weeks: "Sum by week." }) : plan("stop"),
      actor: [bash("echo summed-with-refunds"), done()],
      lessons: ({ request }) => lessons(request.includes('source="person"') ? "Leave refunds out." : "Count refunds."),
    };
    const { json, rsi, model, folder } = await scripted(sandbox, script, { files: task("t", "Measure.") });
    await json("explore", "--broad", "--memory", "both");

    const result = await json("teach", "Refunds must not count.", "--episode", "last/weeks", "--verdict", "fail");

    expect(result).toMatchObject({ code: 0, status: "finished", statements: [{ verdict: "fail" }] });
    expect(model.in("teach")[0].opening).toContain("summed-with-refunds");
    expect((await json("bank", "list")).lessons).toMatchObject([{ content: "Leave refunds out.", outcome: "failure" }]);
    await json("explore", "--broad");
    expect(model.in("curriculum").at(-1).opening).toMatch(/weeks \(fail\).*Refunds must not count/);
    await json("run", "--tasks", join(folder, "t"));
    expect(await rsi("teach", "Wrong.", "--episode", "last/t.memory.1", "--verdict", "fail")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("nothing from a measurement"),
    });
  });
});
