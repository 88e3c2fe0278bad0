import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, writeFile } from "node:fs/promises";
import { release, tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { cacheFolder } from "../../primitives/installation.ts";
import { channelCommand, openSandbox } from "../channel.ts";
import {
  AGENT_PROGRAM,
  type Backend,
  type Checkpoint,
  checkpointOf,
  DEFAULT_MEMORY_MB,
  DEFAULT_WORKDIR,
  type Environment,
  type Launch,
  MAX_PROCESSES,
  MEMORY,
  refuseGuest,
  requirePlainFiles,
  type Sandbox,
  SandboxError,
  SCRATCH,
} from "../contract.ts";
import { openRelay } from "../relay.ts";
import { BubblewrapBases, overlayMount } from "./bases.ts";
import { joining, spawnNeighbour, spawnTethered } from "./child.ts";
import { Chores, hasEnded } from "./chores.ts";
import { diagnose } from "./diagnose.ts";
import { admitGrader } from "./grader-entry.ts";
import { watchMemory } from "./memory-watch.ts";
import { ISOLATION, isSystemPath, PATH, systemMounts, VARIABLES } from "./mounts.ts";

/** No process can write to a checkpoint. */
const STILL = { isStill: true };
/** The file in which a checkpoint names the base that it differs from. */
const BASE_NOTE = "base";
const STACK_MB = 8;

export interface BubblewrapOptions {
  /** Checkpoints go under its `.rsi/`, where they outlast a reboot. Sandboxes go in the temporary folder. */
  workspace: string;
  /** Host paths to hide, should they lie inside a system folder. */
  masked: readonly string[];
  /** Bases go under it. */
  cache?: string;
  /** Where to look for `bwrap`. */
  searchPath?: string;
}

/** Linux counts processes for each user namespace since 5.14, and never limits root's. */
function canLimitProcesses(): boolean {
  const [major = 0, minor = 0] = release().split(".").map(Number);
  return process.getuid?.() !== 0 && (major > 5 || (major === 5 && minor >= 14));
}

/**
 * The limit on data stops an allocation that is too sudden for the watch on memory. It counts the stacks of threads whether
 * they are used or not, so it has room for those. Bash calls the limit on processes -u, and dash -p.
 */
function limits({ memoryMb = DEFAULT_MEMORY_MB }: Environment): string {
  const processes = canLimitProcesses() ? `ulimit -u ${MAX_PROCESSES} || ulimit -p ${MAX_PROCESSES}` : ":";
  return `{ ulimit -d ${Math.round(memoryMb + MAX_PROCESSES * STACK_MB) * 1024}; ${processes}; } 2>/dev/null`;
}

/** Rejects with `UserError` if bubblewrap cannot start here. */
export async function openBubblewrap(options: BubblewrapOptions): Promise<Backend> {
  if (process.platform !== "linux") {
    throw new UserError("bubblewrap runs only on Linux.", { fix: "Install Docker and start it." });
  }
  const backend = new Bubblewrap(options);
  await backend.check();
  return backend;
}

class Bubblewrap implements Backend {
  readonly name = "bubblewrap";
  readonly capabilities = {
    views: ["rollback", "readonly", "live"],
    images: false,
    canFork: true,
    runsOutsideAgents: true,
    limits: { memory: true, processes: canLimitProcesses() },
  } as const;
  readonly bases: BubblewrapBases;
  readonly #checkpoints: string;
  /** Starts the name of each sandbox's folder. */
  readonly #prefix: string;
  readonly #system: string[];
  /** All that bubblewrap gets of the host's environment, since a sandbox can read its first process's. */
  readonly #env: { PATH: string };
  readonly #chores: Chores;
  /** The first process of each running sandbox, through which a live view joins its network. */
  readonly #processes = new Map<string, Promise<number>>();

  constructor({ workspace, masked, searchPath = PATH, cache = cacheFolder() }: BubblewrapOptions) {
    this.#checkpoints = join(workspace, ".rsi", "checkpoints");
    this.#prefix = `rsi-${sha256(workspace).slice(0, 12)}-`;
    this.#system = systemMounts([tmpdir(), ...masked]);
    this.#env = { PATH: searchPath };
    this.#chores = new Chores(this.#env);
    this.bases = new BubblewrapBases(cache, workspace, this.#chores);
  }

  async prepare(environment: Environment): Promise<void> {
    const { workdir } = environment;
    refuseGuest(environment);
    requirePlainFiles(environment);
    if (workdir && isSystemPath(workdir)) {
      throw new UserError(`the working directory ${workdir} is in a read-only system folder.`, {
        fix: "Set another workdir in task.toml, or use Docker.",
      });
    }
  }

  async start(launch: Launch): Promise<Sandbox> {
    const { source, base } = await this.#layersOf(launch.from);
    const lower = base && this.bases.rootOf(base);
    if (base && !lower) throw new SandboxError("The base of the checkpoint has been deleted.");
    const folder = await mkdtemp(join(tmpdir(), this.#prefix));
    const root = join(folder, "root");
    const isReadonly = launch.view === "readonly";
    const isUsedInPlace = source && isReadonly && !lower;
    try {
      for (const name of ["root/tmp", "root/var/tmp", "root/root", "scratch", "memory", ...(lower ? ["work"] : [])]) {
        await mkdir(join(folder, name), { recursive: true });
      }
      if (source && !isUsedInPlace) await this.#chores.copy(source, folder, STILL);
    } catch (error) {
      await this.#chores.remove(folder, STILL);
      throw error;
    }

    const { network, program } = launch;
    const mounts = [
      ...(lower ? overlayMount(lower, folder, "/") : ["--bind", isUsedInPlace ? source : root, "/"]),
      ...this.#system,
      ...["--bind", join(folder, "scratch"), SCRATCH],
      ...(program?.paths.flatMap((path) => ["--ro-bind", join(program.folder, path), join(AGENT_PROGRAM, path)]) ?? []),
      ...(launch.memory ? ["--bind", join(folder, "memory"), MEMORY] : []),
      ...(isReadonly ? ["--remount-ro", "/"] : []),
      ...(network === false ? ["--unshare-net"] : []),
      ...Object.entries(VARIABLES).flatMap((variable) => ["--setenv", ...variable]),
      ...["--chdir", "/"],
    ];
    const beside = typeof network === "object" ? await this.#processes.get(network.id) : undefined;
    // The arguments go over a pipe, so that the sandbox does not find host paths in its process list.
    const bwrap = ["bwrap", "--die-with-parent", "--args", "3", "--info-fd", "4", ...channelCommand()];
    const { child, closed, streams } = spawnTethered([...(beside ? joining(beside, "net") : []), ...bwrap], this.#env);
    (child.stdio[3] as Duplex).end([...ISOLATION, ...mounts].map((argument) => `${argument}\0`).join(""));
    const info = text(child.stdio[4] as Duplex).catch(() => "");
    const first = info.then((json) => Number(/"child-pid": *(\d+)/.exec(json)?.[1]));
    if (network === false) this.#processes.set(folder, first);
    void first.then((pid) => watchMemory(pid, launch.environment.memoryMb ?? DEFAULT_MEMORY_MB, closed));

    const own = {
      id: folder,
      workdir: launch.environment.workdir ?? DEFAULT_WORKDIR,
      preamble: limits(launch.environment),
      checkpoint: () => this.#checkpoint(root, base),
    };
    return openSandbox(
      {
        ...own,
        ...streams,
        forGrader: async (_, access) => admitGrader({ pid: await first, launch, own }, access),
        relay: (onConnection) =>
          openRelay(
            async (command) => spawnNeighbour(network === true ? undefined : await first, command),
            onConnection,
          ),
        // No process of the sandbox can send a signal to bwrap itself.
        async origin() {
          if (child.exitCode === null && !child.signalCode)
            await once(child, "exit", { signal: AbortSignal.timeout(2000) });
          return child.signalCode ? "outside" : "inside";
        },
        close: async () => {
          this.#processes.delete(folder);
          child.kill("SIGKILL");
          child.stdin.destroy();
          child.stdout.destroy();
          await closed;
          // A folder that is not known to be still is removed by `rm`, which needs less memory than Node for many files.
          await this.#chores.remove(folder, { isStill: (await hasEnded(await first)) && !launch.isLarge });
        },
      },
      launch,
    );
  }

  async adopt(id: string): Promise<Checkpoint | undefined> {
    const folder = join(this.#checkpoints, basename(id));
    if (!existsSync(join(folder, "root"))) return undefined;
    const checkpoint = this.#own(folder);
    const { base } = await this.#layersOf(checkpoint);
    return base && !this.bases.rootOf(base) ? undefined : checkpoint;
  }

  async check(): Promise<void> {
    await this.#chores.confined([], "true").catch((failure) => Promise.reject(diagnose(failure)));
  }

  async sweep(keep: ReadonlySet<string>): Promise<{ sandboxes: number; checkpoints: number }> {
    const sandboxes = (await readdir(tmpdir())).filter((name) => name.startsWith(this.#prefix));
    const checkpoints = (await readdir(this.#checkpoints).catch(() => [])).filter((name) => !keep.has(name));
    for (const name of sandboxes) await this.#chores.remove(join(tmpdir(), name));
    for (const name of checkpoints) await this.#chores.remove(join(this.#checkpoints, name), STILL);
    return { sandboxes: sandboxes.length, checkpoints: checkpoints.length };
  }

  /** What a sandbox starts from: a root to copy, and the id of a base to lay that over. */
  async #layersOf(from: Checkpoint | undefined): Promise<{ source?: string; base?: string }> {
    if (!from) return {};
    const baseRoot = this.bases.rootOf(from.id);
    if (baseRoot) return (await this.bases.canOverlay()) ? { base: from.id } : { source: baseRoot };
    const [source, note] = [join(this.#checkpoints, from.id, "root"), join(this.#checkpoints, from.id, BASE_NOTE)];
    return { source, base: existsSync(note) ? await readFile(note, "utf8") : undefined };
  }

  async #checkpoint(root: string, base: string | undefined): Promise<Checkpoint> {
    await mkdir(this.#checkpoints, { recursive: true });
    const folder = await mkdtemp(join(this.#checkpoints, "c-"));
    if (base) await writeFile(join(folder, BASE_NOTE), base);
    await this.#chores
      .copy(root, folder)
      .catch((error) => this.#chores.remove(folder, STILL).then(() => Promise.reject(error)));
    return this.#own(folder);
  }

  #own(folder: string): Checkpoint {
    return checkpointOf(basename(folder), () => this.#chores.remove(folder, STILL));
  }
}
