import { requireKnownVersion, UserError } from "../primitives/errors.ts";
import { hashTree, sha256 } from "../primitives/files.ts";
import { bankIdAt } from "./bank/tree.ts";
import { readLog } from "./log.ts";
import { requireFreeName } from "./names.ts";
import { HOW_TO_GET_MEMORY, IDENTITY, type MemoryStore } from "./store.ts";

const SNAPSHOT_FORMAT = 1;

/** A task that had a part in making the memory, known by its content. */
export interface Exposure {
  task: string;
  digest: string;
  through: "exploration" | "leak" | "bisect" | "ablation";
}

export interface Snapshot {
  name: string;
  commit: string;
  /** Of the notes' paths, bytes and executable bits, and of the bank. */
  hash: string;
  exposed: Exposure[];
}

/** The value of a commit's `Exposed` trailer. */
export function formatExposure({ task, digest, through }: Exposure): string {
  return `${digest} ${through} ${task}`;
}

export function parseExposure(trailer: string): Exposure {
  const [digest = "", through, ...name] = trailer.split(" ");
  return { task: name.join(" "), digest, through: through === "leak" ? "leak" : "exploration" };
}

export async function hashMemory(store: MemoryStore, commit: string): Promise<string> {
  const [notes, bank] = [hashTree(await store.notes(commit)), await bankIdAt(store, commit)];
  return bank ? sha256(`${notes} ${bank}`) : notes;
}

export function snapshotNames(store: MemoryStore): Promise<string[]> {
  return store.namesIn("refs/tags");
}

/** What freezing `commit` would record, without recording it. */
export async function draftSnapshot(store: MemoryStore, name: string, commit: string): Promise<Snapshot> {
  requireFreeName(name, "snapshot");
  if ((await snapshotNames(store)).includes(name)) {
    throw new UserError(`The snapshot "${name}" exists already, and a snapshot never changes.`, {
      fix: "Choose another name.",
    });
  }
  return { name, commit, hash: await hashMemory(store, commit), exposed: await exposuresAt(store, commit) };
}

/** What the history of a commit says it was exposed to. */
export async function exposuresAt(store: MemoryStore, commit: string): Promise<Exposure[]> {
  const trailers = (await readLog(store, ["--reverse", commit])).flatMap(({ trailers }) => trailers.Exposed ?? []);
  return [...new Set(trailers)].map(parseExposure);
}

/** Resolves to the id of the tag object. */
export async function writeSnapshot(store: MemoryStore, { name, commit, hash, exposed }: Snapshot): Promise<string> {
  const header = `object ${commit}\ntype commit\ntag ${name}\ntagger ${IDENTITY} ${Math.floor(Date.now() / 1000)} +0000`;
  const body = JSON.stringify({ version: SNAPSHOT_FORMAT, hash, exposed }, null, 2);
  const tag = await store.git.line(["mktag"], `${header}\n\nSnapshot ${name}\n\n${body}\n`);
  await store.git.createRef(`refs/tags/${name}`, tag);
  return tag;
}

/** Reads a snapshot, and refuses one whose notes no longer have its hash. */
export async function readSnapshot(store: MemoryStore | undefined, name: string): Promise<Snapshot> {
  if (!store)
    throw new UserError(`There is no snapshot "${name}", since this workspace has no memory.`, {
      fix: HOW_TO_GET_MEMORY,
    });
  const names = await snapshotNames(store);
  if (!names.includes(name)) {
    throw new UserError(`There is no snapshot "${name}".`, {
      fix:
        names.length > 0
          ? `Choose one of: ${names.join(", ")}.`
          : "Make one with `rsi freeze NAME`. If a colleague made it, fetch it with `git -C .rsi/memory.git fetch --tags URL`.",
    });
  }
  const fix = "`rsi audit verify` shows what changed. Make a new snapshot with `rsi freeze NAME`.";
  const commit = await store.resolve(`refs/tags/${name}`);
  const tag = await store.git.text(["cat-file", "-p", `refs/tags/${name}`]);
  let stored: Pick<Snapshot, "hash" | "exposed"> & { version: unknown };
  try {
    stored = JSON.parse(tag.slice(tag.indexOf("\n\n{")));
  } catch (cause) {
    throw new UserError(`The tag "${name}" was moved, or was not made by rsi freeze.`, { fix, cause });
  }
  requireKnownVersion(`The snapshot "${name}"`, stored.version, SNAPSHOT_FORMAT);
  if (stored.hash !== (await hashMemory(store, commit))) {
    throw new UserError(`The snapshot "${name}" no longer holds the memory that was frozen.`, { fix });
  }
  return { name, commit, hash: stored.hash, exposed: stored.exposed };
}
