import type { FormatOptions } from "../../adapters/tasks/format.ts";
import { listTasks, loadTasks, type Part, type Selection } from "../../adapters/tasks/load.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { UserError } from "../../primitives/errors.ts";
import { type Config, parsePairs } from "../config/config.ts";
import { pathFrom } from "../config/rsi-toml.ts";

export const TASK_SETTINGS = ["tasks", "targets", "practiceTasks", "projectsFrom", "heldOut"] as const;

export function taskPaths(config: Config): string[] {
  return TASK_SETTINGS.flatMap((name) => config[name] ?? []);
}

export function formatOptionsOf(config: Config): FormatOptions {
  const { python, logins, repo, imported } = config;
  // A harness runs in its benchmark's folder.
  return {
    python: python?.includes("/") ? pathFrom(".", python) : python,
    variables: process.env,
    logins,
    repo,
    imported,
    sites: parsePairs(config, "site"),
  };
}

/** `own` is the part that the command takes of a split, unless the user names one. */
export function selectionOf({ only, limit, split, splitSeed, part }: Config, own: Part | undefined): Selection {
  return { only, limit, split, splitSeed, part: part ?? (split === undefined ? undefined : own) };
}

/** The tasks at a path: with `part` those that the config selects, and otherwise all. */
export async function tasksAt(
  config: Config,
  path: string | undefined,
  part?: Part,
  options: { names?: string[]; keepsUnsupported?: boolean } = {},
): Promise<Task[]> {
  return path
    ? loadTasks(path, { ...formatOptionsOf(config), ...(part && selectionOf(config, part)), ...options })
    : [];
}

/** The tasks whose words are looked for in what is learned. With a split, those that it holds out of `practised` are. */
export async function heldOutOf(config: Config, practised?: string): Promise<Task[]> {
  const { split, splitSeed, part, heldOut } = config;
  // One set of tasks may be named as both.
  const isSplit = split !== undefined && part !== "held-out" && practised !== undefined;
  const tasks = await tasksAt(config, isSplit && heldOut === practised ? undefined : heldOut);
  if (!isSplit) return tasks;
  const { entries } = await listTasks(practised, {
    ...formatOptionsOf(config),
    split,
    splitSeed,
    part: "held-out",
  });
  // A task that does not load will not be measured either.
  for (const { load } of entries)
    await load().then(
      (task) => tasks.push(task),
      (error) => (error instanceof UserError ? undefined : Promise.reject(error)),
    );
  return tasks;
}
