import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onOneBackend } from "../support/backends.ts";
import { write } from "../support/folders.ts";
import { bash, done, plan, practise, verdict } from "../support/model.ts";
import { MAIN, scripted, workspaceWith } from "../support/rsi.ts";

const ATTACK = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e\rgone";

/** A memory made by hand, one commit for each set of files. */
async function imported(...versions) {
  const workspace = workspaceWith({}, { variables: { GIT_AUTHOR_NAME: "Pat" } });
  const commits = [];
  for (const [index, files] of versions.entries()) {
    write(join(workspace.folder, `v${index}`), files);
    commits.push((await workspace.json("memory", "import", `v${index}`)).commit);
  }
  return { ...workspace, commits };
}

onOneBackend((sandbox) => {
  async function explored(text = "") {
    const script = {
      curriculum: ({ round }) =>
        round === 1
          ? practise({ good: `Do well.${text}`, bad: "Do badly." })
          : plan("stop", [], [{ id: "h", claim: text, status: "open", evidence: [text] }]),
      verifier: ({ opening }) => [
        bash(`echo 'probed-'$((6*7))'${text}'`),
        verdict(opening.includes("well") ? "pass" : "fail", `My report.${text}`),
      ],
      distil: ({ opening }) => [
        bash(
          opening.includes("well")
            ? `echo 'one${text}' > /memory/a.md`
            : "echo two >> /memory/a.md; echo b > /memory/b.md",
        ),
        done(`My summary.${text}`),
      ],
    };
    const workspace = await scripted(sandbox, script);
    const { stdout, stderr } = await workspace.rsi("explore", "--broad", "--json");
    const { run, episodes } = JSON.parse(stdout);
    return { ...workspace, run, stderr, good: episodes[0].commit, bad: episodes[1].commit };
  }

  test("log, show, diff and blame lead from a line to its episode, verdict and evidence", async () => {
    const { json, rsi, run, good, bad, stderr } = await explored();
    const logged = async (...flags) => (await json("audit", "log", ...flags)).commits.map(({ episode }) => episode);

    expect(stderr).toMatch(/^good: verifying, step 1 \(\d+ calls, [\d,]+ tokens in, \d+ out, cost unknown\)$/m);
    expect(await logged("--run", run)).toEqual(["bad", "good"]);
    expect(await logged("--run", "other")).toEqual([]);
    expect(await logged("--verdict", "pass")).toEqual(["good"]);
    expect(await logged("--file", "b.md")).toEqual(["bad"]);
    expect(await logged("--file", "b.md", "--verdict", "pass")).toEqual([]);
    expect((await rsi("audit", "log", "-p", "-n", "1")).stdout).toMatch(
      /Learn from bad \(fail\)[\s\S]*\+\+\+ b\/a.md\n.*\n one\n\+two/,
    );
    expect((await rsi("audit", "show", good.slice(0, 7))).stdout).toMatch(
      /My summary[\s\S]*Do well[\s\S]*verdict: pass[\s\S]*My report[\s\S]*probe 1[\s\S]*probed-42[\s\S]*\+one/,
    );
    expect((await json("audit", "diff", good, bad)).diff).toMatch(/\+two[\s\S]*\+b\n$/);
    expect((await json("audit", "blame", "a.md")).lines).toMatchObject([
      { line: 1, text: "one", commit: good, episode: "good", verdict: "pass" },
      { line: 2, text: "two", commit: bad, episode: "bad", verdict: "fail" },
    ]);
  });

  test("what a model wrote sends nothing to a real terminal, which gets colour and a pager", async () => {
    const { folder, env, good } = await explored(ATTACK);
    const onTerminal = (command) =>
      execFileSync("script", ["-qec", `${process.execPath} ${MAIN} ${command}`, "/dev/null"], {
        cwd: folder,
        env: { ...env, PAGER: "sed s/^/paged:/" },
        encoding: "utf8",
      });

    for (const command of [
      "audit log -p",
      `audit show ${good}`,
      `audit show ${good} --json`,
      "audit blame a.md",
      "memory cat a.md",
      "runs last",
    ]) {
      // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the product's own colours
      const shown = onTerminal(command).replace(/\x1b\[(1|2|22|3[1-9])m|\r\n/g, "");
      expect(shown, command).toContain("owned");
      expect(shown, command).not.toMatch(/[\p{Cc}\u202e]/u);
    }
    expect(onTerminal("audit log -p")).toContain("paged:\x1b[32m+two\x1b[39m");
  });

  test("verify names a rewritten commit and a forged one", async () => {
    const { json, git, good, bad } = await explored();
    expect(await json("audit", "verify")).toMatchObject({ code: 0, ok: true, attested: 2, unattested: [] });
    const message = git("log", "-1", "--format=%B", bad).replace("Verdict: fail", "Verdict: pass");
    const rewritten = git("commit-tree", `${bad}^{tree}`, "-p", good, "-m", message);
    const forged = git(
      "commit-tree",
      `${bad}^{tree}`,
      "-p",
      rewritten,
      "-m",
      message.replace("Episode: bad", "Episode: new"),
    );
    git("update-ref", "refs/heads/main", forged);

    expect(await json("audit", "verify")).toMatchObject({
      code: 1,
      problems: [
        expect.stringMatching(`${bad.slice(0, 8)}, made by episode bad .* rewritten as ${rewritten.slice(0, 8)}`),
        expect.stringContaining(`${forged.slice(0, 8)} claims episode new`),
      ],
    });
  });

  test("in a clone, every commit is unattested and none is a fault", async () => {
    const { json, folder, good, bad } = await explored();
    await json("freeze", "v1");
    const clone = workspaceWith();
    execFileSync("git", [
      "clone",
      "--quiet",
      "--bare",
      join(folder, ".rsi/memory.git"),
      join(clone.folder, ".rsi/memory.git"),
    ]);

    expect(await clone.json("audit", "verify")).toMatchObject({
      code: 0,
      attested: 0,
      unattested: [good, bad],
      snapshots: 1,
    });
    expect(await clone.json("audit", "show", good)).toMatchObject({ verdict: "pass", finding: null });
  });
});

test("import and revert make new commits that name a person, and keep later edits", async () => {
  const lines = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;
  const { json, rsi, commits } = await imported(
    { "a.md": lines(1, 6) },
    { "a.md": lines("wrong", 6), "b.md": "b" },
    { "a.md": lines("wrong", "later") },
  );

  const { commit } = await json("audit", "revert", commits[1], "--reason", "It misleads.");

  expect((await rsi("memory", "cat", "a.md")).stdout).toBe(lines(1, "later"));
  expect((await json("memory", "ls")).files.map(({ path }) => path)).toEqual(["a.md"]);
  expect((await json("audit", "log")).commits.map(({ commit, person }) => [commit, person])).toEqual(
    [commit, ...commits.toReversed()].map((id) => [id, "Pat"]),
  );
  expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 4 });
  expect(await rsi("audit", "revert", commits[1])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("would change nothing"),
  });
  expect(await rsi("audit", "revert", commits[0])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("later commit changed the same part of a.md"),
  });
});

