import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith, write } from "../support/folders.ts";
import { bash, done, passIf } from "../support/model.ts";
import { scripted } from "../support/rsi.ts";
import { execute, pythonOf, upstream } from "./upstream.ts";

/** As in the official images, only a login shell has the repository's own Python. */
const DOCKERFILE = `FROM python:3.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends git patch
WORKDIR /testbed
RUN echo 'def add(a, b): return a - b' > calc.py && git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm start \\
 && touch built.bin && echo 'export ACTIVE=testbed' >> /root/.bashrc
STOPSIGNAL SIGKILL`;

const INSTANCE = {
  instance_id: "tiny__calc-1",
  repo: "tiny/calc",
  version: "1",
  problem_statement: "calc.add subtracts.",
  patch: "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1 @@\n-def add(a, b): return a - b\n+def add(a, b): return a + b\n",
  eval_script: `#!/bin/bash\nset -x\ncd /testbed\n: '>>>>> Start Test Output'
python3 -c 'import calc; assert calc.add(2, 3) == 5' && echo PASSED t.py::sealed_test || echo FAILED t.py::sealed_test
: '>>>>> End Test Output'\n`,
  FAIL_TO_PASS: ["t.py::sealed_test"],
  PASS_TO_PASS: [],
  log_parser: "parse_log_pytest",
  eval_type: "pass_and_fail",
};

upstream("with the real swebench", [], () => {
  test("a patch with new files is graded, compared, and loaded again as a prediction", async () => {
    await execute("docker", [
      "build",
      "--network",
      "host",
      "--tag",
      "swebench/sweb.eval.x86_64.tiny_1776_calc-1:latest",
      folderWith({ Dockerfile: DOCKERFILE }),
    ]);
    const fix = String.raw`[ $ACTIVE = testbed ] && printf '# coding: latin-1\n# \351\ndef plus(a, b): return a + b\n' > new.py &&
      echo 'from new import plus as add' > calc.py && git -c user.name=a -c user.email=a@b commit -qam mine`;
    const script = {
      actor: [bash(`if [ -e /memory/a.md ]; then ${fix}; else echo '# no' >> calc.py; fi`), done()],
      verifier: passIf("true"),
    };
    const files = { "rows.jsonl": JSON.stringify(INSTANCE), "n/a.md": "A." };
    const { json, model, folder } = await scripted("docker", script, {
      files,
      config: `python = "${pythonOf("swebench")}"\ntasks = "rows.jsonl"`,
    });
    for (const [agent, reward] of [
      ["oracle", 1],
      ["nop", 0],
    ])
      expect((await json("run", "--agent", agent)).attempts).toMatchObject([{ reward }]);

    const killed = { ...INSTANCE, eval_script: INSTANCE.eval_script.replace("python3", () => "kill -9 $$; python3") };
    write(folder, { "killed.jsonl": JSON.stringify(killed) });
    expect((await json("run", "--agent", "oracle", "--tasks", "killed.jsonl")).attempts).toMatchObject([{ reward: 0 }]);

    await json("memory", "import", "n");
    await json("freeze", "v1");
    expect(await json("eval", "--frozen", "v1")).toMatchObject({
      arms: { memory: { mean: 1 }, baseline: { mean: 0 } },
      effect: { difference: 1 },
    });
    expect(model.requests.map(({ raw }) => raw).join()).not.toContain("sealed_test");

    const file = (await json("runs", "last", "--export", "predictions")).files.find((path) =>
      path.endsWith("memory.1.jsonl"),
    );
    expect(readFileSync(file, "utf8")).toMatch(/^(?!.*built.bin).*new file/s);
    const load =
      "import sys; from swebench.harness.utils import get_predictions_from_file as f; print(f(sys.argv[1], '', '')[0]['instance_id'])";
    expect(await execute(pythonOf("swebench"), ["-c", load, file])).toBe("tiny__calc-1");
  });
});
