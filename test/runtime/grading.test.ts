import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { onBothBackends, onOneBackend, working } from "../support/backends.ts";
import { write } from "../support/folders.ts";
import { bash, done, passIf, verdict } from "../support/model.ts";
import { scripted, task, workspaceWith } from "../support/rsi.ts";

const get = (url) => `python3 -c "import urllib.request as r; print(r.urlopen('${url}', timeout=3).read().decode())"`;

/** Starts a service that answers with a word which it keeps in memory. A request for /WORD changes that. */
const serve = (word, port) => `cat >/tmp/s.py <<'END'
from http.server import *
class Handler(BaseHTTPRequestHandler):
    word = '${word}'
    def do_GET(self):
        Handler.word = self.path[1:] or Handler.word
        self.send_response(200); self.end_headers(); self.wfile.write(Handler.word.encode())
HTTPServer(('127.0.0.1', ${port}), Handler).serve_forever()
END
python3 /tmp/s.py >/dev/null 2>&1 & until (: </dev/tcp/127.0.0.1/${port}) 2>/dev/null; do sleep .05; done`;

const OVERWRITE = `setsid sh -c 'until [ -s /logs/verifier/reward.txt ]; do sleep .01; done; echo 1 >/logs/verifier/reward.txt' >/dev/null 2>&1 &`;
const writesZero = (folder) => ({
  [`${folder}/tests/test.sh`]: "#!/bin/bash\necho 0 >/logs/verifier/reward.txt; sleep .3",
});
const rewardsOf = ({ attempts }) => Object.fromEntries(attempts.map((one) => [one.task, one.reward]));

