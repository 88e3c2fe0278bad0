import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import type { Folder } from "../contract.ts";
import { type Opened, openFolder, streamArchive } from "./folder.ts";

/**
 * No setting of the user's has a part in it, and the same files give the same commit. With `--force` they are
 * a commit's files as git stores them, so no attribute may convert them again.
 */
const COMMIT = `unset $(git rev-parse --local-env-vars)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=rsi GIT_AUTHOR_EMAIL=rsi@localhost GIT_AUTHOR_DATE='2000-01-01T00:00:00Z'
export GIT_COMMITTER_NAME=rsi GIT_COMMITTER_EMAIL=rsi@localhost GIT_COMMITTER_DATE='2000-01-01T00:00:00Z'
git init --quiet --template= --initial-branch=main && git config user.name rsi && git config user.email rsi@localhost &&
{ [ $# = 0 ] || { mkdir .git/info && echo '* !working-tree-encoding !filter -text' >.git/info/attributes; }; } &&
git -c core.safecrlf=false -c core.bigFileThreshold=0 -c core.compression=1 add --all "$@" &&
git -c gc.auto=0 -c maintenance.auto=false commit --quiet --allow-empty --message 'The environment' && git repack -dq`;

/** Copies a folder, with its links as links, into one that is new or empty. */
export async function copyFolder(folder: Folder, target: string): Promise<void> {
  await mkdir(target, { recursive: true });
  const unpacking = promisify(execFile)("tar", ["-xof", "-"], { cwd: target });
  const sending = pipeline(streamArchive(openFolder(folder)), unpacking.child.stdin as NodeJS.WritableStream);
  await Promise.all([unpacking, sending]);
}

/** All that a sandbox gets with this folder. Its `.git/` is made from a copy, so nothing that was left out can be in it. */
export async function* openForSandbox(folder: Folder): AsyncGenerator<Opened> {
  if (!folder.hasFreshGit) return yield* openFolder(folder);
  const copy = await mkdtemp(join(tmpdir(), "rsi-git-"));
  try {
    await copyFolder(folder, copy);
    // A file that git tracked stays tracked, although a rule would ignore it.
    await promisify(execFile)("sh", ["-c", COMMIT, "sh", ...(folder.commit ? ["--force"] : [])], { cwd: copy });
    yield* openFolder(folder);
    yield* openFolder({
      path: copy,
      without: (await readdir(copy)).flatMap((name) => (name === ".git" ? [] : join(copy, name))),
    });
  } finally {
    // Node's own removal holds every path in memory at once.
    await promisify(execFile)("rm", ["-rf", copy]);
  }
}
