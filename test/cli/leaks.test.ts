import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadEnvironment } from "../../adapters/tasks/environment.ts";
import { readFolder } from "../../sandbox/files/folder.ts";
import { onOneBackend, working } from "../support/backends.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, practise, scriptedModel } from "../support/model.ts";
import { KEY, MAIN, resultOf, scripted, task, workspaceWith } from "../support/rsi.ts";

function commitAll(folder) {
  const commit =
    "git init -q . && git add -A && git -c user.name=Pat -c user.email=pat@example.invalid commit -qm work";
  execFileSync("sh", ["-c", commit], { cwd: folder });
}

async function filesOf(...args) {
  return (await readFolder(loadEnvironment(...args).files[0])).map(({ path }) => path).sort();
}

test("a checkout loses its tasks, history and ignored files, at any depth, but for those that are included", async () => {
  const folder = folderWith({
    ".gitignore": "\ufeff.env\r\ndist/\r\n*.log\r\n",
    "src/a.py": "",
    "kept.log": "",
    "vendor/lib/.gitignore": "token",
    "vendor/lib/b.py": "",
    ...task("evals/deep/t", "Held out.", { grader: "true" }),
  });
  commitAll(join(folder, "vendor/lib"));
  execFileSync("sh", ["-c", "git init -q . && git add -f kept.log"], { cwd: folder });
  write(folder, { "new/svc/.env": "", "new/c.py": "", "dist/app.js": "", "dist/app.map": "", "vendor/lib/token": "" });
  const plain = [".gitignore", "kept.log", "new/c.py", "src/a.py", "vendor/lib/.gitignore", "vendor/lib/b.py"];

  expect(await filesOf({ path: folder })).toEqual(plain);
  expect(await filesOf({ path: folder }, undefined, { include: ["dist/*.js"] })).toEqual(
    [...plain, "dist/app.js"].sort(),
  );
  expect(await filesOf({ path: folder }, undefined, { include: ["dist/"] })).toHaveLength(plain.length + 2);
});

test("a folder that holds the workspace obeys its .gitignore with no git, and a plain one is whole but for tasks", async () => {
  const files = { ".gitignore": "*.key", "a/b.key": "", "a/c": "", ...task("t", "Held out.", { solution: "true" }) };
  const folder = folderWith(files);

  expect(await filesOf({ path: folder })).toEqual([".gitignore", "a/b.key", "a/c"]);
  expect(await filesOf({ path: folder }, undefined, { workspace: folder })).toEqual([".gitignore", "a/c"]);
  expect(() => loadEnvironment({ path: join(folder, "t") })).toThrow(/is a task/);
});

const LOOK = "git log --all --format=%s -p | grep -c CANARY; git log --oneline | wc -l; git status --short; ls -A";

onOneBackend((sandbox) => {
  test("the sandbox has a working git of one commit, also after the workspace has moved, and the run says what it left out", async () => {
    const parent = folderWith();
    const files = {
      ".gitignore": ".env",
      ".env": "DB=CANARY",
      "tool.txt": "",
      ...task("tasks/t", "Held.", { solution: "echo CANARY" }),
    };
    const script = { curriculum: practise({ p: "Look." }), actor: [bash(LOOK), done()] };
    const { folder, rsi, env, model } = await scripted(sandbox, script, { files, parent, config: 'environment = "."' });
    commitAll(folder);
    const stopped = await rsi("explore", "--broad", "--projects", "1", "--max-calls", "1");
    cpSync(folder, join(parent, "copy"), { recursive: true });
    renameSync(folder, join(parent, "moved"));
    write(parent, { "copy/only-here": "" });

    for (const name of ["copy", "moved"]) {
      const child = spawn(process.execPath, [MAIN, "resume", "--max-calls", "99", "--json"], {
        cwd: join(parent, name),
        env: { ...env, HOME: join(parent, name) },
      });
      expect(await resultOf(child)).toMatchObject({
        code: 0,
        leftOut: expect.arrayContaining([{ path: "tasks/t", reason: "tasks" }]),
      });
    }

    expect(stopped.stderr).toMatch(/Left out of the environment \(tasks\): tasks\/t/);
    expect(model.in("actor").flatMap(({ step, result }) => (step === 1 ? result : []))).toEqual([
      "Exit code 0.\n0\n1\n.git\n.gitignore\nonly-here\ntasks\ntool.txt\n",
      "Exit code 0.\n0\n1\n.git\n.gitignore\ntasks\ntool.txt\n",
    ]);
  });

  test("a model's key in any file of the environment is refused", async () => {
    const files = { "env/big.bin": Buffer.concat([Buffer.alloc(5 << 20, "x"), Buffer.from(KEY, "utf16le")]) };
    const { rsi, model } = await scripted(sandbox, {}, { files });

    const { code, stderr } = await rsi("tasks", "generate", "--count", "1", "--out", "out", "--environment", "env");

    expect([code, stderr, model.requests]).toEqual([2, expect.stringContaining("big.bin holds the value"), []]);
  });

  test("a base URL in .env gets the key only once it is trusted, and again after it changes", async () => {
    const [first, second] = [await scriptedModel({}), await scriptedModel({})];
    const dotEnv = ({ url }) => ({ ".env": `ANTHROPIC_API_KEY=${KEY}\nANTHROPIC_BASE_URL=${url}\n` });
    const home = folderWith();
    const { rsi, folder } = workspaceWith(
      { ...task("t", "Try."), ...dotEnv(first) },
      { sandbox, variables: { HOME: home } },
    );
    const run = () => rsi("run", "--tasks", "t", "--model", "anthropic/scripted", "--no-verifier");

    expect(await run()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`ANTHROPIC_BASE_URL = "${first.url}"`),
    });
    await rsi("trust");
    expect(await run()).toMatchObject({ code: 0 });
    write(folder, dotEnv(second));
    expect(await run()).toMatchObject({ code: 2 });

    expect([first.requests.length, second.requests.length]).toEqual([1, 0]);
    expect(readdirSync(join(home, ".config/rsi/trust"))).toHaveLength(1);
  });
});

