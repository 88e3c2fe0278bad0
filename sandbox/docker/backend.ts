import type Docker from "dockerode";
import { messageOf } from "../../primitives/errors.ts";
import { type Connection, channelCommand, openSandbox, preparing } from "../channel.ts";
import {
  AGENT_PROGRAM,
  type Backend,
  type Checkpoint,
  checkpointOf,
  DEFAULT_MEMORY_MB,
  DEFAULT_WORKDIR,
  type Environment,
  ImageError,
  isRoot,
  type Launch,
  MAX_PROCESSES,
  MEMORY,
  refuseGuest,
  type Sandbox,
  SCRATCH,
  SHARED_FOLDERS,
} from "../contract.ts";
import { packSharedFolders } from "../files/archive.ts";
import { type Neighbour, openRelay } from "../relay.ts";
import { DockerBases } from "./bases.ts";
import { boot } from "./boot.ts";
import { execIn, originOfEnd, removeContainer, startContainer } from "./container.ts";
import { connectEngine, streamsOf } from "./engine.ts";
import { admitGrader, isSameUser } from "./grader-container.ts";
import { Images } from "./images.ts";
import { DockerPrograms } from "./programs.ts";

const FILL_HOSTS = `[ -s /etc/hosts ] || [ ! -w /etc/hosts ] || printf '127.0.0.1\\tlocalhost\\n::1\\tlocalhost ip6-localhost ip6-loopback\\n' >/etc/hosts`;
const SHARED_TMPFS = "exec,mode=1777,size=1g";

export interface DockerOptions {
  /** Where `DOCKER_HOST` and Docker's other variables are read. None of them reaches a sandbox. */
  variables: Readonly<Record<string, string | undefined>>;
  /** Marks every container and checkpoint, as the label `rsi.workspace`. */
  workspace: string;
  /** The engine's network for builds, and for sandboxes that may have one. */
  dockerNetwork?: string;
  /** Hears what is being waited for, such as a build. */
  onWait?(reason: string): void;
}

/** Rejects with `UserError` if no engine answers. */
export async function openDocker(options: DockerOptions): Promise<Backend> {
  const docker = await connectEngine(options.variables);
  const { dockerNetwork = "default" } = options;
  const network = dockerNetwork === "default" ? "bridge" : dockerNetwork;
  const [info, networks] = await Promise.all([docker.info(), docker.listNetworks()]);
  const hasNetwork = networks.some(({ Name, Id, Driver }) => [Name, Id].includes(network) && Driver !== "null");
  return new DockerBackend(docker, options, { ...info, network, hasNetwork });
}

interface EngineInfo {
  NCPU: number;
  CpuCfsQuota: boolean;
  MemoryLimit: boolean;
  PidsLimit: boolean;
  /** The name of the network for sandboxes that may have one, and whether the engine has it. */
  network: string;
  hasNetwork: boolean;
}

class DockerBackend implements Backend {
  readonly name = "docker";
  readonly capabilities: Backend["capabilities"];
  readonly bases: DockerBases;
  readonly #docker: Docker;
  readonly #images: Images;
  readonly #programs: DockerPrograms;
  readonly #labels: Record<string, string>;
  readonly #maxCpus: number;
  /** As a container's settings name it, and as the engine lists it. */
  readonly #network: { mode: string; name: string };

