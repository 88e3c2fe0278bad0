import { accessSync, constants } from "node:fs";
import { describe, expect, test } from "vitest";
import { diagnose } from "../../sandbox/bubblewrap/diagnose.ts";
import { DEFAULT_IMAGE } from "../../sandbox/contract.ts";
import { shell } from "../../sandbox/transfer.ts";
import { openBackend, working } from "../support/backends.ts";
import { bash, done, passIf, practise } from "../support/model.ts";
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
