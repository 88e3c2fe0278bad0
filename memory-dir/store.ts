import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { requireKnownVersion, UserError } from "../primitives/errors.ts";
import { hashTree, type TreeFile } from "../primitives/files.ts";
import { short } from "../primitives/text.ts";
import { Git } from "./git.ts";
import { type CommitMessage, formatMessage, MEMORY_FORMAT, parseMessage } from "./message.ts";
import { parseTaught, type Statement, TAUGHT } from "./taught.ts";

/** The fix for a workspace that has no memory. A clone of a project has none, since git ignores `.rsi/`. */
export const HOW_TO_GET_MEMORY =
  "If your team has one, fetch it with `git clone --mirror URL .rsi/memory.git`. To start one, run `rsi explore --broad` or `rsi memory import PATH`.";

export const MAIN = "main";
/** Names the first commit, which has no notes, wherever a snapshot or a commit is asked for. */
export const EMPTY = "empty";
const MAIN_REF = `refs/heads/${MAIN}`;
export const IDENTITY = "rsi <rsi@example.invalid>";

/** Files below `bank/`, by their paths from there. Null stands for one that is absent. */
export type BankFiles = Map<string, Buffer | null>;

export interface MemoryChange {
  /** The commit that was edited. */
  base: string;
  /** The whole of the new notes. Without it they stay as they are. */
  files?: readonly TreeFile[];
  /** Only the files of the bank that change. */
  bank?: BankFiles;
  message: CommitMessage;
}

/** Another writer changed the same part of the memory first. */
export class WriteConflict extends Error {
  override readonly name = "WriteConflict";
}

/** The memory: one branch of a bare git repository, which holds the Actor's folder as `notes/` and the lessons as `bank/`. */
export class MemoryStore {
  readonly git: Git;
  readonly branch: string;
  readonly ref: string;
  /** Where the refs of this branch's refused writes are. */
  readonly refusals: string;

  private constructor(git: Git, branch = MAIN) {
    this.git = git;
    this.branch = branch;
    this.ref = `refs/heads/${branch}`;
    this.refusals = `refs/refusals/${branch}`;
  }

  /** Undefined if there is no memory in `folder` yet. */
  static async open(folder: string, searchPath?: string): Promise<MemoryStore | undefined> {
    if (!existsSync(folder)) return undefined;
    // After `git gc` this folder may be empty. Many ways of copying then drop it, and git needs it.
    if (existsSync(join(folder, "packed-refs"))) await mkdir(join(folder, "refs"), { recursive: true });
    const git = new Git(folder, searchPath);
    const message = await git.text(["log", "-1", "--format=%B", MAIN_REF]).catch((cause) => {
      if (cause instanceof UserError) throw cause;
      throw new UserError(`${folder} is not a git repository with a branch main.`, {
        fix: "Restore it with `git clone --mirror` from a copy, or move it away to start afresh.",
        cause,
      });
    });
    const format = parseMessage(message).trailers["Memory-Format"]?.[0];
    if (format) requireKnownVersion(`The memory in ${folder}`, Number(format), MEMORY_FORMAT);
    return new MemoryStore(git);
  }

  /** The repository appears whole or not at all. Every memory starts from the same empty commit. */
  static async create(folder: string, searchPath?: string): Promise<MemoryStore> {
    const existing = await MemoryStore.open(folder, searchPath);
    if (existing) return existing;
    await mkdir(dirname(folder), { recursive: true });
    const draft = new Git(await mkdtemp(`${folder}.new-`), searchPath);
    try {
      await draft.text(["init", "--bare"]);
      await draft.text(["symbolic-ref", "HEAD", MAIN_REF]);
      await write(draft, { ref: MAIN_REF, seconds: 0, message: { subject: "Start with no notes", trailers: {} } });
      await rename(draft.folder, folder).catch((error) => existsSync(folder) || Promise.reject(error));
    } finally {
      await rm(draft.folder, { recursive: true, force: true });
    }
    return new MemoryStore(new Git(folder, searchPath));
  }

