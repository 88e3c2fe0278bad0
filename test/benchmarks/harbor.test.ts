import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { listTasks } from "../../adapters/tasks/load.ts";
import { packagePath } from "../../primitives/installation.ts";
import { folderWith } from "../support/folders.ts";
import { bash, call, done, passIf } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";
import { CACHE, execute, pythonOf, upstream } from "./upstream.ts";

const PUBLIC_TASKS = process.env.RSI_TEST_HARBOR_TASKS;

/** The rewards that the real Harbor gives, by the tasks' names. */
async function underHarbor(tasks, agent) {
  const home = folderWith({ "host.yaml": "services:\n  main:\n    network_mode: none\n    stop_grace_period: 0s\n" });
  mkdirSync(`${home}/cli-plugins`);
  symlinkSync(`${CACHE}/tools/bin/docker-compose`, `${home}/cli-plugins/docker-compose`);
  const env = {
    ...process.env,
    DOCKER_CONFIG: home,
    DOCKER_BUILDKIT: "0",
    HARBOR_TELEMETRY: "0",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
  };
  const flags = ["-o", home, "--job-name", "job", "-n", "2", "-y", "--extra-docker-compose", `${home}/host.yaml`];
  await execute(`${CACHE}/harbor/bin/harbor`, ["run", "-p", tasks, "-a", agent, ...flags], { env });
  const results = readdirSync(`${home}/job`)
    .map((trial) => `${home}/job/${trial}/result.json`)
    .filter(existsSync);
  return Object.fromEntries(
    results
      .map((path) => JSON.parse(readFileSync(path, "utf8")))
      .map(({ config, verifier_result }) => [basename(config.task.path), verifier_result?.rewards.reward ?? null]),
  );
}

async function expectSameRewards(tasks, least) {
  const { json } = workspaceWith({}, { sandbox: "docker" });
  for (const [agent, reward] of [
    ["oracle", 1],
    ["nop", 0],
  ]) {
    const { attempts } = await json("run", "--tasks", tasks, "--agent", agent, "--docker-network", "host");
    expect(Object.fromEntries(attempts.map((one) => [one.task, one.reward]))).toEqual(await underHarbor(tasks, agent));
    expect(attempts.filter((one) => one.reward === reward).length).toBeGreaterThanOrEqual(least);
  }
}

upstream("with the real Harbor", [], () => {
  test("the bundled tasks get the same rewards", async () => {
    const copies = folderWith();
    await workspaceWith({}, { sandbox: "docker" }).json(
      "run",
      "--tasks",
      packagePath("examples/desktop"),
      "--agent",
      "nop",
      "--docker-network",
      "host",
    );
    for (const path of ["examples/desktop", "cli/templates"]) {
      for (const { name, place } of (await listTasks(packagePath(path))).entries) {
        cpSync(place, join(copies, name), { recursive: true });
        // For this, Harbor pulls two images of its own. The overlay cuts the network instead.
        const config = join(copies, name, "task.toml");
        writeFileSync(config, readFileSync(config, "utf8").replace('network_mode = "no-network"', ""));
      }
    }
    await expectSameRewards(copies, 2);
  });

  test.skipIf(!PUBLIC_TASKS)("public tasks get the same rewards", () => expectSameRewards(PUBLIC_TASKS, 15));

  test("every trajectory of a run passes its validator", async () => {
    const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    const actor = [
      bash(`echo ${png} | base64 -d > a.png`),
      call("look", { path: "a.png" }),
      call("run", ["no object"]),
      { text: "Thinking." },
      done(),
    ];
    const { json } = await scripted(
      "docker",
      { actor, verifier: passIf("true") },
      { files: task("t", "Look.", { grader: "true" }) },
    );
    await json("run", "--tasks", "t", "--learn");
    const { files } = await json("runs", "last", "--export", "atif");
    expect(files.length).toBeGreaterThanOrEqual(2);
    for (const file of files) await execute(pythonOf("harbor"), ["-m", "harbor.utils.trajectory_validator", file]);
    expect(readFileSync(files[0], "utf8")).toContain('"media_type": "image/png"');
  });
});
