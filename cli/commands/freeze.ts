import { existsSync } from "node:fs";
import { runsCode } from "../../adapters/tasks/load.ts";
import { isExploration } from "../../audits/journal/events.ts";
import { freeze } from "../../audits/memory/edits.ts";
import { describeSources } from "../../audits/memory/source-text.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn, goalOf } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { describeLeaks } from "../output/run-text.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { invocationsIn } from "../wiring/host.ts";
import { environmentOf } from "../wiring/openers.ts";
import { heldOutOf, tasksAt } from "../wiring/task-sources.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

export async function freezeCommand(name: string, flags: Config & OutputFlags & BranchFlag): Promise<void> {
  const workspace = workspaceFor(flags);
  const config = configure(workspace.folder, flags);
  if (config.heldOut) await requireTrust(workspace, { config, flags: flagsIn(flags) }, ["tasks"]);
  const snapshot = await freezeWith(workspace, config, name);
  present(flags, snapshot, () =>
    [
      `Froze ${count(snapshot.files, "file")}${snapshot.lessons > 0 ? ` and ${count(snapshot.lessons, "lesson")}` : ""} at ${short(snapshot.commit)} as ${name}, with the hash ${short(snapshot.hash)}.`,
      ...(snapshot.files + snapshot.lessons > 0
        ? [oneLine(`What it rests on: ${describeSources(snapshot.sources)}.`, 600)]
        : []),
      oneLine(
        `Tasks that helped to make it, and so cannot measure it: ${[...new Set(snapshot.exposed.map(({ task }) => task))].join(", ") || "none"}.`,
        600,
      ),
      ...describeLeaks(snapshot.leaks),
      `Measure it with \`rsi eval --frozen ${name}\`.`,
    ].join("\n"),
  );
}

export async function freezeWith(workspace: Workspace, config: Config, name: string): ReturnType<typeof freeze> {
  if (!config.heldOut) return freeze(workspace, name);
  // What the explorations were given is no leak, even if it was given only by flags.
  const explorations = (await invocationsIn(workspace)).filter(({ kind }) => isExploration(kind));
  const configs = [config, ...explorations.map((invocation) => invocation.config)];
  const existing = (paths: (string | undefined)[]): string[] =>
    [...new Set(paths)].flatMap((path) => (path && existsSync(path) ? path : []));
  const practised = await Promise.all(
    existing(configs.flatMap(({ targets, practiceTasks, projectsFrom }) => [targets, practiceTasks, projectsFrom])).map(
      // A path that a journal names is no reason to run code.
      async (path) =>
        (await runsCode(path)) ? [] : tasksAt(config, path, config.split === undefined ? undefined : "practice"),
    ),
  );
  const environments = [
    ...(await Promise.all(
      existing(configs.map(({ environment }) => environment)).map((environment) =>
        environmentOf(workspace, { ...config, environment }),
      ),
    )),
    ...practised.flat().map((task) => task.environment),
  ];
  return freeze(workspace, name, {
    heldOut: await heldOutOf(config, config.heldOut),
    goal: configs.map(goalOf).join("\n"),
    environments,
  });
}
