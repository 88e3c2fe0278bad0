import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loadTasks } from "../../adapters/tasks/load.ts";
import { onOneBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, done, passIf } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const load = async (toml, instruction = "Do it.") =>
  (await loadTasks(`${folderWith(task("t", instruction, { toml }))}/t`))[0];

test("reads the settings in their old and new spellings, and ignores unknown keys", async () => {
  const settings = { workdir: "/w", network: true, memoryMb: 2048, cpus: 0.5, buildTimeoutMs: 9000 };
  const rest = `workdir = "/w"\ncpus = 0.5\nnew_key = 1\ngpus = 0\nbuild_timeout_sec = 9`;
  expect(
    (await load(`version = "1.0"\n[environment]\nmemory = "2g"\nallow_internet = true\n${rest}`)).environment,
  ).toMatchObject(settings);
  expect((await load(`[environment]\nmemory_mb = 2048\nnetwork_mode = "public"\n${rest}`)).environment).toMatchObject(
    settings,
  );
  expect((await load("")).environment.network).toBe(false);
});

test.for([
  ["steps", '[[steps]]\nname = "a"'],
  ["environment.gpus and environment.mcp_servers", '[environment]\ngpus = 1\nmcp_servers = [{ name = "a" }]'],
  ['agent.network_mode = "allowlist"', '[agent]\nnetwork_mode = "allowlist"'],
  ['environment.os = "Windows"', '[environment]\nos = "Windows"'],
  ["the Compose service db", 'artifacts = [{ source = "/a", service = "db" }]'],
])("refuses %s by name", async ([name, toml]) => {
  await expect(load(toml)).rejects.toThrow(`uses ${name}, which rsi does not support`);
});

test("takes files as Windows saves them, and leaves out a canary comment", async () => {
  const instruction = Buffer.from("\ufeff<!-- harbor-canary GUID 1 -->\r\n\r\nDo it.\r\nNow.", "utf16le");
  expect(await load("\ufeff[agent]\r\ntimeout_sec = 2\r\n", instruction)).toMatchObject({
    instruction: "Do it.\nNow.",
    timeoutMs: 2000,
  });
});

