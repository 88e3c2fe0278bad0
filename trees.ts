import { createHash } from "node:crypto";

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
