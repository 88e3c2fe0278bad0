import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { renameUnlessThere, sha256 } from "../../primitives/files.ts";
import { type BaseStore, type Checkpoint, checkpointOf, type Environment, type Sandbox } from "../contract.ts";
import type { Chores } from "./chores.ts";

/** Each base is a root folder in the user's cache. A sandbox lays its own root over it or, with no overlays, gets a copy. */
export class BubblewrapBases implements BaseStore {
  readonly #folder: string;
  /** Starts the ids of this workspace. A checkpoint may still name one from before the workspace was moved. */
  readonly #prefix: string;
  readonly #chores: Chores;
  #canOverlay?: Promise<boolean>;

  constructor(cache: string, workspace: string, chores: Chores) {
    this.#folder = join(cache, "bases");
    this.#prefix = `base-${sha256(workspace).slice(0, 12)}-`;
    this.#chores = chores;
  }

  /** Undefined if that is not the id of a base, or the base is gone. */
  rootOf(id: string): string | undefined {
    const root = join(this.#folder, id, "root");
    return /^base-[\w-]+$/.test(id) && existsSync(root) ? root : undefined;
  }

  /** That takes bubblewrap 0.11, Linux 5.11, and a temporary folder on a file system that can be an overlay's upper layer. */
  canOverlay(): Promise<boolean> {
    this.#canOverlay ??= this.#tryOverlay();
    return this.#canOverlay;
  }

  async find(_: Environment, key: string): Promise<Checkpoint | undefined> {
    return this.rootOf(`${this.#prefix}${key}`) ? this.#own(`${this.#prefix}${key}`) : undefined;
  }

  async save(_: Environment, key: string, sandbox: Sandbox): Promise<Checkpoint> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const draft = await mkdtemp(join(this.#folder, `${this.#prefix}draft-`));
    try {
      await this.#chores.copy(join(sandbox.id, "root"), draft);
      await renameUnlessThere(draft, join(this.#folder, `${this.#prefix}${key}`));
    } finally {
      if (existsSync(draft)) await this.#chores.remove(draft, { isStill: true });
    }
    return this.#own(`${this.#prefix}${key}`);
  }

  async clear(): Promise<number> {
    const ids = (await readdir(this.#folder).catch(() => [])).filter((id) => id.startsWith(this.#prefix));
    for (const id of ids) await this.#own(id)[Symbol.asyncDispose]();
    return ids.length;
  }

  #own(id: string): Checkpoint {
    return checkpointOf(id, () => this.#chores.remove(join(this.#folder, id)));
  }

  async #tryOverlay(): Promise<boolean> {
    const folder = await mkdtemp(join(tmpdir(), "rsi-overlay-"));
    for (const name of ["root", "work"]) await mkdir(join(folder, name));
    const works = await this.#chores.confined(overlayMount(this.#folder, folder, "/trial"), "true").then(
      () => true,
      () => false,
    );
    await this.#chores.remove(folder, { isStill: true });
    return works;
  }
}

/** Arguments that show `base` at `place`, with every change going to the `root` of `folder`. */
export function overlayMount(base: string, folder: string, place: string): string[] {
  return ["--overlay-src", base, "--overlay", join(folder, "root"), join(folder, "work"), place];
}
