import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { folderWith, write } from "./folders.ts";

/** A git repository that lasts for one test. `commit` writes files, deletes those that are null, and returns the commit's id. */
export function repositoryAt(folder = folderWith()) {
  const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1" };
  const settings = ["user.name=Pat", "user.email=pat@example.invalid", "protocol.file.allow=always"].flatMap((one) => [
    "-c",
    one,
  ]);
  const git = (...args) =>
    execFileSync("git", [...settings, ...args], { cwd: folder, env, encoding: "utf8", stdio: "pipe" }).trim();
  git("init", "--initial-branch=main");
  function commit(message, files = {}) {
    for (const [path, content] of Object.entries(files))
      if (content === null) rmSync(join(folder, path));
      else write(folder, { [path]: content });
    if (Object.keys(files).length > 0) git("add", "--force", "--", ...Object.keys(files));
    git("commit", "--allow-empty", "--message", message);
    return git("rev-parse", "HEAD");
  }
  return { folder, git, commit };
}

/** A change that adds the value `name`, with a test that looks for it. `sh {files}` runs that. */
export const adding = (name) => ({
  [`src/${name}`]: `the_answer_of = compute("${name}")\n`,
  [`tests/${name}_test.sh`]: `grep -q answer src/${name}`,
});
