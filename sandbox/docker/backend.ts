import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../errors.ts";
import { packSharedFolders } from "../archive.ts";
import type { Connection } from "../channel.ts";
import { channelCommand, openSandbox } from "../channel.ts";
import {
  type Backend,
  type Checkpoint,
  checkpointOf,
  DEFAULT_MEMORY_MB,
  DEFAULT_WORKDIR,
  type Environment,
  isRoot,
  type Launch,
  MAX_PROCESSES,
  MEMORY,
  refuseGuest,
  type Sandbox,
  SCRATCH,
  SHARED_FOLDERS,
} from "../contract.ts";
import { preparing } from "../lifecycle.ts";
import { boot } from "./boot.ts";
import { connectEngine, streamsOf } from "./engine.ts";
import { Images } from "./images.ts";

const SHARED_TMPFS = "exec,mode=1777,size=1g";

export interface DockerOptions {
  /** Where `DOCKER_HOST` and its kin are read. None of them reaches a sandbox. */
  variables: Readonly<Record<string, string | undefined>>;
  /** Marks every container and checkpoint, as the label `rsi.workspace`. */
  workspace: string;
  /** The engine's network for builds, and for sandboxes that may have one. */
  dockerNetwork?: string;
}

/** Rejects with `UserError` if no engine answers. */
export async function openDocker(options: DockerOptions): Promise<Backend> {
  const docker = await connectEngine(options.variables);
  return new DockerBackend(docker, options, await docker.info());
}

interface EngineInfo {
  NCPU: number;
  CpuCfsQuota: boolean;
  MemoryLimit: boolean;
  PidsLimit: boolean;
}

class DockerBackend implements Backend {
  readonly name = "docker";
  readonly capabilities: Backend["capabilities"];
  readonly #docker: Docker;
  readonly #images: Images;
  readonly #labels: Record<string, string>;
  readonly #maxCpus: number;
  readonly #network: string;

  constructor(docker: Docker, { workspace, dockerNetwork = "default" }: DockerOptions, info: EngineInfo) {
    this.capabilities = {
      views: ["rollback", "readonly", "live"],
      images: true,
      limits: { memory: info.MemoryLimit, processes: info.PidsLimit },
    };
    this.#docker = docker;
    this.#images = new Images(docker, dockerNetwork);
    this.#network = dockerNetwork;
    this.#labels = { "rsi.workspace": workspace };
    this.#maxCpus = info.CpuCfsQuota ? info.NCPU : 0;
  }

  async prepare(environment: Environment): Promise<void> {
    refuseGuest(environment);
    const image = await this.#images.of(environment);
    const workdir = workdirOf(environment, image);
    const volume = Object.keys(image.Config.Volumes ?? {}).find((path) => `${workdir}/`.startsWith(`${path}/`));
    if (volume) {
      throw new UserError(`the working directory ${workdir} is in the volume ${volume}, which no checkpoint holds.`, {
        fix: "Remove that VOLUME from the image, or set another workdir in task.toml.",
      });
    }
  }