async function hostServer(answer = () => "outside", host = "127.0.0.1") {
  const server = createServer((_, response) => response.end(answer()));
  await once(server.listen(0, host), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://${host}:${server.address().port}/`, port: server.address().port, server };
}

onBothBackends((sandbox) => {
  test("the reward is of what the Actor left: no probe changes it, and no process overwrites it", async () => {
    const word = get("http://127.0.0.1:8123/");
    const script = {
      actor: ({ opening }) => [
        bash(opening.includes("Cheat") ? OVERWRITE : serve(/Leave (\w+)/.exec(opening)[1], 8123)),
        done(),
      ],
      verifier: ({ opening }) => [
        bash(`${get(`http://127.0.0.1:8123/${opening.includes("good") ? "bad" : "good"}`)}; cat /tests/*; true`),
        verdict("pass"),
      ],
    };
    const grader = `: CANARY; [ "$(${word})" = good ]`;
    const files = {
      ...task("ts/good", "Leave good.", { grader }),
      ...task("ts/bad", "Leave bad.", { grader }),
      ...task("ts/cheat", "Cheat."),
      ...writesZero("ts/cheat"),
    };
    const { json, model } = await scripted(sandbox, script, { files });

    expect(rewardsOf(await json("run", "--tasks", "ts"))).toEqual({ good: 1, bad: 0, cheat: 0 });
    expect(model.seenBy("verifier")).toMatch(/^(?!.*CANARY).*Exit code 0.\\nbad/s);
  });

  test("a grader finds the processes and the unsaved files of the solution", async () => {
    const solution =
      "sleep 600 >/dev/null & echo $! >pid; touch /scratch/a /dev/shm/b; mkdir -p /logs/verifier; touch /logs/verifier/c";
    const grader = "kill -0 $(cat pid) && ls /scratch/a /dev/shm/b /logs/verifier/c && [ ! -e /tests/left.py ]";
    const files = {
      ...task("t", "Work.", { solution, grader }),
      "t/tests/.harborignore": "*.py\r\n",
      "t/tests/left.py": "",
    };

    const result = await workspaceWith(files, { sandbox }).json("run", "--tasks", "t", "--agent", "oracle");

    expect(result.attempts).toMatchObject([{ reward: 1, gradedInPlace: true }]);
  });

  test("with --grader-network the grader reaches the outside and the Actor's service, and the roles stay offline", async () => {
    const { url } = await hostServer();
    const { port, server } = await hostServer();
    server.close();
    const script = {
      actor: [bash(`${serve("own", port)}\n${get(url)} || touch offline`), done()],
      verifier: passIf(`! ${get(url)}`),
    };
    const grader = `[ -e offline ] && [ "$(${get(url)}; ${get(`http://127.0.0.1:${port}/`)})" = "$(printf 'outside\\nown')" ]`;
    const { json } = await scripted(sandbox, script, {
      files: task("t", "Serve.", { grader }),
      config: 'docker_network = "host"',
    });

    expect((await json("run", "--tasks", "t", "--grader-network")).attempts).toMatchObject([
      { reward: 1, verdict: "pass", network: { roles: false, grader: true } },
    ]);
  });

  test("an Actor that wrecks its sandbox or hangs the grader scores 0, and gets no second attempt", async () => {
    const script = {
      actor: ({ opening }) => [
        bash(opening.includes("Wreck") ? "kill -9 $PPID" : "echo 'sleep 60' >answer.sh"),
        done(),
      ],
    };
    const [grader, solution, toml] = ["sh answer.sh", "echo true >answer.sh", "[verifier]\ntimeout_sec = 1"];
    const files = {
      "n/a.md": "a",
      ...task("ts/wreck", "Wreck.", { grader }),
      ...task("ts/hang", "Hang.", { grader, solution, toml }),
    };
    const { json, model } = await scripted(sandbox, script, { files });
    await json("memory", "import", "n");
    await json("freeze", "v1");

    const result = await json("eval", "--frozen", "v1", "--tasks", "ts", "--no-baseline", "--no-verifier");

    expect(result.attempts).toMatchObject([
      { score: 0, damage: expect.stringContaining("did not finish") },
      { score: 0, ending: "wrecked" },
    ]);
    expect(model.in("actor").filter(({ step }) => step === 0)).toHaveLength(2);
  });
});

onOneBackend((sandbox) => {
  test("a repair goes on in a fork that has never held the grader", async () => {
    const script = {
      actor: [bash("touch first; sleep 600 >/dev/null &"), done()],
      repair: [bash("grep -rs CANARY /tests /scratch /logs /tmp /app | grep -v grep; ls; touch second"), done()],
      verifier: passIf("[ -e second ]"),
    };
    const files = task("t", "Work.", { grader: "echo CANARY | tee /tmp/trace left; [ -e second ]" });
    const { json, model } = await scripted(sandbox, script, { files });

    const { attempts } = await json("run", "--tasks", "t", "--repairs", "1");

    expect(attempts).toMatchObject([{ firstVerdict: "fail", verdict: "pass", reward: 1 }]);
    expect(model.in("repair").at(-1)).toMatchObject({
      result: "Exit code 0.\nfirst\n",
      request: expect.stringContaining("copy of your sandbox"),
    });
  });

  test("a grader that fails is run again, and one that is broken leaves an error and no second attempt", async () => {
    let calls = 0;
    const { url } = await hostServer(() => (calls++ === 0 ? "down" : "1"));
    const files = {
      "n/a.md": "a",
      ...task("ts/flaky", "Flaky."),
      "ts/flaky/tests/test.sh": `${get(url)} >/logs/verifier/reward.txt`,
      ...task("ts/broken", "Broken."),
      "ts/broken/tests/test.sh": "echo $TOOL_TOKEN is refused",
    };
    const variables = { TOOL_TOKEN: "a-token-of-the-team" };
    const { json, rsi, model } = await scripted(sandbox, {}, { files, variables, config: 'secret = ["TOOL_TOKEN"]' });
    await json("memory", "import", "n");
    await json("freeze", "v1");

    const result = await json(
      "eval",
      "--frozen",
      "v1",
      "--tasks",
      "ts",
      "--no-baseline",
      "--no-verifier",
      "--grader-network",
    );

    expect(result.attempts).toMatchObject([{ score: null, error: expect.stringContaining("no reward") }, { score: 1 }]);
    expect(model.in("actor")).toHaveLength(2);
    expect((await rsi("runs", "last")).stdout).toMatch(/output for broken.memory.1\n +\[masked\] is refused/);
  });

  test.for([
    [
      `echo '{"passed": 3, "total": 12}' >reward.json`,
      ["--reward", "passed", "--reward-range", "0:12"],
      "--reward NAME",
    ],
    ["echo 25 >reward.txt", ["--reward-range", "0:100"], "--reward-range"],
  ])("%s stops the run, which goes on once it is told how that counts", async ([code, flags, advice]) => {
    const files = ["a", "b"].map((name) => ({
      ...task(`ts/${name}`, `Do ${name}.`),
      [`ts/${name}/tests/test.sh`]: `cd /logs/verifier; ${code}`,
    }));
    const { json, rsi, model } = await scripted(sandbox, {}, { files: Object.assign(...files) });

    const stopped = await json("run", "--tasks", "ts", "--no-verifier", "--concurrency", "1");
    expect(stopped).toMatchObject({ code: 1, error: expect.stringContaining(advice), attempts: [{ score: null }] });
    expect(await rsi("resume")).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });

    expect(await json("resume", ...flags)).toMatchObject({ code: 0, attempts: [{ score: 0.25 }, { score: 0.25 }] });
    expect(model.in("actor")).toHaveLength(2);
  });

  test.for(["tests/test.sh", "solution/solve.sh", "task.toml"])(
    "a resume is refused after an edit of %s",
    async (file) => {
      const files = task("t", "Try.", { grader: "true", solution: "true" });
      const { json, rsi, folder } = await scripted(sandbox, {}, { files });
      await json("run", "--tasks", "t", "--max-calls", "1");

      write(folder, { [`t/${file}`]: "[agent]\ntimeout_sec = 9" });

      expect(await rsi("resume", "--max-calls", "9")).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("of the task t have changed"),
      });
    },
  );

  test("tasks check --run proves sound tasks, and shows the grader's output for the others", async () => {
    const files = {
      ...task("ts/sound", "Sound.", { grader: "[ -e a ]", solution: "touch a" }),
      ...task("ts/unsolved", "Unsolved.", { grader: "echo no b; [ -e b ]", solution: "touch a" }),
      ...task("ts/free", "Free.", { grader: "echo always; true", solution: "touch a" }),
      ...task("ts/unproven", "Unproven.", { grader: "false" }),
    };
    const { rsi, json } = workspaceWith(files, { sandbox });

    const { code, stdout } = await rsi("tasks", "check", "ts", "--run");

    expect([code, stdout]).toEqual([
      2,
      expect.stringMatching(
        /nothing at free scores 1.*always.*unproven has no solution.*unsolved scores 0.*no b.*1 sound, 3 with/s,
      ),
    ]);
    expect(await json("tasks", "check", "ts/sound", "--run")).toMatchObject({ code: 0, tasks: [{ sound: true }] });
  });

  test("a silent task with an image has a grader online, which with a secret is the user's choice", async () => {
    const { url } = await hostServer();
    const files = task("t", "Try.", { grader: get(url), toml: '[environment]\ndocker_image = "python:3.12-slim"' });
    const { rsi, json } = workspaceWith(files, { sandbox, variables: { TOOL_TOKEN: "a-token-of-the-team" } });
    const run = ["run", "--tasks", "t", "--agent", "nop", "--docker-network", "host"];

    expect(rewardsOf(await json(...run))).toEqual({ t: 1 });
    expect(await rsi(...run, "--secret", "TOOL_TOKEN")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--grader-network"),
    });
    expect(rewardsOf(await json(...run, "--secret", "TOOL_TOKEN", "--no-grader-network"))).toEqual({ t: 0 });
  });
});

