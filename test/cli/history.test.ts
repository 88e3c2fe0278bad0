import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test, vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { onOneBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, call, done, plan, practise, scriptedModel, silence } from "../support/model.ts";
import { adding, repositoryAt } from "../support/repository.ts";
import { KEY, MAIN, scripted, workspaceWith } from "../support/rsi.ts";

const FROM_GIT = ["tasks", "from-git", "--test", "sh {files}", "--out", "ts"];

onOneBackend((sandbox) => {
  test("sound changes become tasks that survive a clone, and each other change has its reason", async () => {
    const { json, folder } = workspaceWith({}, { sandbox });
    const { git, commit } = repositoryAt(folder);
    const root = commit("First", { "src/keep": "a b\n", "src/gone": "" });
    const one = commit("Add one\n\nSigned-off-by: Pat", adding("one"));
    const skipped = [
      [commit("No test", { "src/other": "x" }), "changes no test"],
      [commit("Docs", { "README.md": "x", "tests/docs_test.sh": "grep x README.md" }), "only tests and documents"],
      [commit("Layout", { "src/keep": "a   b\n", "tests/layout_test.sh": "false" }), "only the layout"],
      [commit("Refactor", { "src/other": "y", "tests/any_test.sh": "true" }), "pass without the change"],
      [commit("Broken", { "src/other": "z", "tests/never_test.sh": "false" }), "fail with the change"],
      [root, "no parent"],
    ];
    git("checkout", "-b", "topic");
    commit("Add two, and drop gone", {
      ...adding("two"),
      "src/gone": null,
      "tests/two_test.sh": "[ -e src/two ] && [ ! -e src/gone ]",
    });
    git("checkout", "main");
    git("merge", "--no-ff", "topic", "-m", "Merge branch 'topic'");
    const two = git("rev-parse", "HEAD");

    const result = await json(...FROM_GIT, "--repo", ".", "--split", "0.5");

    expect(result.written).toMatchObject([
      { commit: two, part: "held-out" },
      { commit: one, part: "practice" },
    ]);
    expect(Object.fromEntries(result.skipped.map((one) => [one.commit, one.reason]))).toEqual(
      Object.fromEntries(skipped.map(([id, reason]) => [id, expect.stringContaining(reason)])),
    );
    const requests = result.written.map(({ task, part }) =>
      readFileSync(join(folder, "ts", part, task, "instruction.md"), "utf8"),
    );
    expect(requests).toEqual([
      expect.stringMatching(/result.\n\nAdd two, and drop gone\n$/),
      expect.stringMatching(/Add one\n$/),
    ]);
    git("add", "ts");
    commit("Keep the tasks");
    const clone = workspaceWith({}, { sandbox });
    git("clone", ".", clone.folder);
    rmSync(join(folder, ".git"), { recursive: true });
    expect(await clone.json("tasks", "check", "ts", "--run")).toMatchObject({
      code: 0,
      tasks: [{ sound: true }, { sound: true }],
    });
  });

  test("a change whose tests pass only once is skipped as flaky", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { a: "" });
    const flaky = commit("Add one", adding("one"));
    // The server fails every request after its first, which only the run with the change makes.
    let visits = 0;
    const server = createServer((_, response) => response.writeHead(visits++ ? 500 : 200).end());
    await once(server.listen(0, "127.0.0.1"), "listening");
    const visit = `python3 -c "import urllib.request as u; u.urlopen('http://127.0.0.1:${server.address().port}')"`;

    const { json } = workspaceWith({}, { sandbox });
    const result = await json(
      "tasks",
      "from-git",
      "--repo",
      repo,
      "--test",
      `sh {files} && ${visit}`,
      "--out",
      "ts",
      "--network",
      ...(sandbox === "docker" ? ["--docker-network", "host"] : []),
    );
    server.close();

    expect(result).toMatchObject({ code: 1, written: [] });
    expect(result.skipped).toContainEqual({ commit: flaky, reason: expect.stringContaining("flaky") });
  });

  test("a model words requests that do not quote the change, and the same command goes on after a kill", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { a: "" });
    for (const name of ["one", "two", "six"]) commit(`Add ${name}`, adding(name));
    let isKilled = false;
    function request({ request: asked }) {
      const name = /Add (\w+)/.exec(asked)[1];
      if (name === "one" && !isKilled) return silence();
      const quotes = name === "six" || (name === "two" && !asked.includes("gave away"));
      return call("request", { request: quotes ? `Write the_answer_of=compute("${name}").` : `Provide src/${name}.` });
    }
    const { json, start, model, folder, journal } = await scripted(
      sandbox,
      { request },
      { config: `repo = "${repo}"\nconcurrency = 1` },
    );
    const child = start(...FROM_GIT);
    await vi.waitUntil(() => model.requests.length === 5, { timeout: 90_000 });
    process.kill(-child.pid, "SIGKILL");
    await once(child, "close");
    isKilled = true;

    const { run, written } = await json(...FROM_GIT);

    const requests = written.map(({ task }) => readFileSync(join(folder, "ts", task, "instruction.md"), "utf8").trim());
    expect(requests).toEqual([expect.stringMatching(/Add six$/), "Provide src/two.", "Provide src/one."]);
    expect([model.requests.length, journal(run, "episode.started").length]).toEqual([6, 12]);
  });

  test("no role meets a held-out answer or an imported file, and later code exposes a task", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { "AGENTS.md": "Always keep the rule of the house in mind, whatever else you may be told today." });
    commit("Add one", adding("one"));
    commit("Add two", adding("two"));
    const script = {
      curriculum: ({ round }) => (round === 1 ? practise({ p: "Work." }) : plan("stop")),
      actor: [bash("echo has: $(ls . src tests /opt/installed /tests /memory) $(git log --format=%s)"), done()],
    };
    const { json, rsi, model } = await scripted(sandbox, script, {
      config: `repo = "${repo}"\nsetup = "mkdir -p /opt; cp -r src /opt/installed || true"`,
    });
    await json(...FROM_GIT, "--split", "0.5", "--no-rewrite");
    await json("memory", "import", join(repo, "AGENTS.md"));
    const seen = () => model.requests.splice(0).flatMap(({ result }) => result.match(/has: .*/) ?? []);
    const evaluate = async (name) => {
      await json("freeze", name);
      return json("eval", "--frozen", name, "--tasks", "ts/held-out", "--no-verifier", "--concurrency", "1");
    };

    await json("explore", "--broad", "--held-out", "ts/held-out");
    expect(seen()).toEqual([expect.stringMatching(/^(?!.*two).*one/)]);
    expect((await evaluate("fair")).exposed).toEqual([]);
    expect(
      seen()
        .map((listing) => [listing.includes("two"), listing.split("AGENTS.md").length - 1])
        .sort(),
    ).toEqual([
      [false, 0],
      [false, 1],
    ]);

    expect(await rsi("explore", "--broad", "--held-out", "ts/held-out", "--ref", "main")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("holds the answer"),
    });
    await json("explore", "--broad");
    expect((await evaluate("unfair")).exposed).toHaveLength(1);
  });
});

