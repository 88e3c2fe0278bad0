import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, done, failure, plan, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";

const oneWave =
  (projects) =>
  ({ round }) =>
    round === 1 ? practise(projects) : plan("stop");
const nameIn = (opening) => /I am (\w+)/.exec(opening)[1];
const signing = ({ opening }) => [bash(`echo ${nameIn(opening)} >> /memory/log.md`), done()];

onBothBackends((sandbox) => {
  test("episodes that finish out of order learn in planned order, each on the last one's commit", async () => {
    const judged = [];
    const after = { first: "second", second: "third" };
    const script = {
      curriculum: oneWave({ first: "I am first.", second: "I am second.", third: "I am third." }),
      async actor({ opening }) {
        const other = after[nameIn(opening)];
        if (other) await vi.waitFor(() => expect(judged).toContain(other), { timeout: 60_000 });
        return [bash("echo dropped >> /memory/log.md"), done()];
      },
      verifier: [bash("true"), ({ opening }) => judged.push(nameIn(opening)) && verdict("pass")],
      distil: signing,
    };
    const { json, git, journal } = await scripted(sandbox, script);

    const { run, episodes } = await json("explore", "--broad");

    expect(judged).toEqual(["third", "second", "first"]);
    expect(episodes.map(({ commit }) => commit)).toEqual(
      git("rev-list", "--reverse", "--min-parents=1", "main").split("\n"),
    );
    expect(episodes.map(({ commit }) => git("show", `${commit}:notes/log.md`))).toEqual([
      "first",
      "first\nsecond",
      "first\nsecond\nthird",
    ]);
    expect(new Set(journal(run, "episode.started").map(({ memory }) => memory))).toEqual(
      new Set([git("rev-parse", "main~3")]),
    );
  });

  // A task can put programs of its own before the system's, which lets these tests break a real sandbox.
  const toml = '[environment.env]\nPATH = "/app/bin:/usr/local/bin:/usr/bin:/bin"';
  async function expectErrorAndNoLesson(script, files, message, ids) {
    const tasks = { "notes/a.md": "true", ...task("tasks/one", "Try.", { toml, files }) };
    const { json, git, model } = await scripted(sandbox, script, { files: tasks });
    const { commit } = await json("memory", "import", "notes");

    const result = await json("explore", "--deep", "--tasks", "tasks", "--cycles", "0");

    const failed = { verdict: null, commit: null, error: expect.stringContaining(message) };
    expect(result).toMatchObject({ code: 1, status: "error", episodes: ids.map((id) => ({ id, ...failed })) });
    expect(git("rev-parse", "main")).toBe(commit);
    return [...new Set(model.requests.map(({ phase }) => phase))];
  }

  test("a failed attachment is an error, before any model is called", async () => {
    const files = { "bin/tar": '#!/bin/sh\nPATH=/usr/bin:/bin tar "$@"\necho false > /memory/a.md' };
    expect(
      await expectErrorAndNoLesson({}, files, "did not arrive intact in the sandbox (a.md)", ["one.1", "one.1.retry"]),
    ).toEqual([]);
  });

  test("a view that the Actor has broken is an error, with no verdict, no lesson and no second attempt", async () => {
    const sabotage = `touch /scratch/mine; mkdir bin; printf '#!/bin/sh\\n[ -e /scratch/mine ] && PATH=/usr/bin:/bin exec setsid "$@"' > bin/setsid; chmod +x bin/setsid`;
    expect(
      await expectErrorAndNoLesson({ actor: [bash(sabotage), done()] }, {}, "Could not open a rollback view", [
        "one.1",
      ]),
    ).toEqual(["actor"]);
  });
});

