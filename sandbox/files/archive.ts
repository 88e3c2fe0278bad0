import { posix } from "node:path";
import tarStream from "tar-stream";
import type { TreeFile } from "../../primitives/files.ts";

/** Anything in an archive but a folder. Nothing about it has been checked, its path least of all. */
export interface Entry extends TreeFile {
  kind: "file" | "link" | "special";
}

/** Node's own helper goes through a Blob, which is slow for each of many small files. */
export async function collect(stream: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export function asEntries(files: readonly TreeFile[]): Entry[] {
  return files.map((file) => ({ ...file, kind: "file" }));
}

export function packFiles(files: readonly TreeFile[]): Promise<Buffer> {
  const pack = tarStream.pack();
  for (const { path, content, executable } of files) {
    pack.entry({ name: `./${path}`, mode: executable ? 0o755 : 0o644 }, content);
  }
  pack.finalize();
  return collect(pack as AsyncIterable<Buffer>);
}

/** Empty folders, by their absolute paths, in which every user may write. */
export function packSharedFolders(paths: readonly string[]): Promise<Buffer> {
  const pack = tarStream.pack();
  for (const path of paths) pack.entry({ name: `.${path}/`, type: "directory", mode: 0o777 });
  pack.finalize();
  return collect(pack as AsyncIterable<Buffer>);
}

/** Reads an archive in memory. Nothing in it touches the host's disk. A link's content is its target. */
export async function unpack(archive: Buffer): Promise<Entry[]> {
  const extract = tarStream.extract();
  extract.end(archive);
  const entries: Entry[] = [];
  for await (const entry of extract) {
    const { name, type, mode, linkname } = entry.header;
    const content = await collect(entry as AsyncIterable<Buffer>);
    if (type === "directory") continue;
    const kind = type === "file" ? "file" : type === "symlink" || type === "link" ? "link" : "special";
    entries.push({
      path: name.replace(/^\.\//, ""),
      kind,
      content: kind === "link" ? Buffer.from(linkname) : content,
      executable: (mode & 0o100) !== 0,
    });
  }
  return entries;
}

/** An untrusted archive, less all that would land outside `root` or lead there. Its owners are dropped. */
export async function confine(archive: Buffer, root: string, isLeftOut: (path: string) => boolean): Promise<Buffer> {
  const [extract, pack] = [tarStream.extract(), tarStream.pack()];
  const packed = collect(pack as AsyncIterable<Buffer>);
  const links = new Set<string>();
  const isInside = (path: string): boolean =>
    path === root || (path.startsWith(`${root}/`) && !links.has(posix.dirname(path)) && isInside(posix.dirname(path)));
  extract.end(archive);
  for await (const entry of extract) {
    const { type, mode, mtime, linkname } = entry.header;
    const content = await collect(entry as AsyncIterable<Buffer>);
    const name = posix.join(entry.header.name, ".").replace(/\/$/, "");
    const isLink = type === "symlink" || type === "link";
    const target =
      type === "link" || posix.isAbsolute(linkname ?? "")
        ? posix.join("/", linkname ?? "").slice(1)
        : posix.join(name, "..", linkname ?? "");
    const isSafe = isLink
      ? isInside(target) && !(type === "link" && links.has(target))
      : type === "file" || type === "directory";
    if (!isSafe || !isInside(name) || links.has(name) || isLeftOut(name)) continue;
    if (type === "symlink") links.add(name);
    pack.entry({ name, type, mode: mode & 0o777, mtime, linkname: type === "link" ? target : linkname }, content);
  }
  pack.finalize();
  return packed;
}
