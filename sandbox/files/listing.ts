import { existsSync, lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, relative, resolve } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import type { Folder, Listed, ProgramFiles } from "../contract.ts";
import { listTree } from "./git-tree.ts";

const MAX_FOLDER_MB = 1024;
/** Up to here a folder is copied wherever it is needed. A larger one is stored once, and sandboxes start from its base. */
const SMALL = { files: 100, bytes: 256 << 10 };

/** With the links in its paths followed, so that what is left out is left out under any name of the folder. */
export function resolved({ path, without = [] }: Folder): { path: string; without: string[] } {
  const real = (name: string): string => (existsSync(name) ? realpathSync(name) : resolve(name));
  // A link that is left out must not take its target along, so only its own folder is followed.
  const ownPlace = (name: string): string => join(real(dirname(name)), basename(name));
  return { path: real(path), without: without.map(ownPlace) };
}

/** The path, and each folder above it. */
export function lineageOf(path: string): string[] {
  return path === "." ? [] : [path, ...lineageOf(posix.dirname(path))];
}

/** Links are listed as links, so that one in a task from elsewhere cannot bring host files along. */
export function listFolder(folder: Folder): Listed[] {
  const { path: root, without } = resolved(folder);
  if (folder.commit) {
    // The links of the checkout say nothing of those at the commit, so the paths also count as they were given.
    const given = (folder.without ?? []).map((path) => relative(folder.path, path));
    const leftOut = new Set([...given, ...without.map((path) => relative(root, path))]);
    return listTree(root, folder.commit).filter(({ path }) => !lineageOf(path).some((one) => leftOut.has(one)));
  }
  const leftOut = new Set(without);
  const listing: Listed[] = [];
  // Level by level, and sorted. Tasks are known by hashes that were made in this order.
  const waiting = readdirSync(root).sort();
  for (const path of waiting) {
    const source = join(root, path);
    if (leftOut.has(source)) continue;
    const found = lstatSync(source);
    const type = found.isFile()
      ? "file"
      : found.isDirectory()
        ? "directory"
        : found.isSymbolicLink()
          ? "symlink"
          : undefined;
    if (!type) continue;
    const { size, mode, mtime } = found;
    listing.push({
      path,
      type,
      size: type === "file" ? size : 0,
      executable: (mode & 0o100) !== 0,
      mode,
      mtime,
      source,
    });
    if (type === "directory") for (const name of readdirSync(source).sort()) waiting.push(`${path}/${name}`);
  }
  return listing;
}

const sizes = new WeakMap<Folder, { files: number; bytes: number }>();

function sizeOf(folder: Folder): { files: number; bytes: number } {
  const known = sizes.get(folder);
  if (known) return known;
  const listing = listFolder(folder);
  const size = { files: listing.length, bytes: listing.reduce((sum, file) => sum + file.size, 0) };
  sizes.set(folder, size);
  return size;
}

export function isSmall(folder: Folder): boolean {
  const { files, bytes } = sizeOf(folder);
  return files <= SMALL.files && bytes <= SMALL.bytes;
}

/** Refuses a folder that is too large to be sent to a sandbox, from the sizes of its files. */
export function requireWithinLimit(folder: Folder): void {
  if (sizeOf(folder).bytes <= MAX_FOLDER_MB << 20) return;
  throw new UserError(`${folder.path} holds more than ${MAX_FOLDER_MB} MB.`, {
    fix: "Put the large files in an image, and name it with --image, or with docker_image in task.toml.",
  });
}

export function folderOfProgram({ folder, paths }: ProgramFiles): Folder {
  return {
    path: folder,
    without: readdirSync(folder).flatMap((name) => (paths.includes(name) ? [] : join(folder, name))),
  };
}