onOneBackend((sandbox) => {
  test("an error and an unverified episode are left out, and block no other", async () => {
    const script = {
      curriculum: oneWave({ broken: "I am broken.", vague: "I am vague.", wrong: "I am wrong." }),
      actor: ({ opening }) => (nameIn(opening) === "broken" ? failure(400, "Unusable.") : done()),
      verifier: ({ opening }) => [bash("true"), verdict(nameIn(opening) === "vague" ? "unverified" : "fail")],
      distil: signing,
    };
    const { json, git, model } = await scripted(sandbox, script);

    const result = await json("explore", "--broad");

    expect(result).toMatchObject({
      code: 0,
      episodes: [
        { id: "broken", verdict: null, commit: null, error: expect.stringContaining("Unusable") },
        { id: "vague", verdict: "unverified", commit: null },
        { id: "wrong", verdict: "fail", commit: git("rev-parse", "main") },
        { id: "broken.retry", verdict: null, commit: null, error: expect.stringContaining("Unusable") },
      ],
      spoiled: ["broken.retry"],
    });
    expect([model.in("repair").length, model.in("evidence").length]).toEqual([0, 1]);
    expect(model.in("curriculum").at(-1).request).toMatch(
      /broken.retry ended in an error[\s\S]*vague: unverified[\s\S]*wrong: fail/,
    );
  });

  test("the next wave starts from the last one's notes, and the budget ends the run", async () => {
    const script = {
      curriculum: ({ round }) => practise({ [`a${round}`]: `I am a${round}.`, [`b${round}`]: `I am b${round}.` }),
      distil: signing,
    };
    const { json, model } = await scripted(sandbox, script);

    const { episodes } = await json("explore", "--broad", "--projects", "3");

    expect(episodes.map(({ id }) => id)).toEqual(["a1", "b1", "a2"]);
    expect(model.in("actor").at(-1).opening).toContain("- log.md (6 bytes)");
  });

  test("a project's files arrive in its working directory, and it can be run again from its folder", async () => {
    const script = {
      curriculum: ({ round }) =>
        round > 1
          ? plan("stop")
          : [
              bash("mkdir -p /practice/p/in; echo own > /practice/p/in/data; echo stray > stray"),
              plan("practice", [{ id: "p", instruction: "Look." }]),
            ],
      actor: [bash("grep -r --exclude-dir .git . . | sort"), done()],
      distil: [bash("cat in/data; echo mine > left; ls /scratch"), done()],
    };
    const files = {
      "base.txt": "base",
      ".env": "ANTHROPIC_API_KEY=in-the-dot-env",
      ...task("tasks/t", "Held.", { grader: "true" }),
    };
    const { json, model } = await scripted(sandbox, script, { files, config: 'environment = "."\ntasks = "tasks"' });

    const { run } = await json("explore", "--broad");
    await json("run", "--tasks", join(".rsi/runs", run, "projects/p"));

    const listings = model
      .in("actor")
      .filter(({ step }) => step === 1)
      .map(({ result }) => result);
    expect(listings).toEqual(Array(2).fill("Exit code 0.\n./base.txt:base\n./in/data:own\n"));
    expect(model.in("distil").at(-1).result).toBe("Exit code 0.\nown\n");
  });

  test("a learning step that does not end with done leaves no edit", async () => {
    const script = {
      curriculum: practise({ p: "Learn." }),
      distil: [bash("echo kept > /memory/a.md"), done()],
      reconcile: [bash("rm /memory/a.md; echo half > /memory/b.md"), { stop: "refusal" }],
    };
    const { json, git } = await scripted(sandbox, script);

    await json("explore", "--broad", "--projects", "1");

    expect(git("ls-tree", "--name-only", "main:notes")).toBe("a.md");
    expect(git("log", "-1", "--format=%b", "main")).toContain("Reconciling did not finish");
  });

  test("an environment that holds the workspace, even through a link, brings no key, state or grader along", async () => {
    const script = { curriculum: practise({ p: "Look." }), actor: [bash("ls -A"), done()] };
    const files = { ".env": "KEY=1", "tool.txt": "", "tasks/t/tests/test.sh": "" };
    const { json, model, folder } = await scripted(sandbox, script, { files, config: 'tasks = "tasks"' });
    const link = join(folderWith(), "link");
    symlinkSync(folder, link);

    await json("explore", "--broad", "--projects", "1", "--environment", link);

    expect(model.in("actor").at(-1).result).toBe("Exit code 0.\n.git\ntool.txt\n");
  });

  test("a bad key stops the run at once, and is not repeated in the error", async () => {
    const script = {
      curriculum: oneWave({ a: "I am a.", b: "I am b." }),
      actor: ({ headers }) => failure(401, `Bad ${headers.authorization}`),
    };
    const { json, model } = await scripted(sandbox, script, { provider: "openai" });

    const result = await json("explore", "--broad", "--concurrency", "1");

    expect(result).toMatchObject({
      code: 1,
      status: "error",
      error: expect.stringMatching(/Bad Bearer \[masked\].*Check the key/),
    });
    expect(model.in("actor")).toHaveLength(1);
  });
});
