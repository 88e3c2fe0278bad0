import { expect, test } from "vitest";
import { loadTasks } from "../../adapters/tasks/harbor.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { task, workspaceWith } from "../support/rsi.ts";

const load = async (toml, instruction = "Do it.") =>
  (await loadTasks(`${folderWith(task("t", instruction, { toml }))}/t`))[0];

test("reads the settings in their old and new spellings, and ignores unknown keys", async () => {
  const settings = { workdir: "/w", network: true, memoryMb: 2048, cpus: 0.5, variables: { A: "b" } };
  const rest = `workdir = "/w"\ncpus = 0.5\nnew_key = 1\nenv = { A = "\${HOME:-b}" }`;
  expect(
    (await load(`version = "1.0"\n[environment]\nmemory = "2g"\nallow_internet = true\n${rest}`)).environment,
  ).toMatchObject(settings);
  expect((await load(`[environment]\nmemory_mb = 2048\nnetwork_mode = "public"\n${rest}`)).environment).toMatchObject(
    settings,
  );
  expect((await load("")).environment.network).toBe(false);
});

test("passes no variable of the host", async () => {
  await expect(load(`[environment.env]\nA = "\${HOME}"`)).rejects.toThrow("asks for the host's variable HOME");
});

test("takes files as Windows saves them, and leaves out a canary comment", async () => {
  const instruction = Buffer.from("\ufeff<!-- harbor-canary GUID 1 -->\r\n\r\nDo it.\r\nNow.", "utf16le");
  expect(await load("\ufeff[agent]\r\ntimeout_sec = 2\r\n", instruction)).toMatchObject({
    instruction: "Do it.\nNow.",
    timeoutMs: 2000,
  });
});

onOneBackend((sandbox) => {
  test("a reward is read as Harbor reads it", async () => {
    const graders = {
      a: ["echo ' 0.25 ' > reward.txt; exit 3", 0.25],
      b: [`echo 0 > reward.txt; echo '{"reward": 0.5, "other": 1}' > reward.json`, 0.5],
      c: [`echo '{"accuracy": 0.75}' > reward.json`, 0.75],
      d: ["touch reward.txt", null],
      e: ["echo nan > reward.txt", null],
      f: ["echo 1 > reward.txt; sleep 60", null],
      g: ["echo $GIVEN > reward.txt", 1],
    };
    const toml = '[verifier]\ntimeout_sec = 3\nenv = { GIVEN = "1" }';
    const files = Object.entries(graders).map(([name, [code]]) => ({
      ...task(`ts/${name}`, "Nothing.", { toml }),
      [`ts/${name}/tests/test.sh`]: `\ufeff#!/bin/bash\r\ncd /logs/verifier\r\n${code}\r\n`,
    }));
    const { json } = workspaceWith(Object.assign({}, ...files), { sandbox });

    const { attempts } = await json("run", "--agent", "nop", "--tasks", "ts");

    expect(attempts.map(({ reward, error }) => [reward, Boolean(error)])).toEqual(
      Object.values(graders).map(([, reward]) => [reward, reward === null]),
    );
  });
});
