import { existsSync } from "node:fs";
import { groupBy } from "es-toolkit/array";
import picomatch from "picomatch";
import { UserError } from "../../primitives/errors.ts";
import { shuffled } from "../../primitives/shuffle.ts";
import { count } from "../../primitives/text.ts";
import { listAle } from "./ale.ts";
import { type FormatOptions, Source, type TaskEntry, type TaskFormat, UnsupportedError } from "./format.ts";
import { listHarbor } from "./harbor/task-folder.ts";
import { isModule, listModule } from "./module.ts";
import { listOsWorld } from "./osworld.ts";
import { listSweBench } from "./swe-bench.ts";
import { defineTask, type Task } from "./task.ts";
import { listWebArena } from "./webarena.ts";

/** Each is tried in turn, and the first that finds a task is the source's. */
const FORMATS = {
  module: listModule,
  harbor: listHarbor,
  ale: listAle,
  "swe-bench": listSweBench,
  webarena: listWebArena,
  osworld: listOsWorld,
} satisfies Record<string, TaskFormat>;

export type Part = "practice" | "held-out";

export interface Selection {
  /** Globs for the tasks' names. One that starts with `!` leaves tasks out. */
  only?: readonly string[];
  /** Only the tasks of just these names. */
  names?: readonly string[];
  limit?: number;
  /** The share of the tasks that is held out. It needs `part`. */
  split?: number;
  splitSeed?: number;
  part?: Part;
}

export type TaskOptions = FormatOptions & Selection;

const FIX =
  "Give a folder that holds task.toml and instruction.md, a folder of such folders, or a benchmark's own file. Name a file of JSON Lines itself.";

/** Finds the tasks at a path, and chooses among them. */
export async function listTasks(
  path: string,
  options: TaskOptions = {},
): Promise<{ format: string; found: number; entries: TaskEntry[] }> {
  if (!existsSync(path)) throw new UserError(`There are no tasks at ${path}: it does not exist.`, { fix: FIX });
  if (/\.(parquet|arrow)$/i.test(path))
    throw new UserError(`${path} is not JSON.`, {
      fix: "Save it as JSON Lines, with Dataset.to_json() of the package datasets.",
    });
  const source = new Source(path);
  for (const [format, list] of Object.entries<TaskFormat>(FORMATS)) {
    const entries = await list(source, options);
    if (entries.length === 0) continue;
    const [one, other] = Object.values(groupBy(entries, ({ name }) => name)).find(({ length }) => length > 1) ?? [];
    if (one && other)
      throw new UserError(`Two tasks are named ${one.name}: ${one.place} and ${other.place}.`, {
        fix: "Rename or remove one of them.",
      });
    return { format, found: entries.length, entries: select(entries, options, path) };
  }
  throw new UserError(`There are no tasks in ${path}.`, { fix: FIX });
}

/** Whether reading the tasks at a path would run their own code on the host. Finding that out runs none. */
export async function runsCode(path: string): Promise<boolean> {
  const source = new Source(path);
  return isModule(source) || (existsSync(path) && (await listAle(source, {})).length > 0);
}

/** With `keepsUnsupported`, a task that needs what `rsi` lacks stays as one that has a `problem`, unless all are such. */
export async function loadTasks(
  path: string,
  options: TaskOptions & { keepsUnsupported?: boolean } = {},
): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const { name, load } of (await listTasks(path, options)).entries) {
    const standIn = (problem: unknown): Promise<Task> =>
      options.keepsUnsupported && problem instanceof UnsupportedError
        ? defineTask({ name, instruction: problem.message, problem, grade: () => Promise.reject(problem) })
        : Promise.reject(problem);
    tasks.push(await load().catch(standIn));
  }
  if (tasks.every(({ problem }) => problem)) throw tasks[0]?.problem;
  return tasks;
}

/** The split comes first, so that no glob and no limit moves a task from one part to the other. */
function select(
  all: readonly TaskEntry[],
  { only = [], names, limit, split, splitSeed = 1, part }: Selection,
  path: string,
): TaskEntry[] {
  if (part && split === undefined)
    throw new UserError(`The part ${part} is asked for, and the tasks are not split.`, {
      fix: "Add --split with the share to hold out, such as 0.3.",
    });
  const drawn = shuffled(all, `split ${splitSeed}`, ({ name, splitKey = name }) => splitKey.normalize());
  const heldOut = new Set(drawn.slice(0, Math.round(all.length * (split ?? 0))));
  const matcher = (globs: readonly string[]) =>
    picomatch(
      globs.map((glob) => glob.normalize()),
      { dot: true },
    );
  const wanted = only.filter((glob) => !glob.startsWith("!"));
  const isWanted = wanted.length > 0 ? matcher(wanted) : (_: string) => true;
  const isUnwanted = matcher(only.flatMap((glob) => /^!(.+)/s.exec(glob)?.[1] ?? []));
  const chosen = all.filter((entry) => {
    const known = [entry.name, ...(entry.aliases ?? [])].map((name) => name.normalize());
    if (names && !names.includes(entry.name)) return false;
    return (
      (!part || heldOut.has(entry) === (part === "held-out")) &&
      known.some((name) => isWanted(name)) &&
      !known.some((name) => isUnwanted(name))
    );
  });
  if (chosen.length > 0) return chosen.slice(0, limit);
  const conditions = [part && `is in the part ${part}`, only.length > 0 && `matches ${only.join(" ")}`].filter(Boolean);
  throw new UserError(`None of the ${count(all.length, "task")} in ${path} ${conditions.join(" and ")}.`, {
    fix: `Change --only or --split. The names are like ${all[0]?.name}.`,
  });
}
