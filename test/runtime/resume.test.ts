import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { longOn, onBothBackends, onOneBackend, working } from "../support/backends.ts";
import { ownEngine } from "../support/engine.ts";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, failure, passIf, plan, practise, silence } from "../support/model.ts";
import { resultOf, scripted, task } from "../support/rsi.ts";

const BROAD = ["explore", "--broad", "--projects", "1"];
const SCRIPT = {
  curriculum: ({ round }) => (round === 1 ? practise({ p: "Make it." }) : plan("stop")),
  actor: [bash("echo made >> work"), done()],
  verifier: passIf("test -e work"),
  distil: [bash("cp work /memory/note"), done()],
};
const LEARNED = { code: 0, status: "finished", episodes: [{ verdict: "pass", commit: expect.any(String) }] };
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000 });

/** A script whose first request of one phase gets `fault` in place of its reply. */
function failingOnce(phase, fault) {
  let hasFailed = false;
  const entry = (seen) => {
    const usual = typeof SCRIPT[phase] === "function" ? SCRIPT[phase](seen) : SCRIPT[phase];
    if (hasFailed) return usual;
    hasFailed = true;
    return fault(usual);
  };
  return { ...SCRIPT, [phase]: entry };
}

function isRunning(word) {
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  return readdirSync("/proc").some((pid) => /^\d+$/.test(pid) && commandOf(pid) === `sleep\0${word}\0`);
}

onBothBackends((sandbox) => {
  test("Ctrl-C during learning keeps the attempt, and learning goes on from the verbatim conversation", async () => {
    const { start, json, model, git } = await scripted(sandbox, failingOnce("distil", silence), {
      provider: "anthropic",
    });
    const child = start(...BROAD, "--json");
    await until(() => model.in("distil").length > 0);

    process.kill(-child.pid, "SIGINT");

    expect(await resultOf(child)).toMatchObject({ code: 130, status: "interrupted", episodes: [{ suspended: true }] });
    expect(await json("clean")).toMatchObject({ sandboxes: 0, checkpoints: 0, kept: 1 });
    expect(await json("resume")).toMatchObject({ ...LEARNED, usage: { calls: 9, lostCalls: 1 } });
    expect(model.in("distil")[1].raw).toBe(model.in("distil")[0].raw);
    expect([model.in("actor").length, git("show", "main:notes/note")]).toEqual([2, "made"]);
    expect(await json("clean", "--all")).toMatchObject({ sandboxes: 0, checkpoints: 0 });
  });

  test.skipIf(process.platform !== "linux")("nothing runs five seconds after a SIGKILL", async () => {
    const [busy, idle] = [randomInt(1e6, 1e9), randomInt(1e6, 1e9)];
    const actor = ({ opening }) =>
      opening.includes("Busy.") ? bash(`trap '' TERM HUP; sleep ${busy}`) : [bash(`setsid sleep ${idle} &`), silence];
    const files = { ...task("tasks/busy", "Busy."), ...task("tasks/idle", "Idle.") };
    const { start, json } = await scripted(sandbox, { actor }, { files });
    const child = start("run", "--tasks", "tasks");
    await until(() => isRunning(busy) && isRunning(idle));

    child.kill("SIGKILL");

    await vi.waitUntil(() => !isRunning(busy) && !isRunning(idle), { timeout: 5000 });
    expect((await json("runs")).runs).toMatchObject([{ status: "killed" }]);
    await json("clean");
  });

  test(`clean removes this workspace's leftovers alone, and a resume without its checkpoint starts again${longOn(sandbox)}`, async () => {
    async function killedWhileLearning() {
      const workspace = await scripted(sandbox, failingOnce("distil", silence));
      const child = workspace.start(...BROAD);
      await until(() => workspace.model.in("distil").length > 0);
      child.kill("SIGKILL");
      await once(child, "close");
      return workspace;
    }
    const [mine, other] = await Promise.all([killedWhileLearning(), killedWhileLearning()]);

    expect(await mine.json("clean", "--all")).toMatchObject({ checkpoints: 1, kept: 0 });

    expect(await Promise.all([mine.json("resume"), other.json("resume")])).toMatchObject([LEARNED, LEARNED]);
    expect([mine, other].map(({ model }) => model.in("actor").length)).toEqual([4, 2]);
    await other.json("clean");
  });
});

