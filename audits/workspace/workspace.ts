import { chmodSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { folderOf } from "../../memory-dir/bank/lesson.ts";
import { HOW_TO_GET_MEMORY, MAIN, MemoryStore } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";

/** Where a workspace keeps its state. Nothing is made until something is to be stored. */
export class Workspace {
  readonly folder: string;
  readonly stateFolder: string;
  /** The journal of what people did: imports, exports, reverts and freezes. */
  readonly ledger: string;
  /** The journal of the reasoning bank: recorded trajectories, the model calls on them, and retrievals. */
  readonly bankJournal: string;
  /** The journal of `rsi teach --logs`: what was read, proposed and decided. */
  readonly logsJournal: string;
  /** The branch of the memory that is read and written. */
  readonly branch: string;
  /** Where to look for git. */
  readonly searchPath: string | undefined;

  constructor(folder: string, { searchPath, branch = MAIN }: { searchPath?: string; branch?: string } = {}) {
    this.branch = branch;
    this.folder = resolve(folder);
    this.stateFolder = join(this.folder, ".rsi");
    this.ledger = join(this.stateFolder, "journal.jsonl");
    this.bankJournal = join(this.stateFolder, "bank", "journal.jsonl");
    this.logsJournal = join(this.stateFolder, "logs", "journal.jsonl");
    this.searchPath = searchPath;
  }

  /** The same workspace, on another branch of its memory. */
  on(branch = this.branch): Workspace {
    return new Workspace(this.folder, { searchPath: this.searchPath, branch });
  }

  async findMemory(): Promise<MemoryStore | undefined> {
    return (await MemoryStore.open(join(this.stateFolder, "memory.git"), this.searchPath))?.on(this.branch);
  }

  async requireMemory(): Promise<MemoryStore> {
    const memory = await this.findMemory();
    if (memory) return memory;
    throw new UserError(`${this.folder} has no memory yet.`, {
      fix: `Check that this is the workspace's folder. ${HOW_TO_GET_MEMORY}`,
    });
  }

  /** Makes the state's folder, which no repository around it is to take in. */
  prepare(): void {
    mkdirSync(this.stateFolder, { recursive: true });
    this.keepPrivate();
    if (!existsSync(join(this.stateFolder, ".gitignore"))) writeFileSync(join(this.stateFolder, ".gitignore"), "*\n");
  }

  /** Closes the state's folder to other users, since it holds every transcript. A clone or a copy may have left it open. */
  keepPrivate(): void {
    const folder = statSync(this.stateFolder, { throwIfNoEntry: false });
    if (!folder || folder.uid !== process.getuid?.() || (folder.mode & 0o077) === 0) return;
    try {
      chmodSync(this.stateFolder, 0o700);
    } catch (error) {
      // A workspace on a read-only disk can still be read.
      if ((error as NodeJS.ErrnoException).code !== "EROFS") throw error;
    }
  }

  async createMemory(): Promise<MemoryStore> {
    this.prepare();
    return (await MemoryStore.create(join(this.stateFolder, "memory.git"), this.searchPath)).on(this.branch);
  }

  /** A cache, which may be deleted. */
  indexFolder(namespace: string): string {
    return join(this.stateFolder, "bank", "index", folderOf(namespace));
  }

  /** The large environments of saved projects, each kept once under the hash of its content. */
  get environmentsFolder(): string {
    return join(this.stateFolder, "environments");
  }

  runFolder(run: string): string {
    return join(this.stateFolder, "runs", run);
  }

  projectFolder(run: string, project: string): string {
    return join(this.runFolder(run), "projects", project);
  }

  journalOf(run: string): string {
    return join(this.runFolder(run), "journal.jsonl");
  }

  /** Oldest first. */
  runs(): string[] {
    const folder = join(this.stateFolder, "runs");
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.filter((run) => existsSync(this.journalOf(run))).sort();
  }

  /** Takes a run's id, a part of it that no other has, or `last`. */
  findRun(name: string): string {
    const runs = this.runs();
    const matches = name === "last" ? runs.slice(-1) : runs.filter((run) => run.includes(name));
    if (matches.length === 1) return matches[0] as string;
    throw new UserError(
      matches.length === 0 ? `There is no run "${name}".` : `"${name}" fits ${matches.length} runs.`,
      {
        fix: "`rsi runs` lists their ids.",
      },
    );
  }
}
