import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { working } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { workspaceWith } from "../support/rsi.ts";

// On Docker the example installs git, and the tests' engine has no network.
describe.skipIf(!working.includes("bubblewrap"))("on bubblewrap", () => {
  test("the demo replays as it was recorded, and ends on one screen that tells the story", {
    timeout: 300_000,
  }, async () => {
    const { rsi } = workspaceWith({}, { variables: { TMPDIR: folderWith() } });

    const { code, stdout, stderr } = await rsi("demo");

    expect(stdout).toMatch(/The mistake.*The grader said: .*6\.5.*The note.*\+ .*Rule.*mean score.*Conclusion: helps/s);
    expect(stdout).not.toContain("differs from the recording");
    expect((stderr + stdout).split("\n").length).toBeLessThanOrEqual(26);
    expect(code).toBe(0);
  });
});

test("with no sandbox the demo names the fix, and shows no result", async () => {
  const onlyGit = folderWith();
  symlinkSync(execFileSync("which", ["git"], { encoding: "utf8" }).trim(), join(onlyGit, "git"));

  const { code, stdout, stderr } = await workspaceWith({}, { variables: { PATH: onlyGit } }).rsi("demo");

  expect([code, stdout, stderr]).toEqual([2, "", expect.stringMatching(/No sandbox can start.*fix: /s)]);
});
