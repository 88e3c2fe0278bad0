import { execFile, spawn } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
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
  test("installed as the README says, from a clone or a git URL, the demo, the page and the library work [long]", {
    timeout: 800_000,
  }, async () => {
    const source = await repository();
    const fromGit = folderWith();
    await sh(fromGit, `npm install --global --prefix . --ignore-scripts "$(npm pack --silent git+file://${source})"`);
    await sh(source, `ln -s "${packagePath("node_modules")}" node_modules; npm pack --silent`);
    const packed = await installed(`${source}/rsi-runtime-*.tgz`, "@types/node@20");

    for (const rsi of [join(fromGit, "bin/rsi"), join(packed, "node_modules/.bin/rsi")]) {
      const demo = JSON.parse(await sh(packed, `${rsi} demo --sandbox ${sandbox} --json`, { TMPDIR: folderWith() }));
      expect(demo).toMatchObject({ replay: true, differences: [], eval: { effect: { conclusion: "helps" } } });
      const view = spawn(rsi, ["view", "--port", "0", "--json"], { cwd: demo.workspace });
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
