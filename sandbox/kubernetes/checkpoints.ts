import { existsSync } from "node:fs";
import { appendFile, mkdir, mkdtemp, open, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { requireKnownVersion } from "../../primitives/errors.ts";
import { renameUnlessThere, sha256 } from "../../primitives/files.ts";
import { quote } from "../channel.ts";
import type { BaseStore, Environment } from "../contract.ts";
import { type Checkpoint, checkpointOf, MEMORY, type Sandbox, SandboxError, SCRATCH } from "../contract.ts";
import { describeFailure, shell } from "../transfer.ts";
import { STAGE } from "./manifests.ts";

const FORMAT = 1;
const BASE = "base-";
const CHUNK_BYTES = 8 << 20;
const MAX_LISTING_BYTES = 256 << 20;
const MAX_ARCHIVE_MB = 8192;
const ARCHIVE = `${SCRATCH}/.rsi-checkpoint`;

/** What the kernel and the kubelet put there, and what is in no checkpoint. */
const LEFT_OUT = ["/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", MEMORY, SCRATCH, STAGE];

/** The type of each path in a pod, as `find` spells it. Paths are bytes, read as Latin-1. */
export type Listing = Map<string, string>;

interface Manifest {
  version: number;
  deleted: string[];
  /** The entries of `/` in which something has changed, and those of them that no mount can show. */
  changed: string[];
  unmountable: string[];
}

function zeroEnded(paths: readonly string[]): Buffer {
  return Buffer.from(paths.map((path) => `${path}\0`).join(""), "latin1");
}

async function must(sandbox: Sandbox, what: string, code: string, maxBytes = 1000, input?: Buffer): Promise<Buffer> {
  const result = await shell(sandbox, code, maxBytes, input);
  if (result.exitCode === 0 && !result.overflow) return result.output;
  throw new SandboxError(
    `${what} ${describeFailure({ ...result, output: result.output.subarray(-500), overflow: undefined })}`,
  );
}

/** Every path in a pod, and those whose change time is after `since`, in seconds of the pod's clock. */
export async function listFiles(sandbox: Sandbox, since: string): Promise<{ listing: Listing; touched: Set<string> }> {
  const prune = LEFT_OUT.map((path) => `-path ${path}`).join(" -o ");
  // Only root could restore the times of a shared folder, such as /tmp.
  // A file that goes meanwhile, or cannot be read, makes find exit with 1.
  const code = `find / -maxdepth 0 -printf '' && tar --null --version >/dev/null || { echo "on Kubernetes an image needs GNU find and tar"; exit 1; }
    own=$([ "$(id -u)" = 0 ] || echo "( ! -type d -o -uid $(id -u) )")
    find / -mindepth 1 \\( ${prune} -o -type s \\) -prune -o -newerct @${since} $own -printf '+%y%p\\0' -o -printf '=%y%p\\0' 2>/dev/null; [ $? -le 1 ]`;
  const entries = (await must(sandbox, "Listing the files", code, MAX_LISTING_BYTES))
    .toString("latin1")
    .split("\0")
    .slice(0, -1);
  return {
    listing: new Map(entries.map((entry) => [entry.slice(2), entry.charAt(1)])),
    touched: new Set(entries.flatMap((entry) => (entry.startsWith("+") ? entry.slice(2) : []))),
  };
}

/** How pods differ from their image, kept on the host: an archive of what changed, and a list of what went. */
export class Checkpoints {
  readonly #folder: string;

  constructor(workspace: string) {
    this.#folder = join(workspace, ".rsi", "pod-checkpoints");
  }

  async take(sandbox: Sandbox, pristine: Listing, since: string): Promise<Checkpoint> {
    const { listing, touched } = await listFiles(sandbox, since);
    const written = [...listing].flatMap(([path, type]) =>
      touched.has(path) || pristine.get(path) !== type ? path : [],
    );
    const deleted = [...pristine].flatMap(([path, type]) => (listing.get(path) === type ? [] : path));
    const changed = [...new Set([...written, ...deleted].map((path) => path.split("/")[1] ?? ""))];
    const isMountable = (path: string): boolean =>
      listing.get(path) !== "l" && (pristine.get(path) ?? listing.get(path)) === (listing.get(path) ?? "d");
    const readable = (name: string): string => Buffer.from(name, "latin1").toString();
    const manifest: Manifest = {
      version: FORMAT,
      deleted,
      changed: changed.map(readable),
      unmountable: changed.filter((name) => !isMountable(`/${name}`)).map(readable),
    };
    const pack = `tar -cf ${ARCHIVE} -C / --numeric-owner --ignore-failed-read --no-recursion --null -T - 2>/dev/null; [ $? -le 1 ] && wc -c <${ARCHIVE}`;
    const bytes = Number(
      `${await must(sandbox, "Packing the changed files", pack, 1000, zeroEnded(written.map((path) => `.${path}`)))}`,
    );
    if (!(bytes <= MAX_ARCHIVE_MB * 2 ** 20))
      throw new SandboxError(`The changed files hold more than ${MAX_ARCHIVE_MB} MB.`);

    await mkdir(this.#folder, { recursive: true });
    const id = basename(await mkdtemp(join(this.#folder, "c-")));
    try {
      for (let at = 0; at < bytes; at += CHUNK_BYTES) {
        const read = `tail -c +${at + 1} ${ARCHIVE} | head -c ${CHUNK_BYTES}${at + CHUNK_BYTES < bytes ? "" : `; rm ${ARCHIVE}`}`;
        await appendFile(
          this.#path(id, "files.tar"),
          await must(sandbox, "Fetching the changed files", read, CHUNK_BYTES),
        );
      }
      await writeFile(this.#path(id, "manifest.json"), JSON.stringify(manifest));
    } catch (error) {
      await this.#own(id)[Symbol.asyncDispose]();
      throw error;
    }
    return this.#own(id);
  }

  async manifestOf({ id }: Checkpoint): Promise<Manifest> {
    const manifest = JSON.parse(await readFile(this.#path(id, "manifest.json"), "utf8"));
    requireKnownVersion(`The checkpoint ${id}`, manifest.version, FORMAT);
    return manifest;
  }

  /** Into a pod that is as its image. The host never unpacks the archive. */
  async restore(sandbox: Sandbox, checkpoint: Checkpoint): Promise<void> {
    const file = await open(this.#path(checkpoint.id, "files.tar"));
    for await (const chunk of file.createReadStream({ highWaterMark: CHUNK_BYTES }))
      await must(sandbox, "Sending the files", `cat >>${ARCHIVE}`, 1000, chunk);
    const code = `cd / && xargs -0 rm -rf && tar -xpf ${ARCHIVE} --numeric-owner && rm ${ARCHIVE}`;
    await must(sandbox, "Restoring the files", code, 1 << 20, zeroEnded((await this.manifestOf(checkpoint)).deleted));
  }

  adopt(id: string): Checkpoint | undefined {
    return existsSync(this.#path(id, "manifest.json")) ? this.#own(id) : undefined;
  }

  /** A base is a checkpoint under a name that stays. `imageOf` names an environment's image. */
  asBases(imageOf: (environment: Environment) => Promise<string>): BaseStore {
    const idOf = async (environment: Environment, key: string): Promise<string> =>
      `${BASE}${sha256(`${await imageOf(environment)} ${key}`).slice(0, 32)}`;
    return {
      find: async (environment, key) => this.adopt(await idOf(environment, key)),
      save: async (environment, key, sandbox) => {
        const id = await idOf(environment, key);
        await using taken = await sandbox.checkpoint();
        await renameUnlessThere(this.#path(taken.id), this.#path(id));
        return this.#own(id);
      },
      clear: () => this.#removeAll((id) => id.startsWith(BASE)),
    };
  }

  sweep(keep: ReadonlySet<string>): Promise<number> {
    return this.#removeAll((id) => !keep.has(id) && !id.startsWith(BASE));
  }

  async #removeAll(isMeant: (id: string) => boolean): Promise<number> {
    const ids = (await readdir(this.#folder).catch(() => [])).filter(isMeant);
    for (const id of ids) await this.#own(id)[Symbol.asyncDispose]();
    return ids.length;
  }

  #path(id: string, name = ""): string {
    return join(this.#folder, basename(id), name);
  }

  #own(id: string): Checkpoint {
    return checkpointOf(id, () => rm(this.#path(id), { recursive: true, force: true }));
  }
}

/** Copies what a readonly view is to mount. What was deleted shows as an empty folder. */
export async function stage(sandbox: Sandbox, changed: readonly string[]): Promise<void> {
  const result = await shell(
    sandbox,
    `for name in ${changed.map(quote).join(" ")}; do
    if [ -e "/$name" ]; then cp -a "/$name" ${STAGE}/ || [ "$(id -u)" != 0 ] || exit; else mkdir "${STAGE}/$name"; fi
  done`,
    600,
  );
  if (result.exitCode !== 0) throw new SandboxError(`Copying the files ${describeFailure(result)}`);
}
