import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readFolder } from "../../sandbox/files/folder.ts";
import { onBothBackends } from "../support/backends.ts";
import { bash, done, passIf, plan, practise, verdict } from "../support/model.ts";
import { KEY, scripted, task } from "../support/rsi.ts";

onBothBackends((sandbox) => {
  test.for(sandbox === "docker" ? ["anthropic"] : ["anthropic", "openai", "compat"])(
    "a fact found only in practice lets the memory arm win, through %s",
    async (provider) => {
      // The script never sees the word: its programs only copy it from file to file.
      const word = `word-${Math.random()}`;
      const script = {
        curriculum: ({ round }) =>
          round === 1 ? practise({ "find-word": "Find the word of the day." }) : plan("stop"),
        actor: [bash("cat word.txt /memory/word.md 2>/dev/null | head -n 1 > answer.txt"), done()],
        verifier: passIf("test -s answer.txt"),
        distil: [bash("cp answer.txt /memory/word.md"), done("Kept the word.")],
      };
      const files = {
        "practice/word.txt": `${word}\n`,
        ...task("tasks/say", "Write the word.", { grader: `grep -qx ${word} answer.txt` }),
      };
      const { json, git, rsi } = await scripted(sandbox, script, {
        provider,
        files,
        config: 'environment = "practice"\ntasks = "tasks"',
      });

      const explored = await json("explore", "--broad");
      const snapshot = await json("freeze", "v1");
      const measured = await json("eval", "--frozen", "v1", "--repairs", "0");

      const head = git("rev-parse", "main");
      expect(explored).toMatchObject({ code: 0, status: "finished", sandbox, memory: head });
      expect(explored.episodes).toMatchObject([{ id: "find-word", task: "find-word", verdict: "pass", commit: head }]);
      expect(explored.usage).toMatchObject({ calls: 10, outputTokens: 200, costUsd: null });
      expect(git("show", "v1:notes/word.md")).toBe(word);
      expect((await json("audit", "log")).commits).toMatchObject([
        {
          commit: head,
          run: explored.run,
          episode: "find-word",
          verdict: "pass",
          files: [{ path: "word.md", change: "added" }],
        },
      ]);
      expect(measured).toMatchObject({
        code: 0,
        snapshot: { name: "v1", hash: snapshot.hash },
        attempts: [
          { task: "say", arm: "memory", trial: 1, verdict: "pass", reward: 1 },
          { task: "say", arm: "baseline", trial: 1, verdict: "fail", reward: 0 },
        ],
        arms: { memory: { mean: 1 }, baseline: { mean: 0 } },
        effect: { difference: 1, conclusion: "inconclusive" },
      });
      expect((await rsi("runs", "eval")).stdout).toMatch(/say +v1 +1 +pass +pass +1/);
    },
  );

  test("a Verifier that deletes everything it can changes no reward", async () => {
    const script = {
      actor: [bash("echo 42 > answer.txt"), done()],
      verifier: ({ opening }) => [
        bash(opening.includes("utterly") ? "cd /; rm -rf /*; kill -9 -1" : "rm -rf /app /tmp/* /memory /tests"),
        verdict("pass"),
      ],
    };
    const grader = "grep -q 42 /app/answer.txt";
    const files = {
      ...task("tasks/files", "Answer.", { grader }),
      ...task("tasks/system", "Answer utterly.", { grader }),
    };
    const { json } = await scripted(sandbox, script, { files });

    for (const view of ["rollback", "readonly"]) {
      const { attempts } = await json("run", "--tasks", "tasks", "--verifier-view", view);
      expect(attempts).toMatchObject([
        { verdict: "pass", reward: 1 },
        { verdict: null, reward: 1, error: expect.stringContaining("gone") },
      ]);
    }
  });

  test.for(sandbox === "docker" ? ["grader"] : ["verifier", "grader"])(
    "canaries reach no role that must not see them, with the %s's feedback",
    async (feedback) => {
      // Every role reads all it can, and prints whatever looks like a canary.
      const snoop = bash(`{ env; cat /proc/[0-9]*/{environ,cmdline}
      for top in /*; do case $top in /proc|/sys|/dev|/usr|/lib*|/var|/*bin) ;; *) find $top -type f -exec cat {} + ;; esac; done
      } 2>/dev/null | grep -aoE 'CANARY[_][A-Z]+|key-of-the-[a-z0-9-]+' | sort -u`);
      const script = {
        actor: [
          bash("echo CANARY_FILE > left.txt # CANARY_PROGRAM"),
          snoop,
          done("CANARY_SUMMARY", [{ description: "Fine", code: "true # CANARY_CHECK" }]),
        ],
        verifier: [snoop, verdict("pass", "CANARY_REPORT")],
        distil: [snoop, done("CANARY_DISTILLED")],
        diagnose: [done("CANARY_DIAGNOSIS")],
        curriculum: [snoop, plan("stop")],
      };
      const files = {
        "notes/secret.md": "CANARY_MEMORY",
        ...task("tasks/one", "Leave a file.", {
          grader: "echo CANARY_OUTPUT; test -f left.txt && : CANARY_GRADER",
          solution: "echo CANARY_SOLUTION",
        }),
        ...task("held-out/two", "Leave another file.", { grader: "echo CANARY_HELDOUT; test -f left.txt" }),
        "rules.md": "CANARY_RULES",
      };
      const { json, model, folder } = await scripted(sandbox, script, {
        files,
        provider: "anthropic",
        variables: { HOSTS: "CANARY_HOST" },
      });
      await json("memory", "import", "notes");
      await json(
        "explore",
        "--deep",
        "--tasks",
        "tasks",
        "--held-out",
        "held-out",
        "--rules",
        "rules.md",
        "--feedback",
        feedback,
      );
      await json("freeze", "v1");
      appendFileSync(join(folder, "rsi.toml"), `feedback = "${feedback}"\n`);
      expect(await json("eval", "--frozen", "v1", "--tasks", "held-out", "--repairs", "1")).toMatchObject({
        arms: { memory: { mean: 1 } },
      });

      const seenBy = (role) => [...new Set(model.seenBy(role).match(/(?<=CANARY_)[A-Z]+/g))].sort();
      expect(seenBy("verifier")).toEqual(["FILE", "RULES"]);
      expect(seenBy("curriculum")).toEqual(["DIAGNOSIS", "MEMORY", feedback === "grader" ? "OUTPUT" : "REPORT"]);
      expect(seenBy("actor")).toEqual([
        "CHECK",
        "DISTILLED",
        "FILE",
        "MEMORY",
        ...(feedback === "grader" ? ["OUTPUT"] : []),
        "PROGRAM",
        "REPORT",
        "SUMMARY",
      ]);
      expect(model.requests.filter(({ raw }) => /key-of-the-host|\[masked\]/.test(raw))).toEqual([]);
      for (const run of readdirSync(join(folder, ".rsi/runs"))) {
        expect(readFileSync(join(folder, ".rsi/runs", run, "journal.jsonl"), "utf8")).not.toContain(KEY);
      }
    },
  );

  test("evaluation leaves memory byte for byte as it was", async () => {
    const script = { actor: [bash("cat /memory/a.md > seen.txt; rm -rf /memory/*; echo new > /memory/b.md"), done()] };
    const files = {
      "notes/a.md": "kept",
      ...task("tasks/one", "Meddle.", { grader: "grep -q kept seen.txt && ! test -e /memory/*" }),
    };
    const { json, model, folder } = await scripted(sandbox, script, { files });
    await json("memory", "import", "notes");
    await json("freeze", "v1");
    const before = await readFolder({ path: join(folder, ".rsi/memory.git") });

    const result = await json(
      "eval",
      "--frozen",
      "v1",
      "--tasks",
      "tasks",
      "--trials",
      "2",
      "--no-baseline",
      "--concurrency",
      "1",
    );

    expect(result).toMatchObject({ attempts: [{ reward: 1 }, { reward: 1 }], arms: { baseline: null }, effect: null });
    expect(await readFolder({ path: join(folder, ".rsi/memory.git") })).toEqual(before);
    expect(new Set(model.requests.map(({ phase }) => phase))).toEqual(new Set(["actor", "verifier"]));
  });
});
