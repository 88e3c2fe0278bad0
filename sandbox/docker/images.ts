import type Docker from "dockerode";
import { messageOf } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { DEFAULT_IMAGE, type Environment, type Folder, ImageError } from "../contract.ts";
import { hashFolder, streamArchive } from "../files/folder.ts";
import { openForSandbox } from "../files/fresh-git.ts";
import { listFolder } from "../files/listing.ts";
import { contextOf } from "./build-context.ts";

const BUILD_TIMEOUT_MS = 3_600_000;
const PROGRESS_MS = 20_000;

interface Progress {
  stream?: string;
  status?: string;
  error?: string;
}

/** Fetches or builds each environment's image once. */
export class Images {
  readonly #docker: Docker;
  readonly #network: string;
  readonly #onProgress?: (line: string) => void;
  readonly #known = new Map<string, Promise<Docker.ImageInspectInfo>>();

  constructor(docker: Docker, network: string, onProgress?: (line: string) => void) {
    this.#onProgress = onProgress;
    this.#network = network;
    this.#docker = docker;
  }

  of(environment: Environment): Promise<Docker.ImageInspectInfo> {
    const { build, dockerfile, buildArguments, image = DEFAULT_IMAGE } = environment;
    const key = build ? JSON.stringify([build, dockerfile, buildArguments]) : image;
    const found = this.#known.get(key) ?? (build ? this.#build(build, environment) : this.#pull(image));
    this.#known.set(key, found);
    return found;
  }

  #pull(name: string): Promise<Docker.ImageInspectInfo> {
    const pull = (platform?: string): Promise<Docker.ImageInspectInfo> =>
      this.#obtain(name, `Pulling ${name}`, () => this.#docker.pull(name, { platform }));
    // Most benchmarks publish their images for x86-64 alone, which an engine on Arm can emulate.
    const pullEmulated = (cause: unknown): Promise<Docker.ImageInspectInfo> =>
      /no match(ing manifest| for platform)/.test(messageOf(cause)) ? pull("linux/amd64") : Promise.reject(cause);
    return pull()
      .catch(pullEmulated)
      .catch((cause) => {
        throw new ImageError(`could not pull the image ${name}: ${messageOf(cause)}`, {
          fix: `Check the name and your network, or run \`docker pull ${name}\` yourself, which can log in.`,
          cause,
        });
      });
  }

  /** The tag is the hash of the context, so an unchanged environment is built once. */
  async #build(folder: Folder, environment: Environment): Promise<Docker.ImageInspectInfo> {
    const {
      dockerfile = "Dockerfile",
      buildArguments: buildargs,
      buildTimeoutMs: timeoutMs = BUILD_TIMEOUT_MS,
    } = environment;
    const context = await contextOf(folder, dockerfile);
    const paths = listFolder(context).map(({ path }) => path);
    const hash = sha256(
      JSON.stringify([
        await hashFolder(context),
        paths,
        dockerfile,
        Boolean(context.hasFreshGit),
        ...(buildargs ? [buildargs] : []),
      ]),
    );
    const name = `rsi-environment:${hash.slice(0, 24)}`;
    const abortSignal = AbortSignal.timeout(timeoutMs);
    // BuildKit knows no network of the user's own, so that takes the classic builder.
    const version = ["default", "host", "none"].includes(this.#network) ? "2" : "1";
    const options = {
      t: name,
      dockerfile,
      buildargs,
      version,
      forcerm: true,
      networkmode: this.#network,
      abortSignal,
    } as const;
    const build = async (): Promise<NodeJS.ReadableStream> =>
      this.#docker.buildImage(streamArchive(openForSandbox(context)), options);
    return this.#obtain(name, `Building the image of ${environment.task ?? context.path}`, build).catch((cause) => {
      throw new ImageError(
        `could not build ${context.path}: ${abortSignal.aborted ? `it took more than ${timeoutMs / 1000} s` : messageOf(cause)}`,
        {
          fix: "Mend the Dockerfile; `docker build` in that folder shows the whole log. A base image that needs a login has to be pulled first.",
          cause,
        },
      );
    });
  }

  async #obtain(
    name: string,
    activity: string,
    make: () => Promise<NodeJS.ReadableStream>,
  ): Promise<Docker.ImageInspectInfo> {
    const image = this.#docker.getImage(name);
    const present = await image.inspect().catch(() => undefined);
    if (present) return present;

    this.#onProgress?.(`${activity}.`);
    const stream = await make();
    const startedAt = Date.now();
    let latest = "";
    const timer = setInterval(
      () => this.#onProgress?.(`${activity}, for ${Math.round((Date.now() - startedAt) / 1000)} s now: ${latest}`),
      PROGRESS_MS,
    );
    // The client's own version of this decodes BuildKit's log. Its types lack it.
    const events = await new Promise<Progress[]>((resolve, reject) => {
      (this.#docker as Docker & Pick<Docker["modem"], "followProgress">).followProgress(
        stream,
        (error, output) => (error ? reject(error) : resolve(output)),
        (event: Progress) => {
          latest = (event.stream ?? event.status)?.trim().split("\n").at(-1) || latest;
        },
      );
    }).finally(() => clearInterval(timer));
    // The engine reports a failure inside a successful response.
    const failure = events.find((event) => event.error);
    const log = events.map((event) => event.stream ?? "").join("");
    if (failure) throw new Error(`${failure.error}\n${log.slice(-600)}`.trim());
    return image.inspect();
  }
}
