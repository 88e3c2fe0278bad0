import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { chmod, mkdir, rm, rmdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import { isWithin, type TreeFile } from "../../primitives/files.ts";
import { fingerprint } from "./skill-record.ts";

/** What it takes to bring one file up to date. */
export interface FileChange {
  path: string;
  /** Absent if the file is to be deleted. */
  wanted?: Omit<TreeFile, "path">;
  /** It would lose something that `rsi` did not write. */
  isEdited: boolean;
}

/** With every link followed, as far as the path exists. */
export function realPathOf(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  if (!lstatSync(path, { throwIfNoEntry: false })) return join(realPathOf(dirname(path)), basename(path));
  throw new UserError(`${path} is a link that leads nowhere.`, { fix: "Remove it, or make its target." });
}

/** A folder may have come with a clone, whose links and lists of files must not lead a write elsewhere. */
export function requireInside(folder: string, path: string): string {
  const real = realPathOf(resolve(folder, path));
  if (isWithin(real, realPathOf(resolve(folder)))) return real;
  throw new UserError(`${join(folder, path)} leads out of ${folder}, so nothing was written.`, {
    fix: "Replace that link with a plain file or folder.",
  });
}

/** The changes that make a folder hold `files`. `owned` has the fingerprints of the files that `rsi` last wrote there. */
export function planChanges(folder: string, files: readonly TreeFile[], owned: Record<string, string>): FileChange[] {
  const wantedAt = new Map(files.map((file) => [file.path, file]));
  const dropped = Object.keys(owned).filter((name) => !wantedAt.has(name));
  return [...dropped, ...wantedAt.keys()].flatMap((name): FileChange[] => {
    const [path, wanted] = [requireInside(folder, name), wantedAt.get(name)];
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (!found) return wanted ? [{ path, wanted, isEdited: false }] : [];
    const present = found.isFile() && fingerprint(readFileSync(path));
    const isSame = wanted && present === fingerprint(wanted.content);
    if (isSame && wanted.executable === Boolean(found.mode & 0o100)) return [];
    return [{ path, wanted, isEdited: !isSame && present !== owned[name] }];
  });
}

/** Makes the changes in their order. A folder that a deletion has emptied goes too. */
export async function applyChanges(changes: readonly FileChange[]): Promise<void> {
  for (const { path, wanted } of changes) {
    if (!wanted) {
      await rm(path);
      await rmdir(dirname(path)).catch(() => {});
      continue;
    }
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, wanted.content);
    const { mode } = lstatSync(path);
    await chmod(path, wanted.executable ? mode | ((mode & 0o444) >> 2) : mode & ~0o111);
  }
}
