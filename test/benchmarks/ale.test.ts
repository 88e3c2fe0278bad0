import { readdirSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { openRemote } from "../../sandbox/remote/backend.ts";
import { conformance } from "../support/conformance.ts";
import { write } from "../support/folders.ts";
import { bash, call, done, passIf, silence } from "../support/model.ts";
import { MAIN, scripted, task } from "../support/rsi.ts";
import { ALE, startGuest } from "./guest.ts";
import { execute, pythonOf, upstream } from "./upstream.ts";

const DATA = "/media/user/data/agenthle/mini/add/base";
const taskOn = (os) => `import cua_bench as cb

@cb.tasks_config(split="train")
def load():
    metadata = dict(domain_name="mini", task_name="add", variant_name="base", input_dir="${DATA}/input", reference_dir="${DATA}/reference")
    return [cb.Task(description="Add the numbers.", metadata=metadata, computer={"provider": "computer", "setup_config": {"os_type": "${os}"}})]

@cb.setup_task(split="train")
async def start(task, session):
    await session.write_file("${DATA}/input/numbers", "2 + 3")

@cb.evaluate_task(split="train")
async def evaluate(task, session):
    is_there = await session.file_exists("${DATA}/output/sum")
    return [float(is_there and await session.read_file("${DATA}/output/sum") == await session.read_file("${DATA}/reference/sum"))]
`;
const ADD = `! ls ${DATA}/reference && echo $(($(cat ${DATA}/input/numbers))) > ${DATA}/output/sum`;

upstream("with the real guest server of Agents' Last Exam", [], () => {
  let guest = null;
  const variables = { RSI_GUEST_PASSWORD: "password", CUA_TELEMETRY: "0", CUA_TELEMETRY_ENABLED: "false" };
  beforeAll(async () => {
    guest = await startGuest("ale");
  }, 900_000);
  afterAll(() => guest.stop());

  describe("conformance", () => conformance(() => openRemote("ale", { guests: [guest.url], variables })));

  test("a readonly view has no way back to root, to the guest server, or to what the Actor saw", async () => {
    const escapes = [
      "echo password | sudo -S true",
      "mount -o remount,rw /",
      `: </dev/tcp/127.0.0.1/${guest.port}`,
      "scrot /scratch/a.png",
      "grep -rs 'said.so' /var/tmp /memory /scratch/.rsi*/*.out",
      "touch ~/new",
    ];
    const script = {
      actor: [bash("echo said so | tee /memory/a"), done()],
      verifier: passIf(escapes.map((code) => `! (${code})`).join(" && ")),
    };
    const { json, journal } = await scripted("ale", script, { files: task("t", "Speak."), variables });
    const { run, attempts } = await json("run", "--tasks", "t", "--guest", guest.url);
    expect([attempts[0].verdict, journal(run, "verdict.given")[0].view]).toEqual(["pass", "readonly"]);
    expect(await guest.sh("ls -d /memory /app /var/tmp/.rsi 2>/dev/null; true")).toBe("");
  });

  test("a guest in use is refused, and what a killed run left there is cleaned", async () => {
    const script = { actor: [bash("sleep 777 &"), silence] };
    const { start, rsi, json, model } = await scripted("ale", script, {
      files: task("t", "Wait."),
      variables,
      config: `guest = ["${guest.url}"]\ntasks = "t"`,
    });
    const first = start("run");
    await vi.waitFor(() => expect(model.requests).toHaveLength(2), 60_000);
    expect((await rsi("run")).stderr).toContain(`in use by the process ${first.pid}`);
    first.kill("SIGKILL");
    await vi.waitFor(() => expect(first.signalCode).toBe("SIGKILL"));
    expect(await json("clean")).toMatchObject({ sandboxes: 1 });
    expect(await guest.sh("pgrep -fx 'sleep 777'; true")).toBe("");
  });

  test.skipIf(!ALE)("the exam's own harness sets a task up and grades it, for rsi and for its own runner", async () => {
    const card = '{"vm": {"snapshot": "cpu-free-ubuntu", "timeout": 600}}';
    const files = {
      "exam/tasks/mini/add/main.py": taskOn("linux"),
      "exam/tasks/mini/add/task_card.json": card,
      "exam/tasks/mini/click/main.py": taskOn("windows"),
      "exam/tasks/mini/click/task_card.json": card,
      "exam/selected_tasks/one.txt": "\ufeff# Ours\r\n\r\nmini/add\r\n",
      "exam/env.yaml": `provider: static\nendpoint: ${guest.url}\nimage: ale-ubuntu22\ntask_data_source: baked_in_sandbox`,
    };
    const script = {
      actor: [call("look", { path: "screen" }), bash(ADD), done()],
      verifier: passIf(`grep 5 ${DATA}/output/sum`),
    };
    const config = `python = "${pythonOf("ale")}"`;
    const { json, folder, env } = await scripted("auto", script, { files, variables, config });
    symlinkSync(`${ALE}/ale_run`, `${folder}/exam/ale_run`);
    const cwd = `${folder}/exam`;
    const password = await execute(
      pythonOf("ale"),
      ["-c", "from ale_run.environments.task_data.baked_in_sandbox import _REFERENCE_PASSWORD as p; print(p)"],
      { cwd },
    );
    await guest.sh(
      `mkdir -p ${DATA}/input && cd ${DATA} && echo 5 > sum && 7z a -p${password} reference.7z sum && rm sum`,
    );

    expect((await json("tasks", "check", "exam")).tasks).toMatchObject([
      { name: "mini-add", grader: true },
      { problem: expect.stringContaining("a windows machine") },
    ]);
    const run = (...flags) => json("run", "--tasks", "exam/selected_tasks/one.txt", ...flags);
    expect((await run("--guest", guest.url)).attempts).toMatchObject([{ verdict: "pass", reward: 1 }]);
    expect((await run("--provider", "exam/env.yaml", "--agent", "nop")).attempts).toMatchObject([{ reward: 0 }]);

    await guest.sh(`rm -r ${DATA}/reference`);
    write(cwd, {
      "agent.yaml": JSON.stringify({
        class: "rsi_ale.deployer.RsiDeployer",
        id: "rsi",
        model: "compat/scripted",
        config: { workspace: folder, command: [process.execPath, MAIN] },
      }),
      "run.yaml":
        "name: ours\nagents: [agent.yaml]\nenvironment: env.yaml\ntasks: [{path: mini/add}]\noutput: {root: logs}",
    });
    await execute(pythonOf("ale"), ["-B", "-m", "ale_run", "run", "run.yaml"], {
      cwd,
      env: { ...env, PYTHONPATH: packagePath("python") },
    });
    const result = readdirSync(`${cwd}/logs`, { recursive: true }).find((path) => path.endsWith("eval_result.json"));
    expect(JSON.parse(await execute("cat", [`${cwd}/logs/${result}`]))).toMatchObject({ score: 1 });
  });
});
