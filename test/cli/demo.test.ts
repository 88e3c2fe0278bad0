import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRecording } from "../../adapters/models/replay.ts";
import { packagePath } from "../../installation.ts";
import { folderWith } from "../support/folders.ts";
import { workspaceWith } from "../support/rsi.ts";

const recording = readRecording(packagePath("examples/depot/recording.json"));

test("with no sandbox the demo names the fix, and shows the recording as not executed", async () => {
  const onlyGit = folderWith();
  symlinkSync(execFileSync("which", ["git"], { encoding: "utf8" }).trim(), join(onlyGit, "git"));

  const { code, stdout, stderr } = await workspaceWith({}, { variables: { PATH: onlyGit } }).rsi("demo");

  expect([code, stderr]).toEqual([0, expect.stringMatching(/No sandbox can start.*fix: /s)]);
  expect(stdout).toMatch(/^NOT EXECUTED.*recorded, not executed.*mean score/s);
  expect(stdout).toContain(Object.keys(recording.notes)[0]);
});
