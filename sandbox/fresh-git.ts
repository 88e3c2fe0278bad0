import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import type { TreeFile } from "../primitives/files.ts";
import { readFolder, streamFolder } from "./archive.ts";
import type { Folder } from "./contract.ts";

/** No setting of the user's has a part in it, and the same files give the same commit. */
const COMMIT = `tar -xf - || exit
unset $(git rev-parse --local-env-vars)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=rsi GIT_AUTHOR_EMAIL=rsi@localhost GIT_AUTHOR_DATE='2000-01-01T00:00:00Z'
export GIT_COMMITTER_NAME=rsi GIT_COMMITTER_EMAIL=rsi@localhost GIT_COMMITTER_DATE='2000-01-01T00:00:00Z'
git init --quiet --template= --initial-branch=main && git config user.name rsi && git config user.email rsi@localhost &&
git -c core.safecrlf=false add --all && git -c gc.auto=0 -c maintenance.auto=false commit --quiet --allow-empty --message 'The environment' && git repack -adq`;

const made = new WeakMap<Folder, Promise<TreeFile[]>>();

/** The files under `.git/` that a sandbox gets with this folder. They are made from a copy, so nothing that was left out can be in them. */
export function gitFilesOf(folder: Folder): Promise<TreeFile[]> {
  const files = made.get(folder) ?? (folder.hasFreshGit ? commitCopy(folder) : Promise.resolve([]));
  made.set(folder, files);
  return files;
}

async function commitCopy(folder: Folder): Promise<TreeFile[]> {
  const copy = await mkdtemp(join(tmpdir(), "rsi-git-"));
  try {
    const committing = promisify(execFile)("sh", ["-c", COMMIT], { cwd: copy });
    // A broken pipe says nothing that the shell's own result does not.
    await Promise.allSettled([
      committing,
      pipeline(streamFolder(folder), committing.child.stdin as NodeJS.WritableStream),
    ]);
    await committing;
    const files = await readFolder({ path: join(copy, ".git") });
    return files.map((file) => ({ ...file, path: `.git/${file.path}` }));
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}
