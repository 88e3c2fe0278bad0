import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { loadRepository } from "../../adapters/tasks/environment.ts";
import { saveProject } from "../../adapters/tasks/harbor/project.ts";
import { loadTask } from "../../adapters/tasks/harbor/task-folder.ts";
import { readImported } from "../../audits/memory/importing.ts";
import { Workspace } from "../../audits/workspace/workspace.ts";
import { readFolder } from "../../sandbox/files/folder.ts";
import { onBothBackends, onOneBackend } from "../support/backends.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, passIf, plan, practise } from "../support/model.ts";
import { repositoryAt } from "../support/repository.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const filesOf = async (path, options) =>
  Object.fromEntries(
    (await readFolder(loadRepository(path, options).files[0])).map((file) => [file.path, `${file.content}`]),
  );
const ONE_PROJECT = ({ round }) => (round === 1 ? practise({ p: "Work." }) : plan("stop"));

test("an environment has what git tracks at the ref, with submodules, from a worktree and a shallow clone too", async () => {
  const library = repositoryAt();
  library.commit("First", { "lib.txt": "lib" });
  const { folder, git, commit } = repositoryAt();
  const first = commit("First", { "a.txt": "old", ".gitignore": "ignored", "app/é ü.txt": "odd" });
  git("submodule", "add", library.folder, "vendor");
  commit("Second", {
    "a.txt": "new",
    "rsi.toml": "",
    ".env": "KEY=1",
    ...task("bench/t", "Secret.", { grader: "true" }),
  });
  write(folder, { ignored: "no", "a.txt": "uncommitted" });
  const [worktree, shallow] = [join(folderWith(), "w"), join(folderWith(), "s")];
  git("worktree", "add", "--detach", worktree);
  git("clone", "--depth=1", `file://${folder}`, shallow);

  const files = await filesOf(folder);
  expect(files).toEqual({
    "a.txt": "new",
    ".gitignore": "ignored",
    "app/é ü.txt": "odd",
    ".gitmodules": expect.any(String),
    "vendor/lib.txt": "lib",
  });
  expect(await filesOf(worktree)).toEqual(files);
  expect((await filesOf(folder, { ref: first }))["a.txt"]).toBe("old");
  expect(await filesOf(join(folder, "app"))).toEqual({ "é ü.txt": "odd" });
  expect(() => loadRepository(shallow)).toThrow("The submodule vendor");
  git("-C", shallow, "submodule", "update", "--init");
  expect(await filesOf(shallow)).toEqual(files);
  expect(() => loadRepository(shallow, { ref: first })).toThrow("has no commit");
  git("rm", "vendor");
  commit("Third");
  expect(await filesOf(folder, { ref: "HEAD~" })).toEqual(files);
  expect(() => loadRepository(folderWith())).toThrow("not a git repository");
});

test("what was imported is left out by its path in its own repository, and by its text under any name", async () => {
  const [{ folder, commit }, other] = [repositoryAt(), repositoryAt()];
  const first = commit("First", { "CLAUDE.md": "Rules.", "skill/run.sh": "old", "src/a": "" });
  commit("Second", { "CLAUDE.md": null, "AGENTS.md": "Rules.", "skill/run.sh": "new" });
  other.commit("First", { "src/b": "" });
  const workspace = workspaceWith();
  for (const path of [`${folder}/AGENTS.md`, `${folder}/skill`, `${other.folder}/src`])
    await workspace.json("memory", "import", path);
  const imported = await readImported(new Workspace(workspace.folder, { searchPath: process.env.PATH }));
  for (const ref of [first, "HEAD"]) expect(await filesOf(folder, { ref, imported })).toEqual({ "src/a": "" });
});