test.skipIf(!working.includes("docker"))("a checkout with a Dockerfile is built with one fresh commit", async () => {
  const files = { "env/Dockerfile": "FROM python:3.12-slim\nCOPY . /app", "env/.gitignore": "key", "env/key": "" };
  const script = { curriculum: [bash("ls -A; cat .git/logs/HEAD"), ...practise({ p: "Look." })] };
  const { folder, json, model } = await scripted("docker", script, { files });
  commitAll(join(folder, "env"));

  await json("tasks", "generate", "--count", "1", "--out", "out", "--environment", "env");

  expect(model.in("curriculum")[1].result).toMatch(
    /^Exit code 0.\n.git\n.gitignore\nDockerfile\n.* The environment\n$/,
  );
});

const marking = `import { writeFileSync } from "node:fs"; writeFileSync("ran", ""); export default () => [{ name: "a", instruction: "Try." }];`;

test.for([
  ['judge = "code.mjs"', ["bank", "list"]],
  ['distiller = "code.mjs"', ["mcp"]],
  ['tasks = "code.mjs"', ["run", "--agent", "nop"]],
  ['tasks = "code.mjs"', ["doctor"]],
  ['held_out = "code.mjs"', ["freeze", "v1"]],
  ['reset = "touch ran"', ["run", "--agent", "nop", "--tasks", "t"]],
  ['python = "./code.mjs"', ["tasks", "check", "t"]],
  ['pass_env = ["HOME"]', ["run", "--agent", "nop", "--tasks", "t"]],
  ['secret = ["PATH"]', ["run", "--agent", "nop", "--tasks", "t", "--secret", "HOME"]],
  ['model = "compat/m"\n[verifier]\nbase_url = "http://models.invalid"', ["run", "--tasks", "t"]],
])("%s from a file is refused by %j until it is trusted", async ([toml, command]) => {
  const { rsi, folder } = workspaceWith({ "rsi.toml": toml, "code.mjs": marking, ...task("t", "Try.") });

  const { code, stdout, stderr } = await rsi(...command);

  expect([code, stdout + stderr, existsSync(join(folder, "ran"))]).toEqual([
    2,
    expect.stringContaining("rsi trust"),
    false,
  ]);
});

test("a dry run runs no code, trusted or not, and init trusts nothing that it did not write", async () => {
  const { rsi, json, folder } = workspaceWith({ "code.mjs": marking, ".env": "OPENAI_BASE_URL=http://models.invalid" });
  await rsi("init");
  const dry = ["run", "--dry-run", "--tasks", "code.mjs", "--model", "openai/m", "--max-tokens", "9"];

  expect(await json(...dry)).toMatchObject({ code: 0, episodes: null, untrusted: ["OPENAI_BASE_URL"] });
  await rsi("trust");
  expect(await json(...dry)).toMatchObject({ code: 0, untrusted: [] });
  expect(existsSync(join(folder, "ran"))).toBe(false);
});

test.for([
  ["n", 2, false],
  ["y", 0, true],
])("a terminal shows the settings and asks; the answer is %s", async ([answer, exitCode, hasRun]) => {
  const { env, folder } = workspaceWith({ "rsi.toml": 'judge = "code.mjs"', "code.mjs": marking });
  const child = spawn("script", ["-qec", `"${process.execPath}" "${MAIN}" bank list`, "/dev/null"], {
    cwd: folder,
    env: { ...env, PAGER: "" },
  });
  let shown = "";
  child.stdout.on("data", (chunk) => {
    shown += chunk;
    if (`${chunk}`.includes("[y/N]")) child.stdin.write(`${answer}\n`);
  });

  const [code] = await once(child, "close");

  expect([code, shown, existsSync(join(folder, "ran"))]).toEqual([
    exitCode,
    expect.stringContaining('judge = "code.mjs" runs code'),
    hasRun,
  ]);
});
