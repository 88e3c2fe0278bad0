import { execFile, spawn } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { readRecording } from "../../adapters/models/replay.ts";
import { packagePath } from "../../primitives/installation.ts";
import { hashFolder } from "../../sandbox/files/folder.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { urlOf } from "../support/rsi.ts";

// Those of `npm test` would tie the installs below to this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

async function sh(cwd, script, variables = {}) {
  const { stdout } = await promisify(execFile)("sh", ["-ec", script], {
    cwd,
    env: { ...env, ...variables },
    maxBuffer: 1 << 24,
  }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

async function installed(...specs) {
  const folder = folderWith({ "package.json": '{"type": "module"}' });
  await sh(folder, `npm install --prefer-offline --no-audit --no-fund ${specs.join(" ")}`);
  return folder;
}

/** A repository of the files as they are now, committed or not. */
async function repository() {
  const folder = folderWith();
  const files = await sh(packagePath(), "git ls-files -z --cached --others --exclude-standard");
  for (const path of files.split("\0").filter((name) => name && existsSync(packagePath(name))))
    cpSync(packagePath(path), join(folder, path));
  await sh(folder, "git init -q; git add -A; git -c user.name=Pat -c user.email=pat@example.invalid commit -qm All");
  return folder;
}

test("the public types compile, and need no types that a user would lack", async () => {
  const tsc = "node_modules/.bin/tsc --ignoreConfig --noEmit --listFiles --strict --module nodenext --types node";

  const files = await sh(packagePath(), `${tsc} dist/runtime/index.d.ts dist/runtime/bank/index.d.ts`);

  expect(new Set(files.match(/@types\/[\w-]+/g))).toEqual(new Set(["@types/node"]));
});

onOneBackend((sandbox) => {
  test("from npm pack and from a git URL, the demo, the page and the library work [long]", {
    timeout: 800_000,
  }, async () => {
    const source = await repository();
    const fromGit = await installed(`git+file://${source}`);
    await sh(source, `ln -s "${packagePath("node_modules")}" node_modules; npm pack --silent`);
    const packed = await installed(`${source}/rsi-runtime-*.tgz`, "@types/node@20");
    const hashOf = (folder) => hashFolder({ path: join(folder, "node_modules/rsi-runtime") });
    // They hold the same bytes, so that the long demo need run in only one.
    expect(await hashOf(fromGit)).toBe(await hashOf(packed));

    const demo = JSON.parse(
      await sh(packed, `node_modules/.bin/rsi demo --sandbox ${sandbox} --json`, { TMPDIR: folderWith() }),
    );
    const { rewards } = readRecording(packagePath("examples/depot/recording.json"));
    expect(demo).toMatchObject({
      replay: true,
      executed: true,
      diff: expect.stringMatching(/^\+\S/m),
    });
    // Bubblewrap has the host's programs, which may be more than the recording's image had.
    expect(demo.differences.filter((line) => !line.endsWith("for want of a program there"))).toEqual([]);
    expect(Object.fromEntries(demo.eval.attempts.map(({ id, reward }) => [`eval/${id}`, reward]))).toEqual(rewards);

    for (const folder of [packed, fromGit]) {
      const view = spawn(join(folder, "node_modules/.bin/rsi"), ["view", "--port", "0", "--json"], {
        cwd: demo.workspace,
      });
      onTestFinished(() => void view.kill());
      const url = await urlOf(view);
      expect(await (await fetch(`${url}main.js`)).text()).toBe(readFileSync(packagePath("dist/page/main.js"), "utf8"));
      expect(await (await fetch(`${url}data?key=home`)).json()).toMatchObject({ snapshots: ["demo"] });
    }

    cpSync(join(import.meta.dirname, "consumer.ts"), join(packed, "consumer.ts"));
    const compile = `"${packagePath("node_modules/.bin/tsc")}" --strict --module nodenext --target es2022 --types node consumer.ts`;
    expect(await sh(packed, `${compile}; node consumer.js`, { NO_COLOR: "1" })).toBe("1 0\n");
  });
});
