import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { working } from "../support/backends.ts";
import { bash, done, passIf, scriptedModel } from "../support/model.ts";
import { workspaceWith } from "../support/rsi.ts";

const MADE_IN = "/tmp/pub-O4nsr0";

/** The fixture, as if it had been made where it is unpacked. Release 0.1.0 journals absolute paths. */
function released() {
  const workspace = workspaceWith({}, { sandbox: "bubblewrap" });
  execFileSync("tar", ["-xozf", packagePath("test/fixtures/workspace-0.1.0.tar.gz"), "-C", workspace.folder]);
  const runs = readdirSync(join(workspace.folder, ".rsi/runs")).sort();
  for (const run of runs) {
    const journal = join(workspace.folder, ".rsi/runs", run, "journal.jsonl");
    writeFileSync(journal, readFileSync(journal, "utf8").replaceAll(MADE_IN, workspace.folder));
  }
  const [explored, finished, stopped] = runs;
  return { ...workspace, explored, finished, stopped };
}

describe("a workspace of release 0.1.0", () => {
  test("has its notes, its lesson, its snapshot and a sound history", async () => {
    const { json, rsi } = released();

    expect(await json("audit", "verify")).toMatchObject({ ok: true, attested: 4, unattested: [], snapshots: 1 });
    expect((await rsi("memory", "cat", "answers.md", "--at", "v1")).stdout).toBe("Answers go in answer.txt.\n");
    expect((await json("audit", "blame", "imported.md")).lines).toMatchObject([{ person: "fixture" }]);
    expect((await json("bank", "search", "Rebuild the search index")).hits).toMatchObject([
      { memory: { title: "What worked: Rebuild the search index" } },
    ]);
  });

  test("shows its runs, in the terminal and as a page", async () => {
    const { json, rsi, explored, finished, stopped } = released();

    expect((await json("runs")).runs.map(({ status, usage }) => [status, usage.calls])).toEqual([
      ["budget", 11],
      ["finished", 24],
      ["finished", 16],
    ]);
    expect((await rsi("runs", explored)).stdout).toMatch(/p1 +pass.*\np2 +pass/);
    expect((await rsi("runs", finished)).stdout).toMatch(/mean score +1.00 +1.00 +\+0.00 +-0.84 to \+0.84/);
    expect((await rsi("runs", stopped)).stdout).toContain("only 1 of 4 attempts have ended");
    expect((await json("runs", finished, "--export", "atif")).files).toHaveLength(10);
    expect(await json("view", "--out", "page")).toMatchObject({ code: 0, documents: expect.any(Number) });
  });

  describe.skipIf(!working.includes("bubblewrap"))("on bubblewrap", () => {
    test("resumes its stopped run under the rules that it began with, and repeats no finished step", async () => {
      const { json, stopped } = released();
      const model = await scriptedModel({
        actor: [bash("[ ! -f /memory/answers.md ] || touch answer.txt"), done()],
        repair: [bash("touch answer.txt"), done()],
        verifier: passIf("[ -f answer.txt ]"),
      });

      const result = await json("resume", "--max-calls", "100", "--base-url", model.url);

      expect(result).toMatchObject({ run: stopped, code: 0, arms: { memory: { mean: 1 }, baseline: { mean: 1 } } });
      expect(result.attempts.map(({ firstVerdict }) => firstVerdict)).toEqual(["pass", "fail", "pass", "fail"]);
      expect(model.in("actor").filter(({ opening }) => opening.includes("case a"))).toEqual([]);
    });

    test("replays its recording, and runs its saved projects", async () => {
      const { json, explored } = released();

      const replay = await json("eval", "--frozen", "v1", "--repairs", "2", "--model", "replay/recording.json");
      const projects = await json("run", "--agent", "nop", "--tasks", `.rsi/runs/${explored}/projects`);

      expect(replay).toMatchObject({ arms: { baseline: { mean: 1, steps: 4 } }, replay: { differences: [] } });
      expect(projects.attempts).toMatchObject([
        { task: "p1", ending: "done" },
        { task: "p2", ending: "done" },
      ]);
    });
  });
});
