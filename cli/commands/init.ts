import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import { writeFiles } from "../../primitives/files.ts";
import { packagePath } from "../../primitives/installation.ts";
import { printable } from "../../primitives/text.ts";
import { readFolder } from "../../sandbox/archive.ts";
import { type OutputFlags, present } from "../output/terminal.ts";

export async function init(folder: string | undefined, flags: OutputFlags): Promise<void> {
  const workspace = resolve(folder ?? ".");
  if (existsSync(workspace) && !statSync(workspace).isDirectory()) {
    throw new UserError(`${workspace} is not a folder.`, { fix: "Name a folder, new or existing." });
  }
  if (existsSync(join(workspace, "rsi.toml"))) {
    throw new UserError(`${workspace} has an rsi.toml already.`, { fix: "Edit that file, or name another folder." });
  }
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
