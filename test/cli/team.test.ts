import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Secrets } from "../../audits/journal/secrets.ts";
import { readFolder } from "../../sandbox/files/folder.ts";
import { onBothBackends, onOneBackend, working } from "../support/backends.ts";
import { folderWith, write } from "../support/folders.ts";
import { numbered } from "../support/lessons.ts";
import { bash, done, failure, plan, practise, verdict } from "../support/model.ts";
import { scripted, task } from "../support/rsi.ts";
import { staging, TOKEN } from "../support/staging.ts";

const SECRET = { variables: { TOOL_TOKEN: TOKEN } };

onBothBackends((sandbox) => {
  test("a secret reaches programs, and no model, journal, checkpoint's settings or memory", async () => {
    const show = `echo "$TOOL_TOKEN"; printf "a:$TOOL_TOKEN" | base64; echo "length ${"$"}{#TOOL_TOKEN}"`;
    const script = {
      curriculum: practise({ p: "Use the tool." }),
      actor: [bash(show), done()],
      verifier: [bash(show), verdict("pass")],
      distil: ({ step }) =>
        isStopped ? [bash("printenv TOOL_TOKEN > /memory/token.md"), done()][step] : failure(401, "No."),
    };
    let isStopped = false;
    const { json, model, folder, git } = await scripted(sandbox, script, SECRET);

    // The stop keeps the checkpoint, so that it can be looked at.
    const { run } = await json("explore", "--broad", "--projects", "1", "--secret", "TOOL_TOKEN");
    const journal = readFileSync(join(folder, ".rsi/runs", run, "journal.jsonl"), "utf8");
    const checkpoint = /"checkpoint":"([^"]+)"/.exec(journal)[1];
    const settings = sandbox === "docker" ? execFileSync("docker", ["image", "inspect", checkpoint]) : "";
    const stored = (await readFolder({ path: join(folder, ".rsi") })).map(({ content }) => content).join();
    isStopped = true;
    const { episodes } = await json("resume");

    expect(model.in("actor")[1].result).toMatch(
      new RegExp(`^Exit code 0.\\n\\[masked\\]\\n\\S*\\[masked\\]\\S*\\nlength ${TOKEN.length}`),
    );
    expect(model.in("actor")[0].opening).toContain("$TOOL_TOKEN");
    expect(settings + stored + model.requests.map(({ raw }) => raw).join()).not.toContain(TOKEN);
    expect([episodes[0].refused, git("ls-tree", "main")]).toEqual([[expect.stringContaining("token.md, line 1")], ""]);
  });
});

test("a secret that a cut through long output splits is masked on both sides", () => {
  const secrets = new Secrets([TOKEN]);
  expect(secrets.maskCut(`a ${TOKEN.slice(0, 15)}`, `${TOKEN.slice(9)} z`)).toEqual(["a [masked]", "[masked] z"]);
  expect(secrets.maskCut("plain", "text")).toEqual(["plain", "text"]);
});

test.for([
  ["a/b+c d-4f1c9e77", "a/b%2Bc%20d-4f1c9e77"],
  ["a/b+c d-4f1c9e77", "a%2fb%2bc+d-4f1c9e77"],
  ["a/b+c d-4f1c9e77", "a\\/b+c d-4f1c9e77"],
  ["pa$$word-12345", "pa\\$\\$word-12345"],
  ["Grüße-2024", "Gr\\u00fc\\u00dfe-2024"],
  ["Grüße-2024", Buffer.from("Grüße-2024").toString("latin1")],
  ["first line of the key\nsecond line of the key", "second line of the key"],
  ["123456789012", "MTIzNDU2\nNzg5MDEy"],
])("the secret %j is masked as %j", ([value, spelling]) => {
  expect(new Secrets([value]).maskKnown(`<${spelling}>`)).toBe("<[masked]>");
});

// The tests' Docker engine has no network.
describe.skipIf(!working.includes("bubblewrap"))("with a staging server", () => {
  test("a reset comes before each attempt, they run one at a time, and verdicts say what rollback misses", async () => {
    const { log, tool } = await staging();
    const script = {
      actor: [bash("./tool begin; sleep 0.3"), done()],
      verifier: [bash("./tool check"), verdict("pass")],
    };
    const files = {
      tool,
      ".env": `TOOL_TOKEN=${TOKEN}`,
      ...task("t/a", "A.", { files: { tool } }),
      ...task("t/b", "B.", { files: { tool } }),
    };
    const config = 'network = true\nsecret = ["TOOL_TOKEN"]\nreset = "./tool reset"';
    const { json, journal } = await scripted("bubblewrap", script, { files, config });

    const { run } = await json("run", "--tasks", "t", "--concurrency", "4");

    expect(log.join(" ")).toBe("reset begin check reset begin check");
    expect(journal(run, "verdict.given")).toMatchObject(Array(2).fill({ view: "live", outsideRollback: true }));
  });
});

