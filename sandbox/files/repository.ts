import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../primitives/errors.ts";

// Reads a user's git repository. Nothing here changes it, though git itself fetches what a partial clone lacks.

const MAX_OUTPUT_BYTES = 1 << 30;

/** The program and its arguments. The variables of a hook that started rsi would point git at another repository. */
export function gitCall(repository: string, args: readonly string[]): [string, string[]] {
  const unset = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].flatMap((name) => ["-u", name]);
  const settings = ["safe.directory=*", "core.fsmonitor=false", "log.showSignature=false", "core.quotePath=false"];
  const options = ["--literal-pathspecs", "--no-replace-objects", ...settings.flatMap((setting) => ["-c", setting])];
  // The store of a submodule that was removed still names its old checkout, which git would try to enter.
  const isStore = ["HEAD", "objects", "refs"].every((name) => existsSync(join(repository, name)));
  const place = ["-C", repository, ...(isStore ? ["--git-dir=.", "--work-tree=."] : [])];
  return ["env", [...unset, "git", ...place, ...options, ...args]];
}

function run(repository: string, args: readonly string[], input?: string): { output?: Buffer; complaint: string } {
  const { status, stdout, stderr, error } = spawnSync(...gitCall(repository, args), {
    input,
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return { output: status === 0 ? stdout : undefined, complaint: error?.message ?? `${stderr}`.trim() };
}

export function readGit(repository: string, args: readonly string[], input?: string): Buffer {
  const { output, complaint } = run(repository, args, input);
  if (output) return output;
  throw new UserError(`Git cannot read ${repository}: ${complaint}`, {
    fix: "Give a git repository that has its objects; `git fsck` there shows what it lacks.",
  });
}

/** Undefined if git fails. */
export function askGit(repository: string, ...args: string[]): string | undefined {
  return run(repository, args).output?.toString().trim();
}

/** The path of a folder from the top of its checkout, with a slash at the end. Empty for the top. */
export function prefixOf(folder: string): string {
  return askGit(folder, "rev-parse", "--show-prefix") ?? "";
}

export function hasCommit(repository: string, commit: string): boolean {
  return askGit(repository, "cat-file", "-e", "--end-of-options", `${commit}^{commit}`) !== undefined;
}

/** A commit counts as its own ancestor. False if the repository lacks either. */
export function isAncestor(repository: string, older: string, newer: string): boolean {
  return askGit(repository, "merge-base", "--is-ancestor", "--end-of-options", older, newer) !== undefined;
}

export function resolveCommit(repository: string, ref = "HEAD"): string {
  const commit = askGit(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  if (commit) return commit;
  if (askGit(repository, "rev-parse", "--git-dir") === undefined)
    throw new UserError(`${repository} is not a git repository.`, {
      fix: "Give --repo a checkout, or give a plain folder with --environment.",
    });
  throw new UserError(`The repository ${repository} has no commit "${ref}".`, {
    fix: "Name a branch, a tag or a commit with --ref. A shallow clone may have to fetch it, and a new repository needs a first commit.",
  });
}

/** The contents of blobs, in the order asked. */
export function readBlobs(repository: string, blobs: readonly { id: string; size: number }[]): Buffer[] {
  if (blobs.length === 0) return [];
  const batch = readGit(repository, ["cat-file", "--batch"], `${blobs.map(({ id }) => id).join("\n")}\n`);
  let at = 0;
  return blobs.map(({ size }) => {
    const start = batch.indexOf("\n", at) + 1;
    at = start + size + 1;
    return batch.subarray(start, start + size);
  });
}