  async start(launch: Launch): Promise<Sandbox> {
    const image = await this.#images.of(launch.environment);
    // With `_body` the client keeps the settings out of the URL.
    const request = { _query: {}, _body: this.#settings(launch, image) };
    const container = await this.#docker.createContainer(request as Docker.ContainerCreateOptions);
    let stream: Duplex | undefined;
    const close = async (): Promise<void> => {
      stream?.destroy();
      await remove(container);
    };
    try {
      // Without an empty `_body` the client would send these options again, as the first bytes of standard input.
      const _query = { stream: true, stdin: true, stdout: true, stderr: true };
      stream = (await container.attach({ hijack: true, stream: true, ...{ _query, _body: {} } })) as Duplex;
      stream.on("error", () => {});
      if (!isRoot(userOf(launch.environment, image)) && launch.view !== "readonly") {
        const workdir = workdirOf(launch.environment, image);
        const folders = launch.from
          ? [SCRATCH]
          : [...SHARED_FOLDERS, ...(workdir === image.Config.WorkingDir ? [] : [workdir])];
        // A tmpfs takes the mode of a mount point that exists, as that of the memory does in a checkpoint.
        await container.putArchive(await packSharedFolders(launch.memory ? [...folders, MEMORY] : folders), {
          path: "/",
        });
      }
      await container.start();
    } catch (error) {
      await close();
      throw error;
    }

    const own = {
      id: container.id,
      workdir: workdirOf(launch.environment, image),
      checkpoint: async () => this.#own((await container.commit()).Id),
    };
    const join = async (user = image.Config.User ?? ""): Promise<Connection | undefined> => {
      const current = userOf(launch.environment, image);
      if (user === current || (isRoot(user) && isRoot(current))) return undefined;
      const streams = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
      const exec = await container.exec({ ...streams, Cmd: channelCommand(), User: user || "0", WorkingDir: "/" });
      const other = await exec.start({ hijack: true, stdin: true });
      return { ...own, ...streamsOf(other), isShared: true, close: async () => void other.destroy() };
    };
    const sandbox = await openSandbox({ ...own, ...streamsOf(stream), join, close }, launch);
    return launch.boot ? preparing(sandbox, () => boot(sandbox, image)) : sandbox;
  }

  async adopt(id: string): Promise<Checkpoint | undefined> {
    try {
      await this.#docker.getImage(id).inspect();
      return this.#own(id);
    } catch (error) {
      if ((error as { statusCode?: number }).statusCode === 404) return undefined;
      throw error;
    }
  }

  async check(): Promise<void> {
    await this.#docker.ping().catch((cause) => {
      throw new Error(`The Docker engine does not answer (${messageOf(cause)}).`, { cause });
    });
  }

  async sweep(keep: ReadonlySet<string>): Promise<{ sandboxes: number; checkpoints: number }> {
    const filters = { label: Object.entries(this.#labels).map((label) => label.join("=")) };
    const containers = await this.#docker.listContainers({ all: true, filters });
    for (const { Id } of containers) await remove(this.#docker.getContainer(Id));
    // An image that someone has tagged is theirs now.
    const untagged = await this.#docker.listImages({ filters: { ...filters, dangling: ["true"] } });
    const checkpoints = untagged.filter(({ Id }) => !keep.has(Id));
    for (const { Id } of checkpoints) await this.#own(Id)[Symbol.asyncDispose]();
    return { sandboxes: containers.length, checkpoints: checkpoints.length };
  }

  #settings(launch: Launch, image: Docker.ImageInspectInfo): Docker.ContainerCreateOptions {
    const { environment, network } = launch;
    // A new volume belongs to root, and cannot be opened to others in a read-only container.
    const isScratchInRam = launch.view === "readonly" && !isRoot(userOf(launch.environment, image));
    const memoryBytes = Math.round(environment.memoryMb ?? DEFAULT_MEMORY_MB) * 2 ** 20;
    const outside = network ? this.#network : "none";
    return {
      Image: launch.from?.id ?? image.Id,
      Entrypoint: channelCommand(),
      Cmd: [],
      User: environment.user,
      WorkingDir: launch.from ? "/" : workdirOf(environment, image),
      Labels: this.#labels,
      Healthcheck: { Test: ["NONE"] },
      // The channel is the container's own standard input, so the container ends when the host does.
      OpenStdin: true,
      StdinOnce: true,
      AttachStdin: true,
      HostConfig: {
        AutoRemove: true,
        Init: true,
        LogConfig: { Type: "none", Config: {} },
        NetworkMode: typeof network === "object" ? `container:${network.id}` : outside,
        ReadonlyRootfs: launch.view === "readonly",
        CapDrop: ["NET_RAW", "MKNOD"],
        Memory: memoryBytes,
        MemorySwap: memoryBytes,
        NanoCpus: Math.round(Math.min(environment.cpus ?? 0, this.#maxCpus) * 1e9),
        PidsLimit: MAX_PROCESSES,
        // Mounts stay out of a commit.
        Mounts: isScratchInRam ? [] : [{ Type: "volume", Source: "", Target: SCRATCH }],
        Tmpfs: { ...(launch.memory && { [MEMORY]: SHARED_TMPFS }), ...(isScratchInRam && { [SCRATCH]: SHARED_TMPFS }) },
      },
    };
  }

  #own(id: string): Checkpoint {
    return checkpointOf(id, () => this.#docker.getImage(id).remove({ force: true, noprune: true }));
  }
}

function userOf(environment: Environment, image: Docker.ImageInspectInfo): string {
  return environment.user ?? image.Config.User ?? "";
}

function workdirOf(environment: Environment, image: Docker.ImageInspectInfo): string {
  return environment.workdir ?? (image.Config.WorkingDir || DEFAULT_WORKDIR);
}

/** The engine removes an ended container by itself, so it may be gone (404) or going (409). */
async function remove(container: Docker.Container): Promise<void> {
  try {
    await container.remove({ force: true, v: true });
  } catch (error) {
    const { statusCode } = error as { statusCode?: number };
    if (statusCode === 409) await container.wait({ condition: "removed" }).catch(() => {});
    else if (statusCode !== 404) throw error;
  }
}