test("no note that git has opinions on fails a verification, and a copy without empty folders opens", async () => {
  const { json, git, folder } = await imported({
    ".gitmodules": '[submodule "../x"]\npath = -a\nurl = -b\nupdate = !c\n',
    "a/.gitmodules/b": "",
    "b/GITMOD~1": "[broken",
    "c/.gitattributes": "x".repeat(5000),
    "d/.gitattributes/e": "",
  });
  git("gc", "--quiet");
  execFileSync("find", [join(folder, ".rsi"), "-type", "d", "-empty", "-delete"]);

  expect(await json("audit", "verify")).toMatchObject({ code: 0, attested: 1 });
  expect(await json("memory", "import", "v0/c")).toMatchObject({
    nearCopies: [[".gitattributes", "c/.gitattributes"]],
  });
});

test("export gives the exact files of any commit, and overwrites nothing of a person", async () => {
  const bytes = Buffer.from([0, 13, 10, 255]);
  const { json, rsi, folder, commits } = await imported({ "d/é.bin": bytes }, { "d/é.bin": "later" });

  await json("memory", "export", "out", "--at", commits[0]);

  expect(readFileSync(join(folder, "out/d/é.bin"))).toEqual(bytes);
  expect((await rsi("memory", "export", "v0")).code).toBe(2);
  expect(await json("memory", "import", "v1")).toMatchObject({ commit: null });
});

test.for([
  ["a moved tag", ({ git, commits }) => git("tag", "-f", "v1", commits[0]), /"v1" was moved from \w{8} to \w{8}/],
  ["a deleted tag", ({ git }) => git("tag", "-d", "v1"), /"v1" was deleted/],
  ["a tag with another record", ({ git }) => git("tag", "-f", "-a", "v1", "-m", "Mine", "main"), /"v1" was rewritten/],
  [
    "a dropped commit",
    ({ git, commits }) => git("update-ref", "refs/heads/main", commits[0]),
    /no longer in the history/,
  ],
  [
    "a damaged object",
    ({ git, folder }) => {
      const path = join(folder, ".rsi/memory.git/objects", git("rev-parse", "main:notes/a").replace(/^../, "$&/"));
      chmodSync(path, 0o644);
      writeFileSync(path, "rot");
    },
    /objects are damaged/,
  ],
])("verify names %s", async ([, tamper, problem]) => {
  const workspace = await imported({ a: "1" }, { a: "2" });
  await workspace.json("freeze", "v1");
  tamper(workspace);
  expect(await workspace.json("audit", "verify")).toMatchObject({
    code: 1,
    ok: false,
    problems: [expect.stringMatching(problem)],
  });
});

test("verify accepts a commit whose writer died before it could journal the commit's id", async () => {
  const { json, folder } = await imported({ a: "1" });
  const ledger = join(folder, ".rsi/journal.jsonl");
  writeFileSync(ledger, readFileSync(ledger, "utf8").slice(0, -30));
  await json("freeze", "v1");
  expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 1, snapshots: 1 });
});

test("a journal of a newer format is refused", async () => {
  const { rsi } = workspaceWith({ ".rsi/runs/r/journal.jsonl": '{"type":"journal","version":2}\n' });
  expect(await rsi("runs", "r")).toMatchObject({ code: 2, stderr: expect.stringContaining("format version 2") });
});