onOneBackend((sandbox) => {
  test("a reset that fails stops the run before any model is called, and it can be resumed", async () => {
    const { json, model } = await scripted(sandbox, {}, { files: numbered("t", "t", 1), ...SECRET });

    const stopped = await json(
      "run",
      "--tasks",
      "t",
      "--secret",
      "TOOL_TOKEN",
      "--reset",
      "echo no $TOOL_TOKEN; exit 3",
    );

    expect([stopped.code, stopped.error, model.requests]).toEqual([
      1,
      "The reset command exited with 3. It printed: no [masked]",
      [],
    ]);
    expect(await json("resume", "--reset", "true")).toMatchObject({ code: 0, attempts: [{ verdict: "pass" }] });
  });

  test("generated tasks come from a Curriculum that sees no memory and no earlier project, and are labelled", async () => {
    const waves = [{ one: "The first." }, { one: "Under a taken name." }];
    const script = {
      curriculum({ opening, round, step }) {
        if (!opening.includes("writing a test")) return practise({ old: "An earlier canary." });
        if (round === 2 && step > 1) return plan("practice", [{ id: "two", instruction: "The second." }]);
        return [bash("ls /memory; mkdir -p /practice/{one,two}"), practise(waves[round - 1])[1]];
      },
      distil: [bash("echo note > /memory/canary.md"), done()],
    };
    const { json, rsi, model } = await scripted(sandbox, script);
    await json("explore", "--broad", "--projects", "1");
    await json("freeze", "v1");
    const earlier = model.requests.length;

    const { written } = await json("tasks", "generate", "--count", "2", "--out", "held-out");

    expect(written.map(({ task }) => task)).toEqual(["one", "two"]);
    expect(model.requests.slice(earlier).filter(({ raw }) => raw.includes("canary"))).toEqual([]);
    expect((await rsi("eval", "--frozen", "v1", "--tasks", "held-out")).stdout).toMatch(
      /on 2 held-out tasks.*Model-written: one, two.\nScored by the Verifier, since they have no grader: one, two./s,
    );
    expect(await rsi("tasks", "generate", "--count", "1", "--out", "held-out")).toMatchObject({ code: 2 });
  });

  test("what rsi has written into an environment reaches no role, and a secret in one is refused", async () => {
    const script = { curriculum: [bash("find . -type f ! -path './.git/*'"), ...practise({ p: "Look." })] };
    const options = {
      files: { "tool.txt": "", "../notes/a.md": "a" },
      config: 'environment = "."',
      parent: folderWith(),
      ...SECRET,
    };
    const { json, rsi, model, folder } = await scripted(sandbox, script, options);
    await json("memory", "import", "../notes");
    await json("memory", "export", "skills/tool", "--format", "skills");
    await json("tasks", "generate", "--count", "1", "--out", "held-out");

    await json("explore", "--broad", "--projects", "1");

    const found = model.in("curriculum").filter(({ step }) => step === 1);
    expect(found.map(({ result }) => result)).toEqual(Array(2).fill("Exit code 0.\n./tool.txt\n"));
    write(folder, { "tool.txt": `token=${TOKEN}` });
    expect(await rsi("explore", "--broad", "--secret", "TOOL_TOKEN")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("tool.txt holds the value"),
    });
  });

  test("a colleague evaluates a snapshot from a clone of the memory", async () => {
    const author = await scripted(
      sandbox,
      { distil: [bash("echo right > /memory/a.md"), done()] },
      { files: numbered("p", "p", 1) },
    );
    await author.json("explore", "--broad", "--projects-from", "p");
    const { hash } = await author.json("freeze", "v1");
    const remote = folderWith();
    execFileSync("git", ["init", "--quiet", "--bare", remote]);
    author.git("push", "--quiet", "--mirror", remote);
    const files = { ...numbered("t", "t", 1), ...numbered("t", "p", 1) };
    const { json, folder } = await scripted(sandbox, { actor: [bash("cp /memory/a.md answer"), done()] }, { files });
    execFileSync("git", ["clone", "--quiet", "--mirror", remote, join(folder, ".rsi/memory.git")]);

    expect(await json("eval", "--frozen", "v1", "--tasks", "t")).toMatchObject({
      snapshot: { hash },
      exposed: ["p01"],
      effect: { difference: 1 },
      payback: null,
    });
    expect(await json("audit", "verify")).toMatchObject({ code: 0, unattested: [expect.any(String)] });
  });
});