onOneBackend((sandbox) => {
  test("a second exploration is refused, readers work meanwhile, and a dead one's lock clears itself", async () => {
    const files = { ...task("t", "Try."), "notes/a.md": "a" };
    const { start, rsi, json, model } = await scripted(sandbox, failingOnce("actor", silence), { files });
    const child = start(...BROAD);
    await until(() => model.in("actor").length > 0);

    for (const writer of [BROAD, ["resume", "last"], ["memory", "import", "notes"], ["clean"]]) {
      expect(await rsi(...writer)).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(`in use by the run .*broad.*process ${child.pid}`),
      });
    }
    expect((await json("runs")).runs).toMatchObject([{ status: "running" }]);
    for (const reader of ["audit log", "audit verify", "memory ls", "run --agent nop --tasks t"])
      expect((await rsi(...reader.split(" "))).code).toBe(0);

    child.kill("SIGKILL");
    await once(child, "close");
    expect(await json("resume")).toMatchObject(LEARNED);
    await json("clean");
  });

  test("an empty account stops the run, which goes on once it is filled, and a finished run is not run again", async () => {
    const script = failingOnce("verifier", () => failure(402, "Add credit."));
    const { rsi, json, model } = await scripted(sandbox, script);

    expect(await rsi(...BROAD)).toMatchObject({ code: 1, stderr: expect.stringMatching(/Add credit.*\n.*rsi resume/) });

    expect(await json("resume")).toMatchObject(LEARNED);
    expect(await json("resume")).toMatchObject(LEARNED);
    expect([model.in("actor").length, model.requests.length]).toEqual([2, 10]);
  });

  test("a run whose tasks have changed is not resumed", async () => {
    const script = failingOnce("actor", () => failure(401, "No."));
    const { rsi, folder } = await scripted(sandbox, script, { files: task("t", "Try.") });
    await rsi("run", "--tasks", "t");

    write(folder, task("t", "Try something else."));

    expect(await rsi("resume")).toMatchObject({ code: 2, stderr: expect.stringContaining("began with other tasks") });
  });

  test.skipIf(!inject("isRoot"))("a full disk stops the run, and costs no finished work", async () => {
    const parent = folderWith();
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=8m", "tmpfs", parent]);
    onTestFinished(() => void execFileSync("umount", ["--lazy", parent]));
    const filler = join(parent, "filler");
    const fill = (usual) => {
      expect(() => writeFileSync(filler, Buffer.alloc(9 << 20))).toThrow("ENOSPC");
      return usual;
    };
    const { rsi, json, model } = await scripted(sandbox, failingOnce("distil", fill), { parent });

    const stopped = await rsi(...BROAD);
    rmSync(filler);

    expect(stopped).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/(is full|no space left).*\n.*rsi resume/),
    });
    expect(await json("resume")).toMatchObject(LEARNED);
    expect(model.in("actor")).toHaveLength(2);
    expect(await json("audit", "verify")).toMatchObject({ code: 0 });
  });
});

test.skipIf(!inject("isRoot") || !working.includes("docker"))(
  "a remote engine that restarts stops the run, which goes on from its checkpoints [long]",
  async () => {
    const engine = await ownEngine();
    const script = failingOnce("distil", (usual) => engine.stop().then(() => usual));
    const { rsi, json, model, folder } = await scripted("docker", script, { variables: { DOCKER_HOST: engine.host } });

    expect(await rsi(...BROAD)).toMatchObject({ code: 1, stderr: expect.stringContaining("engine does not answer") });
    await engine.start();

    expect(await json("resume")).toMatchObject(LEARNED);
    expect(model.in("actor")).toHaveLength(2);
    expect(existsSync(join(folder, ".rsi/checkpoints"))).toBe(false);
  },
);
