import type Docker from "dockerode";
import { messageOf, UserError } from "../../errors.ts";
import { hashFolder, streamFolder } from "../archive.ts";
import { DEFAULT_IMAGE, type Environment, type Folder } from "../contract.ts";

interface Progress {
  stream?: string;
  error?: string;
}

/** Fetches or builds each environment's image once. */
export class Images {
  readonly #docker: Docker;
  readonly #known = new Map<string, Promise<Docker.ImageInspectInfo>>();

  constructor(docker: Docker) {
    this.#docker = docker;
  }

  of({ build, image = DEFAULT_IMAGE }: Environment): Promise<Docker.ImageInspectInfo> {
    const key = build?.path ?? image;
    const found = this.#known.get(key) ?? (build ? this.#build(build) : this.#pull(image));
    this.#known.set(key, found);
    return found;
  }

  #pull(name: string): Promise<Docker.ImageInspectInfo> {
    return this.#obtain(name, () => this.#docker.pull(name)).catch((cause) => {
      throw new UserError(`could not pull the image ${name}: ${messageOf(cause)}`, {
        fix: `Check the name and your network, or run \`docker pull ${name}\` yourself, which can log in.`,
        cause,
      });
    });
  }

  /** The tag is the hash of the context, so an unchanged environment is built once. */
  async #build(context: Folder): Promise<Docker.ImageInspectInfo> {
    const name = `rsi-environment:${(await hashFolder(context)).slice(0, 24)}`;
    const build = (): Promise<NodeJS.ReadableStream> =>
      this.#docker.buildImage(streamFolder(context), { t: name, forcerm: true });
    return this.#obtain(name, build).catch((cause) => {
      throw new UserError(`could not build ${context.path}: ${messageOf(cause)}`, {
        fix: "Mend the Dockerfile; `docker build` in that folder shows the whole log.",
        cause,
      });
    });
  }

  async #obtain(name: string, make: () => Promise<NodeJS.ReadableStream>): Promise<Docker.ImageInspectInfo> {
    const image = this.#docker.getImage(name);
    const present = await image.inspect().catch(() => undefined);
    if (present) return present;

    const stream = await make();
    const events = await new Promise<Progress[]>((resolve, reject) => {
      this.#docker.modem.followProgress(stream, (error, output) => (error ? reject(error) : resolve(output)));
    });
    // The engine reports a failure inside a successful response.
    const failure = events.find((event) => event.error);
    const log = events.map((event) => event.stream ?? "").join("");
    if (failure) throw new Error(`${failure.error}\n${log.slice(-600)}`.trim());
    return image.inspect();
  }
}
