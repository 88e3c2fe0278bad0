import { basename, join, relative } from "node:path";
import { attempt } from "es-toolkit/util";
import { readToml } from "../../input-files.ts";
import { rowOf } from "../../logs/log-events.ts";
import type { TaskEntry } from "../format.ts";

/** Harbor's own rule for `[task].name`, and a length that leaves room in a file's name. */
const DECLARED_NAME = /^(?:[A-Za-z0-9][\w.-]{0,70}\/)?[A-Za-z0-9][\w.-]{0,120}$/;

/** Undefined if it has none. A file that cannot be read is reported when its task is loaded. */
function declaredNameOf(folder: string): string | undefined {
  const name = rowOf(attempt(() => readToml(join(folder, "task.toml")))[1]?.task).name;
  return typeof name === "string" && DECLARED_NAME.test(name) ? name : undefined;
}

/**
 * Gives each task the first of these that no other shares: its declared name without the organisation, the whole of that, and
 * its path in the set. Names become parts of paths, so a slash is written as two underscores.
 */
export function nameTasks(set: string, folders: readonly string[]): Omit<TaskEntry, "load">[] {
  const choices = folders.map((folder) => {
    const declared = declaredNameOf(folder) ?? basename(folder);
    return [basename(declared), declared, relative(set, folder) || basename(folder)];
  });
  const counts = [0, 1, 2].map((rank) => tally(choices.map((names) => `${names[rank]}`)));
  const folderCounts = tally(folders.map((folder) => basename(folder)));
  return folders.map((place, index) => {
    const aliases = choices[index] as string[];
    const name = aliases.find((one, rank) => counts[rank]?.get(one) === 1)?.replaceAll("/", "__") as string;
    // A task keeps its side of a split when it gains a declared name.
    const splitKey = folderCounts.get(basename(place)) === 1 ? basename(place) : name;
    return { name, aliases: [...aliases, basename(place)], splitKey, place };
  });
}

function tally(names: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}
