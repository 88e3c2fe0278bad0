import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { accessSync, constants, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect, createServer as createNetServer } from "node:net";
import { pipeline } from "node:stream";
import { attempt } from "es-toolkit/util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { diagnose } from "../../sandbox/bubblewrap/diagnose.ts";
import { DEFAULT_IMAGE } from "../../sandbox/contract.ts";
import { openDocker } from "../../sandbox/docker/backend.ts";
import { shell } from "../../sandbox/transfer.ts";
import { openBackend, working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { bash, call, done, passIf, practise } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

describe.skipIf(!working.includes("bubblewrap"))("bubblewrap", () => {
  test("hides masked paths inside system folders, under each of their names, and the host's secrets in /etc", async () => {
    const masked = ["/usr/share/doc", "/usr/lib/os-release"];
    for (const path of masked) accessSync(path, constants.R_OK);
    const backend = await openBackend("bubblewrap", masked);
    await using sandbox = await backend.start({
      environment: { files: [], variables: {}, network: false },
      network: false,
    });

    const { output } = await shell(
      sandbox,
      "{ ls /usr/share/doc; cat /usr/lib/os-release /lib/os-release /etc/shadow; touch /usr/x && echo wrote; } 2>/dev/null; ls /etc/hosts",
    );

    expect(`${output}`).toBe("/etc/hosts\n");
  });

  test("leaves no process behind, at whatever moment its host is killed", async () => {
    const mark = `/no-such-folder-${randomUUID()}`;
    const program = `import { openBubblewrap } from "${packagePath("dist/sandbox/bubblewrap/backend.js")}";
      const backend = await openBubblewrap({ workspace: process.argv[1], masked: [], searchPath: "/usr/bin:/bin:${mark}" });
      const launch = { environment: { files: [], variables: {}, network: false }, network: false };
      const busy = { language: "sh", code: "sleep 99 & kill -STOP -1", timeoutMs: 99000, maxOutputBytes: 9 };
      for (let count = 0; count < 24; count++) backend.start(launch).then((sandbox) => sandbox.run(busy));
      setTimeout(() => process.kill(process.pid, "SIGKILL"), process.argv[2]);`;
    const isMarked = (pid) => attempt(() => readFileSync(`/proc/${pid}/environ`, "utf8"))[1]?.includes(mark);

    for (const ms of [20, 40, 60, 80, 100, 130, 160, 200, 250, 600]) {
      const options = { env: { TMPDIR: folderWith() } };
      expect(
        spawnSync(process.execPath, ["--input-type=module", "-e", program, folderWith(), `${ms}`], options).signal,
      ).toBe("SIGKILL");
    }

    await vi.waitFor(() => expect(readdirSync("/proc").filter(isMarked)).toEqual([]), 20_000);
  });

  test("is chosen when no engine answers, and the choice is printed", async () => {
    const { rsi } = workspaceWith(task("t", "Nothing."));
    expect((await rsi("run", "--agent", "nop", "--tasks", "t")).stderr).toContain(", on bubblewrap.");
  });
});

test.for([
  [{ code: "ENOENT" }, {}, /not installed/, /apt-get install bubblewrap/],
  [
    { stderr: "setting up uid map: Permission denied" },
    { "kernel.apparmor_restrict_unprivileged_userns": "1" },
    /AppArmor/,
    /sysctl -w kernel.apparmor.*=0/,
  ],
  [{ stderr: "No permissions to create new namespace" }, {}, /unprivileged container/, /--privileged/],
])("a bubblewrap that fails with %j gets its cause and fix", ([failure, settings, cause, fix]) => {
  expect(diagnose(failure, (name) => settings[name])).toMatchObject({
    message: expect.stringMatching(cause),
    fix: expect.stringMatching(fix),
  });
});

describe.skipIf(!working.includes("docker"))("docker", () => {
  test("is chosen when an engine answers, and builds a Dockerfile for projects to run in", async () => {
    const script = {
      curriculum: [bash("mkdir -p /practice/p; echo own > /practice/p/own"), ...practise({ p: "Join them." })],
      actor: [bash("cat /built own > joined"), done()],
      verifier: passIf('[ "$(cat /srv/joined | tr -d "\\n")" = builtown ]'),
    };
    const files = { "env/Dockerfile": `FROM ${DEFAULT_IMAGE}\nCOPY built /\nWORKDIR /srv`, "env/built": "built" };
    const { json } = await scripted("docker", script, { files });

    const result = await json("explore", "--broad", "--environment", "env", "--projects", "1", "--sandbox", "auto");

    expect(result).toMatchObject({ sandbox: "docker", episodes: [{ verdict: "pass" }] });
  });

  const STEPS = [bash("echo made > work; id -u"), call("run", { language: "python", code: "print(6 * 7)" }), done()];
  test.for([
    ["no Python", "RUN rm -f /usr/bin/python3* /usr/local/bin/python3*", [/^Exit code 0.\n0/, /code 127.*python3/s]],
    ["no Bash", "RUN rm /usr/bin/bash", [/^Exit code 0.\n.*no bash, so sh runs/, /42/]],
    ["a user who is not root", "USER 4321", [/^Exit code 0.\n4321/, /42/]],
  ])("an image with %s gives truthful results, and a whole episode", async ([, line, results]) => {
    const script = {
      curriculum: practise({ p: "Make it." }),
      actor: STEPS,
      verifier: passIf("test -e work"),
      distil: [bash("cp work /memory"), done()],
    };
    const files = { "env/Dockerfile": `FROM ${DEFAULT_IMAGE}\n${line}` };
    const { json, model, git } = await scripted("docker", script, { files });

    const { episodes } = await json("explore", "--broad", "--environment", "env", "--projects", "1");

    expect(episodes.map(({ error }) => error)).toEqual([undefined]);

    expect(
      model
        .in("actor")
        .slice(1)
        .map(({ result }) => result),
    ).toEqual(results.map((one) => expect.stringMatching(one)));
    expect(git("log", "-1", "--format=%s", "main", "--", "notes/work")).toBe("Learn from p (pass)");
  });

  test("one sweep removes a whole chain of checkpoints", async () => {
    const backend = await openDocker({ variables: process.env, workspace: folderWith() });
    const launch = { environment: { files: [], variables: {}, network: false }, network: false };
    const chain = [];
    for (const name of ["a", "b", "c"]) {
      await using sandbox = await backend.start({ ...launch, from: chain.at(-1) });
      await shell(sandbox, `touch /${name}`);
      chain.push(await sandbox.checkpoint());
    }

    expect(await backend.sweep(new Set())).toMatchObject({ checkpoints: 3 });
    expect(await backend.adopt(chain[0].id)).toBeUndefined();
  });

  test("reports a failed pull with the engine's reason, before the run starts", async () => {
    const registry = createServer((_, response) => response.writeHead(404).end());
    await once(registry.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void registry.close());
    const toml = `[environment]\ndocker_image = "127.0.0.1:${registry.address().port}/absent"`;
    const { rsi } = workspaceWith(task("t", "Nothing.", { toml }), { sandbox: "docker" });
    expect(await rsi("run", "--agent", "nop", "--tasks", "t")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/could not pull the image .*absent.*404.*docker pull/s),
    });
  });

  test.for(["socket", "port"])("finds the engine through a context that names a %s", async (kind) => {
    const socket = process.env.DOCKER_HOST.replace("unix://", "");
    const relay = createNetServer({ allowHalfOpen: true }, (client) =>
      pipeline(client, connect({ path: socket, allowHalfOpen: true }), client, () => {}),
    );
    await once(relay.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void relay.close());
    const host = kind === "socket" ? process.env.DOCKER_HOST : `tcp://127.0.0.1:${relay.address().port}`;
    const { json, env } = workspaceWith(task("t", "Nothing.", { grader: "test -e a", solution: "touch a" }), {
      variables: { DOCKER_HOST: undefined, DOCKER_CONTEXT: "mine" },
    });
    execFileSync("docker", ["context", "create", "mine", "--docker", `host=${host}`], {
      env: { PATH: env.PATH, HOME: env.HOME },
      stdio: "ignore",
    });

    const result = await json("run", "--agent", "oracle", "--tasks", "t");

    expect(result).toMatchObject({ sandbox: "docker", attempts: [{ reward: 1 }] });
  });

  test("reports a failed build with the engine's reason, before the run starts", async () => {
    const { rsi } = workspaceWith(
      task("t", "Nothing.", { files: { Dockerfile: `FROM ${DEFAULT_IMAGE}\nCOPY absent /` } }),
      { sandbox: "docker" },
    );
    expect(await rsi("run", "--agent", "nop", "--tasks", "t")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/could not build.*absent/),
    });
  });
});
