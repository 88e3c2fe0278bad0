import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type SimpleGit, simpleGit } from "simple-git";
import { UserError } from "../primitives/errors.ts";
import { withLockedFile } from "../primitives/locks.ts";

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

  /**
   * Does work that moves `ref`, as the repository's only writer. So a lock of git's own that is there was left by a killed
   * process. For the main branch git locks `HEAD` too.
   */
  writing<Result>(ref: string, work: () => Promise<Result>): Promise<Result> {
    return withLockedFile(join(this.folder, "rsi-writer"), async () => {
      for (const name of [ref, "HEAD"]) await rm(join(this.folder, `${name}.lock`), { force: true });
      return work();
    });
  }

  /** Rejects if the ref exists. */
  async createRef(ref: string, object: string): Promise<void> {
    await this.writing(ref, () => this.text(["update-ref", "--stdin"], `create ${ref} ${object}\n`));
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
      allowConfig: ["core.hooksPath", "core.fsync"],
      config: ["core.hooksPath=/dev/null", "core.quotePath=false", "gc.auto=0", "core.fsync=committed,reference"],
      completion: { onClose: true, onExit: false },
      input: () => input,
      // By itself the library takes a failure that prints nothing for a success.
      errors: (error, { exitCode }) => error ?? (exitCode === 0 ? undefined : new Error(`git exited with ${exitCode}`)),
    }).env({ ...env, LC_ALL: "C", ...(this.#searchPath && { PATH: this.#searchPath }) });
  }
}

function explain(cause: Error): never {
  if (!cause.message.includes("spawn git ENOENT")) throw cause;
  throw new UserError("git is not installed.", { fix: "Install git 2.25 or later, and put it on PATH.", cause });
}
