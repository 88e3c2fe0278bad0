import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../primitives/installation.ts";
import { working } from "../support/backends.ts";
import { workspaceWith } from "../support/rsi.ts";

// On Docker the example installs git, and the tests' engine has no network.
test.skipIf(!working.includes("bubblewrap")).for([
  ["the example's practice tasks", "practice", 5],
  ["its held-out tasks", "held-out", 12],
  ["the task of rsi init", packagePath("cli/templates/tasks"), 1],
])("oracle scores 1 and nop scores 0 on %s", async ([, tasks, size]) => {
  const { json, folder } = workspaceWith();
  cpSync(packagePath("examples/toolshed"), folder, { recursive: true });
  execFileSync("sh", ["make-repository.sh"], { cwd: folder });

  const result = await json("tasks", "check", tasks, "--run");

  expect(result.tasks.map(({ sound }) => sound)).toEqual(Array(size).fill(true));
});