  constructor(docker: Docker, { workspace, dockerNetwork = "default", onWait }: DockerOptions, info: EngineInfo) {
    this.capabilities = {
      views: ["rollback", "readonly", "live"],
      images: true,
      canFork: true,
      runsOutsideAgents: true,
      limits: { memory: info.MemoryLimit, processes: info.PidsLimit },
      lacksNetwork: info.hasNetwork
        ? undefined
        : `the Docker engine has no network "${info.network}"; name another with --docker-network`,
    };
    this.#docker = docker;
    this.#images = new Images(docker, info.hasNetwork ? dockerNetwork : "none", onWait);
    this.#programs = new DockerPrograms(docker, workspace);
    this.bases = new DockerBases(docker, { images: this.#images, programs: this.#programs }, workspace);
    this.#network = { mode: dockerNetwork, name: info.network };
    this.#labels = { "rsi.workspace": workspace };
    this.#maxCpus = info.CpuCfsQuota ? info.NCPU : 0;
  }

  async prepare(environment: Environment): Promise<void> {
    refuseGuest(environment);
    await this.#imageOf(environment);
  }

  async #imageOf(environment: Environment): Promise<Docker.ImageInspectInfo> {
    const image = await this.#images.of(environment);
    const workdir = workdirOf(environment, image);
    const volume = Object.keys(image.Config.Volumes ?? {}).find((path) => `${workdir}/`.startsWith(`${path}/`));
    if (volume) {
      throw new ImageError(`the working directory ${workdir} is in the volume ${volume}, which no checkpoint holds.`, {
        fix: "Remove that VOLUME from the image, or set another workdir in task.toml.",
      });
    }
    return image;
  }

  async start(launch: Launch): Promise<Sandbox> {
    const image = await this.#imageOf(launch.environment);
    const { environment } = launch;
    const docker = this.#docker;
    const program = launch.program && (await this.#programs.volumeOf(launch.program, image.Id));
    const settings = this.#settings(launch, image, program);
    const { container, ...streams } = await startContainer(docker, settings, (made) =>
      openFolders(made, launch, image),
    );
    const own = {
      id: container.id,
      workdir: workdirOf(environment, image),
      checkpoint: async () => this.#own((await container.commit()).Id),
    };
    const imageUser = image.Config.User ?? "";
    const running = { docker, container, launch, own, imageUser, network: this.#network.name };
    const connection: Connection = {
      ...own,
      ...streams,
      preamble: FILL_HOSTS,
      relay: (onConnection) => openRelay((command) => this.#startNeighbour(container.id, command), onConnection),
      origin: () => originOfEnd(docker, container),
      forGrader: (sandbox, access) =>
        admitGrader({ ...running, sandbox, settings: { ...settings, Image: image.Id } }, access),
      async join(user = imageUser) {
        if (isSameUser(user, userOf(environment, image))) return undefined;
        const other = await execIn(container, channelCommand(), user || "0");
        return { ...own, ...streamsOf(other), isShared: true, close: async () => void other.destroy() };
      },
    };
    const sandbox = await openSandbox(connection, launch);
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
    for (const { Id } of containers) await removeContainer(this.#docker.getContainer(Id));
    const removed = new Set<string>();
    // A checkpoint is listed only once those that were made from it are gone. An image that someone has tagged is theirs now.
    for (let before = -1; removed.size > before; ) {
      before = removed.size;
      for (const { Id } of await this.#docker.listImages({ filters: { ...filters, dangling: ["true"] } })) {
        if (keep.has(Id) || removed.has(Id)) continue;
        await this.#own(Id)[Symbol.asyncDispose]();
        removed.add(Id);
      }
    }
    return { sandboxes: containers.length, checkpoints: removed.size };
  }

  /** It is made from the default image, since the sandbox's own may have no Python. */
  async #startNeighbour(id: string, command: string[]): Promise<Neighbour> {
    const image = await this.#images.of({ files: [], variables: {}, network: false });
    return startContainer(this.#docker, {
      Image: image.Id,
      Entrypoint: command,
      Labels: this.#labels,
      OpenStdin: true,
      StdinOnce: true,
      AttachStdin: true,
      HostConfig: {
        AutoRemove: true,
        LogConfig: { Type: "none", Config: {} },
        NetworkMode: `container:${id}`,
        CapDrop: ["ALL"],
      },
    });
  }

  /** `program` is the volume that holds the launch's program. */
  #settings(launch: Launch, image: Docker.ImageInspectInfo, program?: string): Docker.ContainerCreateOptions {
    const { environment, network } = launch;
    // A new volume belongs to root, and cannot be opened to others in a read-only container.
    const isScratchInRam = launch.view === "readonly" && !isRoot(userOf(launch.environment, image));
    const memoryBytes = Math.round(environment.memoryMb ?? DEFAULT_MEMORY_MB) * 2 ** 20;
    const outside = network ? this.#network.mode : "none";
    return {
      Image: launch.from?.id ?? image.Id,
      Entrypoint: channelCommand(),
      Cmd: [],
      User: environment.user,
      // Programs look up the host's name. The engine puts a container's own in /etc/hosts only on a bridge.
      Hostname: !network || (network === true && this.#network.mode === "host") ? "localhost" : undefined,
      WorkingDir: launch.from ? "/" : workdirOf(environment, image),
      Labels: this.#labels,
      // The engine takes two fifths less time if it sets up no network at all. It then leaves /etc/hosts for root to fill.
      NetworkDisabled:
        !network && !launch.expectsGraderNetwork && launch.view !== "readonly" && isRoot(userOf(environment, image)),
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
        // In the host's own network, a raw socket would see the host's traffic.
        CapDrop: network && this.#network.mode === "host" ? ["NET_RAW"] : [],
        // A grader's helper container joins it.
        IpcMode: "shareable",
        Memory: memoryBytes,
        MemorySwap: memoryBytes,
        NanoCpus: Math.round(Math.min(environment.cpus ?? 0, this.#maxCpus) * 1e9),
        PidsLimit: MAX_PROCESSES,
        // Mounts stay out of a commit.
        Mounts: [
          ...(isScratchInRam ? [] : [{ Type: "volume", Source: "", Target: SCRATCH } as const]),
          ...(program ? [{ Type: "volume", Source: program, Target: AGENT_PROGRAM, ReadOnly: true } as const] : []),
        ],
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

/** Makes the folders that a user other than root could not. */
async function openFolders(container: Docker.Container, launch: Launch, image: Docker.ImageInspectInfo): Promise<void> {
  if (isRoot(userOf(launch.environment, image)) || launch.view === "readonly") return;
  const workdir = workdirOf(launch.environment, image);
  const folders = launch.from
    ? [SCRATCH]
    : [...SHARED_FOLDERS, ...(workdir === image.Config.WorkingDir ? [] : [workdir])];
  // A tmpfs takes the mode of a mount point that exists, as that of the memory does in a checkpoint.
  await container.putArchive(await packSharedFolders(launch.memory ? [...folders, MEMORY] : folders), { path: "/" });
}
