import { existsSync, lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { UserError } from "../../../primitives/errors.ts";
import { short } from "../../../primitives/text.ts";
import type { Environment, Folder } from "../../../sandbox/contract.ts";
import { askGit, hasCommit } from "../../../sandbox/files/repository.ts";
import { loadRepository, wholeEnvironment } from "../environment.ts";
import type { FormatOptions } from "../format.ts";
import type { HarborConfig, ProjectTable } from "./task-toml.ts";

export type TaskFolderOptions = Pick<FormatOptions, "repo" | "imported">;

/** The folders of `.rsi/environments`. They never change, so each is measured and hashed once, however many projects link to it. */
const stored = new Map<string, Folder>();

/** The image and the files of a task: those of its `environment/`, or of the commit that it names. */
export function filesOfTask(
  folder: string,
  { metadata, environment }: HarborConfig,
  options: TaskFolderOptions,
): Environment {
  const { repository, git } = metadata?.rsi ?? {};
  const image = environment?.docker_image;
  if (!repository) return wholeEnvironment(environmentFolderOf(folder, git), image);
  const { commit: ref, dockerfile, setup, without = [] } = repository;
  const root = findRepository(folder, repository, options.repo);
  const leftOut = without.map((path) => join(root, path));
  return loadRepository(root, { ref, image, dockerfile, setup, without: leftOut, imported: options.imported });
}

function environmentFolderOf(task: string, hasFreshGit: boolean | undefined): Folder | undefined {
  const path = join(task, "environment");
  if (!lstatSync(path, { throwIfNoEntry: false })) return undefined;
  if (!existsSync(path))
    throw new UserError(`${path} is a link to an environment that is not there.`, {
      fix: "The task was moved without it. `rsi tasks export` copies tasks whole.",
    });
  const real = realpathSync(path);
  if (dirname(real).endsWith("/.rsi/environments")) {
    const key = `${basename(real)} ${hasFreshGit} ${real}`;
    if (!stored.has(key)) stored.set(key, { path: real, hasFreshGit });
    return stored.get(key);
  }
  const isEmpty = lstatSync(real).isDirectory() && readdirSync(real).length === 0;
  if (isEmpty && askGit(task, "ls-files", "--stage", "environment")?.startsWith("160000"))
    throw new UserError(`${path} is empty, since git stored it as a repository of its own.`, {
      fix: "Where the task was made, delete environment/.git, run `git rm --cached` on that folder, and commit it again.",
    });
  return { path, hasFreshGit };
}

/** Any repository that has the commit will do, so tasks go on working in a clone, and after they are moved. */
function findRepository(
  task: string,
  { paths = [], folder = "", commit }: NonNullable<ProjectTable["repository"]>,
  given: string | undefined,
): string {
  const places = [...(given ? [given] : []), ...paths.map((path) => resolve(task, path)), task, "."];
  const found = places.find((place) => hasCommit(place, commit));
  if (found) return join(realpathSync(askGit(found, "rev-parse", "--show-toplevel") ?? found), join("/", folder));
  throw new UserError(`The task ${task} starts from the commit ${short(commit)}, and no repository here has it.`, {
    fix: "Name its repository with --repo PATH. In a shallow clone, run `git fetch --unshallow`.",
  });
}
