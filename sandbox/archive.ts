import { createHash } from "node:crypto";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, resolve } from "node:path";
import type { Readable } from "node:stream";
import tarFs from "tar-fs";
import tarStream from "tar-stream";
import { UserError } from "../primitives/errors.ts";
import type { TreeFile } from "../primitives/files.ts";
import type { Folder } from "./contract.ts";

const MAX_FOLDER_MB = 1024;
const PIECE_BYTES = 1 << 20;
const OVERLAP_BYTES = 1 << 14;

/** Anything in an archive but a folder. Nothing about it has been checked, its path least of all. */
export interface Entry extends TreeFile {
  kind: "file" | "link" | "special";
}

/** Node's own helper goes through a Blob, which is slow for each of many small files. */
async function collect(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export function asEntries(files: readonly TreeFile[]): Entry[] {
  return files.map((file) => ({ ...file, kind: "file" }));
}

/** With the links in its paths followed, so that what is left out is left out under any name of the folder. */
export function resolved({ path, without = [] }: Folder): { path: string; without: string[] } {
  const real = (name: string): string => (existsSync(name) ? realpathSync(name) : resolve(name));
  // A link that is left out must not take its target along, so only its own folder is followed.
  const ownPlace = (name: string): string => join(real(dirname(name)), basename(name));
  return { path: real(path), without: without.map(ownPlace) };
}

/** Links are packed as links, so that one in a task from elsewhere cannot bring host files along. */
export function streamFolder(folder: Folder, moreFiles: readonly TreeFile[] = []): Readable {
  const { path, without } = resolved(folder);
  const leftOut = new Set(without);
  const isLeftOut = (name: string): boolean => leftOut.has(name);
  return tarFs.pack(path, {
    finalize: false,
    finish(pack) {
      for (const file of moreFiles) pack.entry({ name: file.path, mode: 0o644 }, file.content);
      pack.finalize();
    },
    // Naming the entries leaves out the folder itself, whose mode a sandbox's user may not be allowed to set.
    entries: readdirSync(path)
      .filter((name) => !isLeftOut(join(path, name)))
      .sort(),
    ignore: isLeftOut,
    map: (header) => ({ ...header, uid: 0, gid: 0 }),
    strict: false,
    writable: true,
    // The library's types lack these options.
    ...{ sort: true, umask: 0o022 },
  }) as unknown as Readable;
}

export async function packFolder(folder: Folder): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of streamFolder(folder)) {
    bytes += chunk.length;
    if (bytes > MAX_FOLDER_MB << 20) {
      throw new UserError(`${folder.path} holds more than ${MAX_FOLDER_MB} MB.`, {
        fix: "Put the large files in an image, and name it with docker_image in task.toml.",
      });
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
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

export async function readFolder(folder: Folder): Promise<Entry[]> {
  return unpack(await packFolder(folder));
}

/** A folder's entries one by one, without holding more than a chunk. Each has to be read to its end. */
function streamEntries(folder: Folder): AsyncIterable<AsyncIterable<Buffer> & { header: tarStream.Header }> {
  const extract = tarStream.extract();
  const source = streamFolder(folder);
  source.on("error", (error) => extract.destroy(error)).pipe(extract as unknown as NodeJS.WritableStream);
  return extract as ReturnType<typeof streamEntries>;
}

/** A folder's files, for a search. A large one comes in pieces that overlap, so that a match on their border is found. */
export async function* piecesOf(folder: Folder): AsyncGenerator<{ path: string; content: Buffer }> {
  for await (const entry of streamEntries(folder)) {
    const { name: path, type } = entry.header;
    let chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of entry) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes < PIECE_BYTES) continue;
      const content = Buffer.concat(chunks);
      yield { path, content };
      [chunks, bytes] = [[content.subarray(-OVERLAP_BYTES)], OVERLAP_BYTES];
    }
    if (type === "file") yield { path, content: Buffer.concat(chunks) };
  }
}

/** A hash of what a folder holds. Where the folder is, and its times and owners, do not count. */
export async function hashFolder(folder: Folder): Promise<string> {
  const hash = createHash("sha256");
  for await (const entry of streamEntries(folder)) {
    const { name, type, size, mode, linkname } = entry.header;
    if (type !== "directory") hash.update(JSON.stringify([name, type, size, mode & 0o100, linkname]));
    for await (const chunk of entry) hash.update(chunk);
  }
  return hash.digest("hex");
}