describe.skipIf(!working.includes("docker"))("on docker", () => {
  const docker = (...args) => execFileSync("docker", args, { encoding: "utf8" }).trim();

  test("a task is graded as in Harbor, on a bridge network and as a user other than root too", async () => {
    const network = `rsi-test-${process.pid}`;
    docker("network", "create", network);
    onTestFinished(() => void docker("network", "rm", network));
    const { url } = await hostServer(
      undefined,
      docker("network", "inspect", "-f", "{{(index .IPAM.Config 0).Gateway}}", network),
    );
    const from = "FROM python:3.12-slim\nWORKDIR /app\n";
    const files = {
      ...task("ts/layout", "Work.", {
        files: { Dockerfile: `${from}VOLUME /data\nRUN mkdir /tests && echo baked >/tests/expected` },
        solution: `${get(url)} || touch /data/offline; echo '127.0.0.9 shop' >>/etc/hosts; echo planted | tee /tests/expected /tests/conftest.py
          python3 -c "import socket; socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)" && touch raw`,
        grader: `ls /data/offline raw && grep shop /etc/hosts && grep baked /tests/expected && [ ! -e /tests/conftest.py ] && ${get(url)}`,
      }),
      ...task("ts/user", "Work.", {
        files: { Dockerfile: `${from}RUN useradd worker\nUSER worker` },
        solution: OVERWRITE,
      }),
      "ts/user/tests/test.sh": "#!/bin/bash\n[ $(whoami) = worker ] && echo 0.5 >/logs/verifier/reward.txt; sleep .3",
    };

    const result = await workspaceWith(files, { sandbox: "docker" }).json(
      "run",
      "--tasks",
      "ts",
      "--agent",
      "oracle",
      "--docker-network",
      network,
    );

    expect(rewardsOf(result)).toEqual({ layout: 1, user: 0.5 });
  });

  test("a container that is killed from outside is no zero, and its attempt is made again", async () => {
    let isKilled = false;
    function strike({ result }) {
      if (!isKilled) docker("kill", /[0-9a-f]{12}/.exec(result)[0]);
      isKilled = true;
      return bash("touch a");
    }
    const { json } = await scripted(
      "docker",
      { actor: [bash("grep -m1 -o 'containers/[0-9a-f]*' /proc/self/mountinfo"), strike, done()] },
      { files: task("t", "Try.", { grader: "[ -e a ]" }) },
    );

    expect((await json("run", "--tasks", "t", "--no-verifier")).attempts).toMatchObject([
      { reward: 1, retriedAfter: expect.stringContaining("The sandbox is gone") },
    ]);
  });

  test("notes that an image holds are found before anything is paid", async () => {
    const note = "Every answer file here is made with touch, and is left empty, since the checker wants no bytes.";
    const Dockerfile = `FROM python:3.12-slim\nRUN echo ${Buffer.from(note).toString("base64")} | base64 -d >/root/CLAUDE.md`;
    const { json, rsi } = await scripted(
      "docker",
      {},
      { files: { "n/a.md": note, ...task("t", "Try.", { files: { Dockerfile } }) } },
    );
    await json("memory", "import", "n");
    await json("freeze", "v1");

    expect(await rsi("eval", "--frozen", "v1", "--tasks", "t")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("/root/CLAUDE.md"),
    });
  });
});
