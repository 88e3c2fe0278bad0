import { resolve } from "node:path";
import { exportTask } from "../../adapters/tasks/harbor/export.ts";
import { count, oneLine } from "../../primitives/text.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn, pathFrom } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { requireEmptyFolder } from "../output/destinations.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { tasksAt } from "../wiring/task-sources.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

export async function exportTasks(path: string, flags: Config & OutputFlags & { out: string }): Promise<void> {
  const workspace = workspaceAt();
  const typed = { ...flagsIn(flags), tasks: pathFrom(".", path) };
  const config = {
    ...configure(workspace.folder, typed),
    only: flags.only,
    limit: undefined,
    split: undefined,
    part: undefined,
  };
  await requireTrust(workspace, { config, flags: typed }, ["tasks"]);
  requireEmptyFolder(flags.out);
  const tasks = await tasksAt(config, config.tasks, "held-out");
  const out = resolve(flags.out);
  for (const task of tasks) await exportTask(task, out);
  present(flags, { out, tasks: tasks.map(({ name }) => name) }, () =>
    oneLine(`Wrote ${count(tasks.length, "task")} to ${out}.`),
  );
}