  /** The short names of the refs in a folder such as `refs/tags`, oldest first. */
  async namesIn(folder: string): Promise<string[]> {
    const names = await this.git.text(["for-each-ref", "--sort=creatordate", "--format=%(refname:strip=2)", folder]);
    return names.split("\n").filter(Boolean);
  }

  /** Another branch of the same repository. */
  async on(branch: string): Promise<MemoryStore> {
    if (branch === this.branch) return this;
    const branches = await this.namesIn("refs/heads");
    if (branches.includes(branch)) return new MemoryStore(this.git, branch);
    throw missingBranch(branch, branches);
  }

  head(): Promise<string> {
    return this.git.line(["rev-parse", "--verify", this.ref]);
  }

  /** The commit that a hash, a snapshot's name or any git revision stands for. Without one, the latest. */
  async resolve(revision = this.ref): Promise<string> {
    if (revision === EMPTY) return this.git.line(["rev-list", "--max-parents=0", "--first-parent", MAIN_REF]);
    const found = await this.git
      .line(["cat-file", "--batch-check"], `${revision.split("\n")[0]}^{commit}\n`)
      .catch(() => "");
    const commit = /^([0-9a-f]+) commit \d+$/.exec(found)?.[1];
    if (commit) return commit;
    throw new UserError(`The memory has no commit or snapshot "${revision}".`, {
      fix: "`rsi audit log` lists the commits and their snapshots.",
    });
  }

  /** Makes one commit, even if nothing changed. Others may commit meanwhile, as long as they change other parts. */
  async commit(change: MemoryChange): Promise<string> {
    const { base, files, bank = new Map<string, null>(), message } = change;
    const notes = files ? await this.#changedNotes(base, files) : new Map<string, null>();
    const edits = [
      ...[...notes].flatMap(([path, file]) => edit(path, file)),
      ...[...bank].flatMap(([path, content]) => edit(`bank/${path}`, content && { content, executable: false })),
    ];
    return this.git.writing(this.ref, async () => {
      const parent = await this.head();
      if (parent !== base) await this.#requireUntouched(change, parent, [...notes.keys()]);
      return write(this.git, { ref: this.ref, parent, message, edits });
    });
  }

  /** Keeps notes that are only to be measured, as a commit on no branch. The same notes give the same commit. */
  async keepAside(files: readonly TreeFile[]): Promise<string> {
    const ref = `refs/aside/${hashTree(files)}`;
    const parent = await this.resolve(EMPTY);
    const edits = files.flatMap((file) => edit(`notes/${file.path}`, file));
    const message = { subject: "Keep a folder that was measured", trailers: {} };
    return this.git.writing(ref, () => write(this.git, { ref, parent, message, edits, seconds: 0 }));
  }

  /** Records a write that was refused, as an empty commit beside the history. */
  async refuse(name: string, message: CommitMessage): Promise<void> {
    const ref = `${this.refusals}/${name.replace(/[^\w-]/g, "_")}`;
    if (await this.git.line(["for-each-ref", ref])) return;
    await this.git.writing(ref, async () => write(this.git, { ref, parent: await this.head(), message }));
  }