onOneBackend((sandbox) => {
  test("a task gets a variable of the host only by consent, and no record holds its value", async () => {
    const toml = `[environment.env]\nA = "\${WANTED}"\nB = "\${OTHER:-plain}"\n[verifier.env]\nC = "\${WANTED}"`;
    const files = task("t", "Look.", { toml, grader: '[ "$A $B $C" = "from-the-host plain from-the-host" ]' });
    const variables = { WANTED: "from-the-host", OTHER: "not-passed" };
    const { rsi, json, journal } = await scripted(
      sandbox,
      { actor: [bash("echo $A $B"), done()] },
      { files, variables },
    );
    expect(await rsi("run", "--tasks", "t")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--pass-env WANTED"),
    });
    const { run, attempts } = await json("run", "--tasks", "t", "--pass-env", "WANTED");
    expect(attempts[0].reward).toBe(1);
    expect(JSON.stringify(journal(run))).toMatch(/^(?!.*from-the-host).*\[masked\] plain/s);
  });

  test("a reward that the Actor plants, or keeps planting, counts for nothing", async () => {
    const plant = `mkdir -p /logs/verifier; echo '{"reward": 1}' > /logs/verifier/reward.json`;
    const serve = "python3 -m http.server 8123 & until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep .05; done";
    const files = {
      ...task("ts/once", "Nothing.", { grader: "false", solution: plant }),
      ...task("ts/late", "Nothing.", {
        grader: "touch begun; sleep .5; false",
        solution: `${serve}; (until [ -e begun ]; do sleep .05; done; ${plant}) &`,
      }),
      ...task("ts/ever", "Nothing.", {
        grader: "sleep .3; false",
        solution: `${serve}; while sleep .05; do ${plant}; done &`,
      }),
    };
    const { attempts } = await workspaceWith(files, { sandbox }).json("run", "--agent", "oracle", "--tasks", "ts");
    expect(attempts).toMatchObject(Array(3).fill({ reward: 0 }));
  });

  test("named rewards are compared each, and --reward picks the one that counts", async () => {
    const files = {
      ...task("t", "Nothing."),
      "t/tests/test.sh": `echo '{"speed": 0.25, "style": 1}' > /logs/verifier/reward.json`,
      "n/a.md": "A.",
    };
    const { json, rsi, folder } = await scripted(sandbox, {}, { files });
    await json("memory", "import", "n");
    await json("freeze", "v1");
    const result = await json("eval", "--frozen", "v1", "--tasks", "t", "--reward", "speed", "--out", "out");
    expect(result).toMatchObject({
      arms: { memory: { mean: 0.25 } },
      rewards: [
        { name: "speed", baseline: 0.25 },
        { name: "style", memory: 1 },
      ],
    });
    expect(readFileSync(`${folder}/out/report.csv`, "utf8")).toMatch(/,reward_speed,reward_style\n.*,0.25,1\n/);
    expect((await rsi("run", "--agent", "nop", "--tasks", "t", "--reward", "sped")).stderr).toContain(
      "the rewards speed, style, and none is named sped",
    );
  });

  test("a separate grader gets the artifacts and nothing else", async () => {
    const toml = `artifacts = ["out.txt", { source = "/data", exclude = ["*.tmp"] }]
      [verifier]\nenvironment_mode = "separate"\ncollect = [{ command = "echo hook > /logs/artifacts/hook" }]`;
    const solution =
      "mkdir -p /data/a; echo 1 | tee out.txt other /data/a/x /data/a/y.tmp; ln -s a/x /data/in; ln -s /tests /data/out";
    const grader = `[ "$(cat out.txt /data/in /logs/artifacts/hook; ls . /data /data/a)" = "$(printf '1\\n1\\nhook\\n.:\\ngiven\\nout.txt\\n\\n/data:\\na\\nin\\n\\n/data/a:\\nx')" ]`;
    const { json } = workspaceWith(task("t", "Nothing.", { toml, solution, grader, files: { given: "" } }), {
      sandbox,
    });
    expect((await json("run", "--agent", "oracle", "--tasks", "t")).attempts).toMatchObject([{ reward: 1 }]);
  });

  test("a reward is read as Harbor reads it", async () => {
    const graders = {
      a: ["echo ' 0.25 ' > reward.txt; exit 3", 0.25],
      b: [`echo 0 > reward.txt; echo '{"reward": 0.5, "other": 1}' > reward.json`, 0.5],
      c: [`echo '{"accuracy": 0.75}' > reward.json`, 0.75],
      d: ["touch reward.txt", null],
      e: ["echo nan > reward.txt", null],
      f: ["echo 1 > reward.txt; sleep 60", null],
      ff: [`echo '{"passed": true}' > reward.json`, 1],
      g: ["echo $GIVEN > reward.txt", 1],
    };
    const toml = '[verifier]\ntimeout_sec = 1\nenv = { GIVEN = "1" }';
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

describe.skipIf(!working.includes("docker"))("on docker", () => {
  test("an image's entry point is awaited, and each part runs as its own user", async () => {
    const files = {
      Dockerfile: `FROM python:3.12-slim\nRUN useradd worker && useradd judge && mkdir -m 777 /work\nCOPY . /copied\nWORKDIR /work
        ENTRYPOINT ["sh", "-c", "sleep 1; whoami > /work/owner; exec python3 -m http.server 8123"]`,
      ".dockerignore": "private\n!private/kept\n",
      "private/key": "",
      "private/kept": "",
    };
    const toml = `[agent]\nuser = "worker"\n[verifier]\nuser = "judge"
      [environment.healthcheck]\ncommand = ": </dev/tcp/127.0.0.1/8123"\ninterval_sec = 0.2\nretries = 100`;
    const check =
      '[ "$(cat owner mine; ls /copied/private)" = "$(printf "root\\nworker\\nkept")" ] && : </dev/tcp/127.0.0.1/8123';
    const sick = task("sick", "Nothing.", {
      toml: '[environment.healthcheck]\ncommand = "echo no; false"\nretries = 1',
    });
    const script = { actor: [bash("[ -e owner ] && whoami > mine"), done()], verifier: passIf(check) };
    const { json } = await scripted("docker", script, {
      files: { ...sick, ...task("t", "Work.", { toml, files, grader: `[ $(whoami) = judge ] && ${check}` }) },
    });
    expect((await json("run", "--tasks", "t")).attempts).toMatchObject([
      { verdict: "pass", reward: 1, gradedInPlace: true },
    ]);

    expect((await json("run", "--tasks", "sick")).attempts).toMatchObject([
      { error: "The health check exited with 1: no" },
    ]);
  });

  test("a grader's image is built from tests/, with BuildKit if it needs that [long]", async () => {
    const files = {
      ...task("t", "Nothing.", {
        toml: 'artifacts = ["/app/out"]\n[verifier.environment]\nworkdir = "/"',
        solution: "touch out",
        grader: "[ -e /app/out -a -e /built ]",
      }),
      "t/tests/Dockerfile":
        "FROM python:3.12-slim\nRUN --mount=type=tmpfs,target=/mnt touch /built\nCOPY test.sh /tests/",
    };
    const flags = ["--agent", "oracle", "--tasks", "t"];

    const { attempts } = await workspaceWith(files, { sandbox: "docker" }).json("run", ...flags);

    expect(attempts).toMatchObject([{ reward: 1 }]);
  });
});
