import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, readFileSync, readlinkSync } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import tarStream from "tar-stream";
import { sha256 } from "../../primitives/files.ts";
import type { Folder, Listed } from "../contract.ts";
import { collect, type Entry } from "./archive.ts";
import { listFolder, requireWithinLimit } from "./listing.ts";
import { withoutPointers } from "./pointer-block.ts";
import { gitCall, readBlobs, readGit } from "./repository.ts";

/** Files are read a batch at a time. One that is larger than a batch is streamed. */
const BATCH = { files: 1000, bytes: 2 << 20 };
const PIECE_BYTES = 1 << 20;
const OVERLAP_BYTES = 1 << 14;

/** A link's content is its target. A stream has to be read to its end. */
export type Opened = Listed & { content: Buffer | AsyncIterable<Buffer> };

function* batchesOf(listing: readonly Listed[]): Generator<Listed[]> {
  const repositoryOf = ({ source }: Listed): string => (typeof source === "string" ? "" : source.repository);
  let [batch, bytes] = [[] as Listed[], 0];
  for (const file of listing) {
    const isFull = batch.length >= BATCH.files || bytes + file.size > BATCH.bytes;
    if (batch[0] && (isFull || repositoryOf(batch[0]) !== repositoryOf(file))) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(file);
    bytes += file.size;
  }
  if (batch.length > 0) yield batch;
}

function contentsOf(batch: readonly Listed[]): Opened["content"][] {
  const { source, size } = batch[0] as Listed;
  if (typeof source !== "string") {
    if (size > BATCH.bytes) return [spawn(...gitCall(source.repository, ["cat-file", "blob", source.id])).stdout];
    return readBlobs(
      source.repository,
      batch.map((file) => ({ id: (file.source as typeof source).id, size: file.size })),
    );
  }
  if (size > BATCH.bytes) return [createReadStream(source, { end: size - 1 })];
  return batch.map(({ type, source: path }) =>
    type === "file"
      ? readFileSync(`${path}`)
      : type === "symlink"
        ? readlinkSync(`${path}`, "buffer")
        : Buffer.alloc(0),
  );
}

export async function* openAll(listing: readonly Listed[]): AsyncGenerator<Opened> {
  for (const batch of batchesOf(listing)) {
    const contents = contentsOf(batch);
    for (const [index, file] of batch.entries()) {
      const read = contents[index] as Opened["content"];
      const content = Buffer.isBuffer(read) ? withoutPointers(file.path, read) : read;
      yield { ...file, content, size: Buffer.isBuffer(content) ? content.length : file.size };
    }
    await yieldToOthers();
  }
}

export function openFolder(folder: Folder): AsyncGenerator<Opened> {
  return openAll(listFolder(folder));
}

function chunksOf({ content }: Opened): Iterable<Buffer> | AsyncIterable<Buffer> {
  return Buffer.isBuffer(content) ? [content] : content;
}

/** A tar archive, which holds no more than a batch in memory. */
export function streamArchive(files: AsyncIterable<Opened>): Readable {
  const pack = tarStream.pack();
  async function fill(): Promise<void> {
    for await (const {
      path: name,
      type,
      size,
      executable,
      mode = executable ? 0o755 : 0o644,
      mtime,
      content,
    } of files) {
      const header = { name, type, mtime, mode: (mode | (type === "directory" ? 0o755 : 0o644)) & 0o7755 };
      if (!Buffer.isBuffer(content))
        await pipeline(content, pack.entry({ ...header, size }) as unknown as NodeJS.WritableStream);
      else
        await new Promise<void>((resolve, reject) => {
          const isLink = type === "symlink";
          pack.entry({ ...header, linkname: isLink ? `${content}` : undefined }, isLink ? "" : content, (error) =>
            error ? reject(error) : resolve(),
          );
        });
    }
    pack.finalize();
  }
  fill().catch((error) => pack.destroy(error));
  return Readable.from(pack, { objectMode: false });
}

export function streamFolder(folder: Folder): Readable {
  requireWithinLimit(folder);
  return streamArchive(openFolder(folder));
}

export async function readFolder(folder: Folder): Promise<Entry[]> {
  requireWithinLimit(folder);
  return readListed(listFolder(folder));
}

export async function readListed(listing: readonly Listed[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const file of openAll(listing.filter(({ type }) => type !== "directory"))) {
    const { path, type, executable } = file;
    entries.push({ path, executable, kind: type === "file" ? "file" : "link", content: await collect(chunksOf(file)) });
  }
  return entries;
}

/** A folder's files, for a search. A large one comes in pieces that overlap, so that a match on their border is found. */
export async function* piecesOf(folder: Folder): AsyncGenerator<{ path: string; content: Buffer }> {
  for await (const file of openAll(listFolder(folder).filter(({ type }) => type === "file"))) {
    let [chunks, bytes] = [[] as Buffer[], 0];
    for await (const chunk of chunksOf(file)) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes < PIECE_BYTES) continue;
      let content = Buffer.concat(chunks);
      for (; content.length >= PIECE_BYTES; content = content.subarray(PIECE_BYTES - OVERLAP_BYTES))
        yield { path: file.path, content: content.subarray(0, PIECE_BYTES) };
      [chunks, bytes] = [[content], content.length];
    }
    yield { path: file.path, content: Buffer.concat(chunks) };
  }
}

const hashes = new WeakMap<Folder, Promise<string>>();

/**
 * A hash of what a folder holds. Where the folder is, and its times and owners, do not count. That of a commit is of all
 * that git tracks there, so that a task is the same task whatever a workspace leaves out of it.
 */
export function hashFolder(folder: Folder): Promise<string> {
  const hash = hashes.get(folder) ?? computeHash(folder);
  hashes.set(folder, hash);
  return hash;
}

async function computeHash(folder: Folder): Promise<string> {
  if (folder.commit) return sha256(readGit(folder.path, ["ls-tree", "-z", folder.commit]));
  const hash = createHash("sha256");
  for await (const file of openFolder(folder)) {
    const { path, type, size, executable, content } = file;
    if (type === "symlink") hash.update(JSON.stringify([path, type, 0, 0o100, `${content}`]));
    if (type !== "file") continue;
    hash.update(JSON.stringify([path, type, size, executable ? 0o100 : 0, null]));
    for await (const chunk of chunksOf(file)) hash.update(chunk);
  }
  return hash.digest("hex");
}
