import { groupBy, uniqBy } from "es-toolkit/array";
import { oneLine } from "../../primitives/text.ts";
import { type Environment, foldersOf, type LeftOut } from "../../sandbox/contract.ts";

const MAX_NAMES = 10;

const WORDS: Record<LeftOut["reason"], string> = {
  workspace: "the workspace's own files",
  tasks: "tasks",
  named: "tasks and output",
  output: "reports and exports",
  imported: "what was imported into the memory",
  history: "git's history, for one fresh commit",
  ignored: "what git ignores, unless --include GLOB names it",
};

export function leftOutOf(environments: readonly Environment[]): LeftOut[] {
  const all = environments.flatMap(foldersOf).flatMap(({ leftOut = [] }) => leftOut);
  return uniqBy(all, ({ path }) => path);
}

export function describeLeftOut(leftOut: readonly LeftOut[]): string[] {
  return Object.entries(groupBy(leftOut, ({ reason }) => reason)).map(([reason, all]) => {
    const names = all.slice(0, MAX_NAMES).map(({ path }) => path);
    const more = all.length > MAX_NAMES ? `, and ${all.length - MAX_NAMES} more` : "";
    return oneLine(`Left out of the environment (${WORDS[reason as LeftOut["reason"]]}): ${names.join(", ")}${more}.`);
  });
}
