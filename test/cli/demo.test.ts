import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRecording } from "../../adapters/models/replay.ts";
import { packagePath } from "../../primitives/installation.ts";
import { onOneBackend } from "../support/backends.ts";
import { folderWith } from "../support/folders.ts";
import { workspaceWith } from "../support/rsi.ts";

const recording = readRecording(packagePath("examples/depot/recording.json"));

// The package's test runs the whole demo.
onOneBackend((sandbox) => {
  test("the recording's broad exploration replays, and writes the recorded note", async () => {
    const { json, folder } = workspaceWith({}, { sandbox });
    cpSync(packagePath("examples/depot"), folder, { recursive: true });

    const { episodes, replay } = await json(
      "explore",
      "--broad",
      "--projects",
      "3",
      "--model",
      "replay/recording.json",
    );

    const outcomes = (all) => all.map(({ id, verdict }) => [id, verdict]).sort();
    expect(outcomes(episodes)).toEqual(outcomes(recording.results.broad.episodes));
    expect(replay.differences.filter((line) => !line.endsWith("for want of a program there"))).toEqual([]);
    // The deep exploration adds that script.
    const ofBroad = Object.keys(recording.notes).filter((path) => path !== "scripts/depot_issue.py");
    expect((await json("memory", "ls")).files.map(({ path }) => path)).toEqual(ofBroad);
  });
});

test("the example's notes are those that the recording learned", () => {
  for (const [path, text] of Object.entries(recording.notes))
    expect(readFileSync(packagePath("examples/depot-notes", path), "utf8")).toBe(text);
});

test("with no sandbox the demo names the fix, and shows no result", async () => {
  const onlyGit = folderWith();
  symlinkSync(execFileSync("which", ["git"], { encoding: "utf8" }).trim(), join(onlyGit, "git"));

  const { code, stdout, stderr } = await workspaceWith({}, { variables: { PATH: onlyGit } }).rsi("demo");

  expect([code, stdout, stderr]).toEqual([2, "", expect.stringMatching(/No sandbox can start.*fix: /s)]);
});