test("a saved project starts in the same folder of its repository, from wherever that is named", async () => {
  const { folder, commit } = repositoryAt();
  commit("First", { "web/a": "", "api/b": "" });
  const project = join(folderWith(), "p");
  await saveProject(
    project,
    { instruction: "Work.", environment: loadRepository(join(folder, "web")), files: [] },
    "unused",
  );
  for (const repo of [undefined, folder, join(folder, "api")])
    expect(
      (await readFolder((await loadTask(project, { repo })).environment.files[0])).map(({ path }) => path),
    ).toEqual(["a"]);
});

test("the content of Git LFS is brought along, or refused by name", async () => {
  const id = createHash("sha256").update("weights").digest("hex");
  const { folder, commit } = repositoryAt();
  commit("First", {
    ".gitattributes": "*.bin filter=lfs",
    "model.bin": `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize 7\n`,
  });
  expect(() => loadRepository(folder)).toThrow("model.bin is kept in Git LFS");
  write(folder, { [`.git/lfs/objects/${id.slice(0, 2)}/${id.slice(2, 4)}/${id}`]: "weights" });
  expect((await filesOf(folder))["model.bin"]).toBe("weights");
});

test.for([
  [
    { "pyproject.toml": "[project.optional-dependencies]\ntest = []" },
    "python:3.12-slim",
    "-e '.[test]'",
    "pytest -q {files}",
  ],
  [
    { "package.json": '{"scripts":{"test":"vitest"}}', "package-lock.json": "{}" },
    "node:22",
    "npm ci",
    "vitest run {files}",
  ],
  [{ "go.mod": "module m\n\ngo 1.22.1" }, "golang:1.22", "go mod download", "go test"],
  [{ "Cargo.toml": "", "package.json": "{}" }, "rust:1", "cargo test --no-run", "cargo test"],
])("init proposes a config for %j, and no toy", async ([files, image, setup, tests]) => {
  const { folder, json } = workspaceWith();
  repositoryAt(folder).commit("First", files);
  expect((await json("init")).created).toEqual(["rsi.toml"]);
  const text = readFileSync(join(folder, "rsi.toml"), "utf8");
  expect([parse(text), text]).toMatchObject([
    { repo: ".", setup: expect.stringContaining(setup), test: expect.stringContaining(tests) },
    expect.stringContaining(image),
  ]);
});

test("input past a limit is refused from its size", async () => {
  const { folder, rsi } = workspaceWith(task("ts/a", "Work.", { files: { big: "" } }));
  truncateSync(join(folder, "ts/a/environment/big"), 2 ** 40);
  for (const args of [
    ["tasks", "check", "ts"],
    ["run", "--agent", "nop", "--tasks", "ts"],
    ["memory", "import", "ts/a/environment"],
    ["memory", "import", "ts/a/environment/big"],
  ]) {
    const { code, stdout, stderr } = await rsi(...args);
    expect([code, stdout + stderr]).toEqual([2, expect.stringContaining("holds more than")]);
  }
});

onBothBackends((sandbox) => {
  test("set-up runs once, every role has its result, and a project stores no copy", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { "old/a": "a", "kept.txt": "k", "run.ps1": "ls", Dockerfile: "FROM nothing-of-this-name" });
    const code = commit("Second", { ".gitattributes": "*.ps1 text working-tree-encoding=UTF-16" });
    const work = "ls -A | grep -qx .git && rm -r old && mkdir old && echo b > old/b && rm kept.txt && cat /opt/stamp";
    const script = {
      curriculum: ONE_PROJECT,
      actor: [bash(work), done()],
      verifier: passIf('[ "$(ls old)" = b ] && [ ! -e kept.txt ] && [ -e /opt/stamp ]'),
    };
    const config = `repo = "${repo}"\nsetup = "mkdir -p /opt; date +stamp%N > /opt/stamp"\ntest = "grep stamp /opt/stamp {files}"`;
    const { json, rsi, model, folder } = await scripted(sandbox, script, { config });

    expect((await json("doctor")).checks.at(-1)).toMatchObject({ name: "tests", ok: true });
    expect(await json("doctor", "--test", "echo broken; false")).toMatchObject({ code: 2 });
    expect(await rsi("explore", "--broad", "--setup", "echo no compiler; false")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no compiler"),
    });
    expect(model.requests).toEqual([]);
    const { run, episodes } = await json("explore", "--broad");
    commit("Third", { "kept.txt": null });
    const project = join(folder, ".rsi/runs", run, "projects/p");
    const again = await json("run", "--tasks", project, "--verifier-view", "readonly");

    expect([episodes, again.attempts]).toMatchObject([[{ verdict: "pass" }], [{ verdict: "pass" }]]);
    expect(new Set(model.in("actor").flatMap(({ result }) => result.match(/stamp\d+/) ?? [])).size).toBe(1);
    expect([existsSync(join(project, "environment")), (await json("audit", "log")).commits[0].code]).toEqual([
      false,
      code,
    ]);
    expect((await json("clean", "--all")).bases).toBe(1);
  });
});