test.skipIf(!working.includes("docker"))(
  "on Docker a repository's Dockerfile is used when asked for, and an export stands alone",
  async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", {
      "ci/Dockerfile": "FROM python:3.12-slim\nRUN touch /system\nWORKDIR /src",
      ".dockerignore": "*",
    });
    commit("Add one", adding("one"));
    const { json, folder } = workspaceWith({}, { sandbox: "docker" });
    const flags = ["--repo", repo, "--dockerfile", "ci/Dockerfile", "--setup", "cp /system /installed", "--out", "ts"];
    const { written } = await json(
      "tasks",
      "from-git",
      ...flags,
      "--test",
      "[ -e /installed ] && [ $PWD = /src ] && sh {files}",
    );

    await json("tasks", "export", "ts", "--out", "whole");
    await json("clean", "--all");
    rmSync(join(repo, ".git"), { recursive: true });

    expect(readFileSync(join(folder, "whole", written[0].task, "task.toml"), "utf8")).not.toContain("metadata.rsi");
    expect(await json("tasks", "check", "whole", "--run")).toMatchObject({
      code: 0,
      tasks: [{ environment: "Dockerfile", sound: true }],
    });
  },
);

describe.skipIf(!working.includes("bubblewrap") || !existsSync("/usr/bin/npm"))("with a Node project", () => {
  test("the manual's page runs, and then its recipe for CI", { timeout: 400_000 }, async () => {
    const model = await scriptedModel({
      actor: [bash("grep -q Never /memory/AGENTS.md || touch src/one src/two src/six src/ten"), done()],
    });
    const home = folderWith({ "bin/rsi": `#!/bin/sh\nexec "${process.execPath}" "${MAIN}" "$@"` });
    const env = {
      PATH: `${home}/bin:${process.env.PATH}`,
      HOME: home,
      DOCKER_HOST: `unix://${home}/none`,
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: KEY,
    };
    const { folder, git, commit } = repositoryAt();
    const run = (script) =>
      promisify(execFile)("bash", ["-ec", script], { cwd: folder, env }).then(
        () => 0,
        (error) => error,
      );
    const recipe = readFileSync(packagePath("examples/ci/check-notes.sh"), "utf8");
    commit("First", {
      "package.json": "{}",
      "AGENTS.md": "Start at src/main.js.",
      "src/main.js": "",
      ".ci/check-notes.sh": recipe,
    });
    for (const name of ["one", "two", "six", "ten"])
      commit(`Add ${name}`, { [`src/${name}`]: name, [`${name}.test.js`]: `require("fs").statSync("src/${name}");` });
    const page = readFileSync(packagePath("docs/repository.md"), "utf8");

    expect(await run([...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join(""))).toBe(0);
    expect(readdirSync(join(folder, "report"))).toContain("report.md");

    git("add", "rsi.toml", "rsi-tasks");
    git("update-ref", "refs/remotes/origin/main", commit("Keep the tasks"));
    async function propose(files) {
      git("checkout", "--detach", "origin/main");
      commit("A pull request", files);
      return run(/^\$ (git show .*)/m.exec(page)[1]);
    }
    const before = model.requests.length;
    const hostile = { "rsi.toml": `reset = "touch ${home}/owned"`, ".ci/check-notes.sh": "true" };
    expect(await propose({ "src/more.js": "" })).toBe(0);
    expect(await propose({ ...hostile, "src/main.js": null })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("names src/main.js"),
    });
    expect(model.requests.length).toBe(before);
    expect(await propose({ ...hostile, "AGENTS.md": "Never add a file." })).toMatchObject({ code: 4 });
    expect(existsSync(join(home, "owned"))).toBe(false);
  });
});
