import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import { writeFiles } from "../../primitives/files.ts";
import { packagePath } from "../../primitives/installation.ts";
import { printable } from "../../primitives/text.ts";
import { readFolder } from "../../sandbox/files/folder.ts";
import { askGit } from "../../sandbox/files/repository.ts";
import { configForRepository } from "../config/repository-config.ts";
import { type OutputFlags, present } from "../output/terminal.ts";

export async function init(folder: string | undefined, flags: OutputFlags): Promise<void> {
  const workspace = resolve(folder ?? ".");
  if (existsSync(workspace) && !statSync(workspace).isDirectory()) {
    throw new UserError(`${workspace} is not a folder.`, { fix: "Name a folder, new or existing." });
  }
  if (existsSync(join(workspace, "rsi.toml"))) {
    throw new UserError(`${workspace} has an rsi.toml already.`, { fix: "Edit that file, or name another folder." });
  }
  if (existsSync(join(workspace, ".git")) && askGit(workspace, "ls-tree", "HEAD"))
    return initRepository(workspace, flags);
  // A folder of the user's own, such as environment/, is left whole, and no sample goes into it.
  const template = await readFolder({ path: packagePath("cli/templates") });
  const files = template.filter(({ path }) => !existsSync(join(workspace, path.split("/")[0] ?? "")));
  await writeFiles(workspace, files);
  const created = files.map(({ path }) => path);
  present(flags, { workspace, created }, () =>
    printable(`Made a workspace in ${workspace}:
${created.map((path) => `  ${path}`).join("\n")}

Next, in that folder:
  rsi run --agent oracle    try the tasks and the sandbox, with no model
  edit rsi.toml             name your model, your goal and your environment
  rsi doctor                check them
  rsi explore --broad       practise`),
  );
}

async function initRepository(workspace: string, flags: OutputFlags): Promise<void> {
  const { connectEngine } = await import("../../sandbox/docker/engine.ts");
  const hasDocker = await connectEngine(process.env).then(
    () => true,
    () => false,
  );
  const content = Buffer.from(configForRepository(workspace, hasDocker));
  await writeFiles(workspace, [{ path: "rsi.toml", content, executable: false }]);
  present(flags, { workspace, created: ["rsi.toml"] }, () =>
    printable(`Wrote rsi.toml for the repository in ${workspace}.

Next, in that folder:
  rsi doctor                                        prove that its tests run in a sandbox
  rsi tasks from-git --split 0.5 --out rsi-tasks    make graded tasks of its history, with no model
  edit rsi.toml                                     uncomment the model and the lines that name those tasks
  rsi explore --broad                               practise`),
  );
}