onOneBackend((sandbox) => {
  test("a large folder is stored once, and its generated tasks survive a commit and a clone", async () => {
    const files = Object.fromEntries(Array.from({ length: 120 }, (_, index) => [`env/f${index}`, `${index}`]));
    const curriculum = ({ round }) => (round === 1 ? practise({ p: "Work.", q: "Toil." }) : plan("stop"));
    const { json, rsi, folder } = await scripted(
      sandbox,
      { curriculum, verifier: passIf("[ -e f119 ]") },
      { files, config: 'environment = "env"' },
    );
    await json("explore", "--broad");
    await json("tasks", "generate", "--count", "2", "--out", "made");
    expect([".rsi/environments", "made/.environments"].map((path) => readdirSync(join(folder, path)).length)).toEqual([
      1, 1,
    ]);

    const { git, commit } = repositoryAt(join(folder, "made"));
    git("add", ".");
    commit("Tasks");
    git("clone", ".", "../clone");
    for (const path of ["made", "env", ".rsi/environments"]) rmSync(join(folder, path), { recursive: true });
    expect((await json("run", "--tasks", "clone")).attempts).toMatchObject([{ verdict: "pass" }, { verdict: "pass" }]);
    cpSync(join(folder, "clone/p"), join(folder, "moved/p"), { recursive: true, verbatimSymlinks: true });
    expect(await rsi("tasks", "check", "moved")).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("rsi tasks export"),
    });
  });

  test("stale notes are named with no model, and the next Curriculum hears of them", async () => {
    const { folder: repo, commit } = repositoryAt();
    commit("First", { "src/old.py": "", "src/kept.py": "", "tools/build.sh": "exit 0", "local.json": "" });
    const notes = {
      "notes/layout.md": "Edit `src/old.py`, and /app/src/kept.py. Results go to out/new.csv, settings to local.json.",
      "notes/build.sh": "sh tools/build.sh",
      "notes/show.sh": 'cat "$1"',
      "notes/usage.sh": "echo 'usage: usage.sh NAME'; exit 2",
    };
    const { json, model } = await scripted(sandbox, {}, { files: notes, config: `repo = "${repo}"` });
    await json("memory", "import", "notes");
    expect(await json("memory", "check")).toMatchObject({ code: 0, stale: [] });

    commit("Rework the build", {
      "src/old.py": null,
      "local.json": null,
      ".gitignore": "local.json",
      "tools/build.sh": "echo needs a target; exit 3",
    });

    expect([await json("memory", "check"), model.requests]).toMatchObject([
      {
        code: 1,
        stale: [
          { path: "layout.md", reason: expect.stringContaining("src/old.py") },
          { path: "build.sh", reason: expect.stringMatching(/worked at.*needs a target/) },
        ],
      },
      [],
    ]);
    await json("explore", "--broad");
    expect(model.in("curriculum")[0].opening).toMatch(
      /Rework the build.*tools\/build.sh.*layout.md: it names src\/old.py/s,
    );
  });
});