  /** By their paths in git, the deleted ones first. */
  async #changedNotes(base: string, files: readonly TreeFile[]): Promise<Map<string, TreeFile | null>> {
    const before = new Map((await this.notes(base)).map((file) => [file.path, file]));
    const changed = files.filter(({ path, content, executable }) => {
      const old = before.get(path);
      before.delete(path);
      return !old || old.executable !== executable || !old.content.equals(content);
    });
    return new Map<string, TreeFile | null>([
      ...[...before.keys()].map((path) => [`notes/${path}`, null] as const),
      ...changed.map((file) => [`notes/${file.path}`, file] as const),
    ]);
  }

  /** What people taught is a part of its own, so that a person can teach while an episode learns. */
  async #requireUntouched({ base, files, bank }: MemoryChange, head: string, edited: readonly string[]): Promise<void> {
    const changed = (await this.git.text(["diff-tree", "-r", "-z", "--name-only", base, head])).split("\0");
    const taught = `notes/${TAUGHT}`;
    const editsNotes = files && `${edited}` !== taught;
    const clash = changed.find((path) =>
      path.startsWith("bank/")
        ? bank?.has(path.slice(5))
        : path === taught
          ? edited.includes(taught)
          : editsNotes && path.startsWith("notes/"),
    );
    if (clash)
      throw new WriteConflict(
        `The ${clash.startsWith("bank/") ? "lessons" : "notes"} were changed by someone else meanwhile, so this write was not made.`,
      );
  }

  /** The notes at a commit given by its full hash, with paths relative to `notes/`. */
  async notes(commit: string): Promise<TreeFile[]> {
    const listing = await this.git.text(["ls-tree", "-r", "-z", commit, "--", "notes/"]);
    const entries = [...listing.matchAll(/(\d+) \w+ (\w+)\tnotes\/([^\0]+)\0/g)];
    const odd = entries.find(
      ([, mode, , path = ""]) => !mode?.startsWith("100") || /(^|\/)(\.\.?|\.git)(\/|$)/i.test(path),
    );
    if (odd) {
      throw new UserError(`The note ${odd[3]} in commit ${short(commit)} is not a plain file inside notes/.`, {
        fix: "Remove it in a clone of the memory, and push.",
      });
    }
    const contents = await this.git.objects(entries.map(([, , id = ""]) => id));
    return entries.map(([, mode, , path = ""], index) => ({
      path,
      content: contents[index] as Buffer,
      executable: mode === "100755",
    }));
  }
}

/** What people have taught at a commit, oldest first. */
export async function statementsAt(store: MemoryStore, commit: string): Promise<Statement[]> {
  const found = await store.git.text(["cat-file", "--batch"], `${commit}:notes/${TAUGHT}\n`);
  return parseTaught(/^\w+ blob \d+\n(.*)$/s.exec(found)?.[1] ?? "");
}

export function missingBranch(branch: string, branches: readonly string[]): UserError {
  return new UserError(`The memory has no branch "${branch}".`, {
    fix: `Choose one of: ${branches.join(", ")}. Or start it with \`rsi explore --branch NAME --from SNAPSHOT|${EMPTY}\`.`,
  });
}

/** The commands of fast-import that write a file, or with null delete it. */
function edit(path: string, file: Omit<TreeFile, "path"> | null): (string | Buffer)[] {
  const quoted = `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  if (!file) return [`D ${quoted}\n`];
  return [`M ${file.executable ? 100755 : 100644} inline ${quoted}\ndata ${file.content.length}\n`, file.content];
}

interface Draft {
  ref: string;
  parent?: string;
  message: CommitMessage;
  edits?: (string | Buffer)[];
  seconds?: number;
}

/**
 * fast-import stores bytes as given, rebuilds only the changed subtrees, and refuses to move a ref
 * that no longer points into the new commit's past, which makes this a compare-and-swap.
 */
function write(
  git: Git,
  { ref, parent, message, edits = [], seconds = Math.floor(Date.now() / 1000) }: Draft,
): Promise<string> {
  const text = formatMessage(message);
  const stream = [
    `commit ${ref}\nmark :1\ncommitter ${IDENTITY} ${seconds} +0000\ndata ${Buffer.byteLength(text)}\n${text}`,
    parent ? `from ${parent}\n` : "",
    ...edits,
    "\nget-mark :1\ndone\n",
  ];
  return git.line(["fast-import", "--quiet", "--done"], Buffer.concat(stream.map((part) => Buffer.from(part))));
}
