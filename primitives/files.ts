import { createHash } from "node:crypto";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export interface TreeFile {
  /** Relative, with `/` between its parts. */
  path: string;
  content: Buffer;
  executable: boolean;
}

export function sha256(content: Buffer | string): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Depends on paths, bytes and executable bits alone, as git does. */
export function hashTree(files: readonly TreeFile[]): string {
  const lines = files.map(({ path, content, executable }) => `${path}\0${executable ? "x" : "-"}${sha256(content)}\n`);
  return sha256(lines.sort().join(""));
}

export function isWithin(path: string, fileOrFolder: string | undefined): boolean {
  return path === fileOrFolder || path.startsWith(`${fileOrFolder}/`);
}

/** Writes files whose paths have been checked into a host folder, and overwrites none. */
export async function writeFiles(folder: string, files: readonly TreeFile[]): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const { path, content, executable } of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content, { mode: executable ? 0o755 : 0o644, flag: "wx" });
  }
}

/** Puts a finished folder in its place, unless another process has just put the same there. */
export async function renameUnlessThere(draft: string, folder: string): Promise<void> {
  await rename(draft, folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOTEMPTY" && error.code !== "EEXIST") throw error;
  });
}
