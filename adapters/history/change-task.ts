import { createWriteStream } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { quote } from "../../sandbox/channel.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { openAll, streamArchive } from "../../sandbox/files/folder.ts";
import { listFolder } from "../../sandbox/files/listing.ts";
import { describeProject } from "../tasks/harbor/project.ts";
import type { Change, ChangedFile } from "./changes.ts";

/** The user's test command, for these test files. */
export function testCommand(test: string, files: readonly string[]): string {
  // A name that starts with a dash would be read as an option.
  return test.replaceAll("{files}", () => files.map((path) => quote(path.replace(/^-/, "./-"))).join(" "));
}

/**
 * Writes a Harbor task that starts at a change's parent. The changed files are kept in archives, so that the repository's
 * own test runner does not find them once the task is committed there.
 */
export async function writeChangeTask(
  folder: string,
  change: Change,
  {
    repository,
    environment,
    test,
    testSeconds,
  }: { repository: string; environment: Environment; test: string; testSeconds: number },
): Promise<void> {
  const after = listFolder({ path: repository, commit: change.commit });

  async function writePart(
    part: string,
    script: string,
    files: readonly ChangedFile[],
    ending: string[],
  ): Promise<void> {
    const paths = new Set(files.map(({ path }) => path));
    const contents = after.filter(({ path }) => paths.has(path)).map((file) => ({ ...file, mtime: new Date(0) }));
    await mkdir(join(folder, part), { recursive: true });
    await pipeline(streamArchive(openAll(contents)), createWriteStream(join(folder, part, "files.tar")));
    // With -m the files get today's time, so no cache of an earlier build stands in for them.
    const lines = [
      "#!/bin/bash",
      `rm -rf -- ${[...paths].map(quote).join(" ")}`,
      `tar -xmof /${part}/files.tar`,
      ...ending,
    ];
    await writeFile(join(folder, part, script), `${lines.join("\n")}\n`, { mode: 0o755 });
  }

  await writePart("solution", "solve.sh", change.code, []);
  await writePart("tests", "test.sh", change.tests, [
    `if bash -ec ${quote(testCommand(test, change.runnable))}; then reward=1; else reward=0; fi`,
    "echo $reward >/logs/verifier/reward.txt",
  ]);
  await describeProject(folder, {
    instruction: requestFrom(change.message),
    environment,
    change: change.commit,
    testSeconds,
  });
}

function requestFrom(message: string): string {
  return `Change the repository in the working directory as this description says. Tests that you cannot see will check the result.\n\n${message}`;
}
