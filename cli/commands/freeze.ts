import { freeze } from "../../audits/edits.ts";
import type { Workspace } from "../../audits/workspace.ts";
import { count, oneLine } from "../../text.ts";
import { configure, goalOf } from "../config.ts";
import { workspaceAt } from "../here.ts";
import type { Config } from "../options.ts";
import { describeLeaks } from "../results.ts";
import { type OutputFlags, present, short } from "../terminal.ts";
import { environmentOf, tasksAt } from "../wiring.ts";

export async function freezeCommand(name: string, flags: Config & OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const snapshot = await freezeWith(workspace, configure(workspace.folder, flags), name);
  present(flags, snapshot, () =>
    [
      `Froze ${count(snapshot.files, "file")} at ${short(snapshot.commit)} as ${name}, with the hash ${short(snapshot.hash)}.`,
      oneLine(`Exposed to: ${[...new Set(snapshot.exposed.map(({ task }) => task))].join(", ") || "no task"}.`, 600),
      ...describeLeaks(snapshot.leaks),
      `Measure it with \`rsi eval --frozen ${name}\`.`,
    ].join("\n"),
  );
}

export async function freezeWith(workspace: Workspace, config: Config, name: string): ReturnType<typeof freeze> {
  if (!config.heldOut) return freeze(workspace, name);
  const practised = [...(await tasksAt(config.targets)), ...(await tasksAt(config.practiceTasks))];
  const environments = [environmentOf(workspace, config), ...practised.map((task) => task.environment)];
  return freeze(workspace, name, { heldOut: await tasksAt(config.heldOut), goal: goalOf(config), environments });
}
