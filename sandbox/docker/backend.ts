import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import { UserError } from "../../errors.ts";
import { channelCommand, openSandbox } from "../channel.ts";
import {
  type Backend,
  type Checkpoint,
  DEFAULT_WORKDIR,
  type Environment,
  type Launch,
  MEMORY,
  type Sandbox,
  SCRATCH,
} from "../contract.ts";
import { connectEngine, standardOutput } from "./engine.ts";
import { Images } from "./images.ts";

const DEFAULT_MEMORY_MB = 4096;
const MAX_PROCESSES = 1024;
const SHARED_TMPFS = "exec,mode=1777,size=1g";

export interface DockerOptions {
  /** Where `DOCKER_HOST` and its kin are read. None of them reaches a sandbox. */
  variables: Readonly<Record<string, string | undefined>>;
  /** Marks every container and checkpoint, as the label `rsi.workspace`. */
  workspace: string;
}

/** Rejects with `UserError` if no engine answers. */
export async function openDocker({ variables, workspace }: DockerOptions): Promise<Backend> {
  const docker = await connectEngine(variables);
  return new DockerBackend(docker, workspace, await docker.info());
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

  constructor(docker: Docker, workspace: string, info: EngineInfo) {
    this.capabilities = {
      views: ["rollback", "readonly", "live"],
      images: true,
      limits: info.MemoryLimit && info.PidsLimit,
    };
    this.#docker = docker;
    this.#images = new Images(docker);
    this.#labels = { "rsi.workspace": workspace };
    this.#maxCpus = info.CpuCfsQuota ? info.NCPU : 0;
  }

  async prepare(environment: Environment): Promise<void> {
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
      // A broken connection shows as the end of the output, where it is reported.
      stream.on("error", () => {});
      await container.start();
    } catch (error) {
      await close();
      throw error;
    }

    let complaint = "";
    return openSandbox(
      {
        id: container.id,
        workdir: workdirOf(launch.environment, image),
        write: (bytes) => stream.write(bytes),
        output: standardOutput(stream, (bytes) => {
          complaint = `${complaint}${bytes}`.slice(-500);
        }),
        complaint: () => complaint,
        checkpoint: () => this.#checkpoint(container),
        close,
      },
      launch,
    );
  }

  #settings(launch: Launch, image: Docker.ImageInspectInfo): Docker.ContainerCreateOptions {
    const { environment, network } = launch;
    const isRoot = /^(root|0|)(:|$)/.test(image.Config.User ?? "");
    const memoryBytes = Math.round(environment.memoryMb ?? DEFAULT_MEMORY_MB) * 2 ** 20;
    const outside = network ? "default" : "none";
    return {
      Image: launch.from?.id ?? image.Id,
      Entrypoint: channelCommand(),
      Cmd: [],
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
        ReadonlyRootfs: launch.readonly,
        CapDrop: ["NET_RAW", "MKNOD"],
        Memory: memoryBytes,
        MemorySwap: memoryBytes,
        NanoCpus: Math.round(Math.min(environment.cpus ?? 0, this.#maxCpus) * 1e9),
        PidsLimit: MAX_PROCESSES,
        // Mounts stay out of a commit. A new volume belongs to root, so other users get their scratch in RAM.
        Mounts: isRoot ? [{ Type: "volume", Source: "", Target: SCRATCH }] : [],
        Tmpfs: { ...(launch.memory && { [MEMORY]: SHARED_TMPFS }), ...(!isRoot && { [SCRATCH]: SHARED_TMPFS }) },
      },
    };
  }

  async #checkpoint(container: Docker.Container): Promise<Checkpoint> {
    const { Id: id } = await container.commit();
    let removal: Promise<void> | undefined;
    return {
      id,
      [Symbol.asyncDispose]: () => {
        removal ??= this.#docker.getImage(id).remove({ force: true, noprune: true });
        return removal;
      },
    };
  }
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
