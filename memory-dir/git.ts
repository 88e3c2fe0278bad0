import { statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type SimpleGit, simpleGit } from "simple-git";
import { messageOf, UserError } from "../errors.ts";

const STALE_LOCK_MS = 3000;
const MAX_LOCKED_TRIES = 100;

/** Runs git on one bare repository, deaf to the user's configuration, attributes and hooks. */
export class Git {
  readonly folder: string;
  readonly #searchPath: string | undefined;

  constructor(folder: string, searchPath: string | undefined) {
    this.folder = folder;
    this.#searchPath = searchPath;
  }

  text(args: string[], input?: Buffer | string): Promise<string> {
    return this.#client(input).raw(args).catch(explain);
  }

  async line(args: string[], input?: Buffer | string): Promise<string> {
    return (await this.text(args, input)).trim();
  }

  /** Runs a command that moves `ref`, and outwaits its lock. For the main branch git locks `HEAD` too. */
  async writeRef(ref: string, args: string[], input: Buffer | string): Promise<string> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.line(args, input);
      } catch (error) {
        if (tries === MAX_LOCKED_TRIES || !messageOf(error).includes(".lock': File exists")) throw error;
        await Promise.all([ref, "HEAD"].map((name) => outwait(join(this.folder, `${name}.lock`))));
      }
    }
  }

  /** Rejects if the ref exists. */
  async createRef(ref: string, object: string): Promise<void> {
    await this.writeRef(ref, ["update-ref", "--stdin"], `create ${ref} ${object}\n`);
  }

  /** The contents of objects, in the order asked. */
  async objects(ids: readonly string[]): Promise<Buffer[]> {
    if (ids.length === 0) return [];
    const batch: Buffer = await this.#client(`${ids.join("\n")}\n`).binaryCatFile(["--batch"]);
    let at = 0;
    return ids.map((id) => {
      const start = batch.indexOf("\n", at) + 1;
      const size = Number(batch.toString("latin1", at, start).split(" ")[2]);
      if (Number.isNaN(size)) throw new Error(`The memory's object ${id} is missing.`);
      at = start + size + 1;
      return batch.subarray(start, start + size);
    });
  }

  #client(input: Buffer | string | undefined): SimpleGit {
    const env = {
      GIT_DIR: this.folder,
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_LITERAL_PATHSPECS: "1",
      GIT_NO_REPLACE_OBJECTS: "1",
    };
    return simpleGit({
      baseDir: this.folder,
      allowEnvironment: Object.keys(env),
      allowConfig: ["core.hooksPath"],
      config: ["core.hooksPath=/dev/null", "core.quotePath=false", "gc.auto=0"],
      completion: { onClose: true, onExit: false },
      input: () => input,
      // By itself the library takes a failure that prints nothing for a success.
      errors: (error, { exitCode }) => error ?? (exitCode === 0 ? undefined : new Error(`git exited with ${exitCode}`)),
    }).env({ ...env, LC_ALL: "C", ...(this.#searchPath && { PATH: this.#searchPath }) });
  }
}

/** Git holds a lock for a moment, so one that lasts was left by a killed process. */
async function outwait(lock: string): Promise<void> {
  const age = (): number => Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Number.NaN);
  for (let waitedMs = 0; age() < STALE_LOCK_MS && waitedMs < STALE_LOCK_MS; waitedMs += 20) await sleep(20);
  if (age() >= STALE_LOCK_MS) await rm(lock, { force: true });
}

function explain(cause: Error): never {
  if (!cause.message.includes("spawn git ENOENT")) throw cause;
  throw new UserError("git is not installed.", { fix: "Install git 2.25 or later, and put it on PATH.", cause });
}
