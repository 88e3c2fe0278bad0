import { join } from "node:path";
import dockerignore from "@balena/dockerignore";
import type Docker from "dockerode";
import { decodeText } from "../../primitives/decoding.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { DEFAULT_IMAGE, type Environment, type Folder } from "../contract.ts";
import { hashFolder, readListed, streamArchive } from "../files/folder.ts";
import { openForSandbox } from "../files/fresh-git.ts";
import { lineageOf, listFolder, resolved } from "../files/listing.ts";

const BUILD_TIMEOUT_MS = 3_600_000;

interface Progress {
  stream?: string;
  error?: string;
}

/** Fetches or builds each environment's image once. */
export class Images {
  readonly #docker: Docker;
  readonly #network: string;
  readonly #known = new Map<string, Promise<Docker.ImageInspectInfo>>();

  constructor(docker: Docker, network: string) {
    this.#network = network;
    this.#docker = docker;
  }

  of({ build, dockerfile, buildTimeoutMs, image = DEFAULT_IMAGE }: Environment): Promise<Docker.ImageInspectInfo> {
    const key = build ? JSON.stringify([build, dockerfile]) : image;
    const found = this.#known.get(key) ?? (build ? this.#build(build, dockerfile, buildTimeoutMs) : this.#pull(image));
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
  async #build(
    folder: Folder,
    dockerfile = "Dockerfile",
    timeoutMs = BUILD_TIMEOUT_MS,
  ): Promise<Docker.ImageInspectInfo> {
    const context = await contextOf(folder, dockerfile);
    const paths = listFolder(context).map(({ path }) => path);
    const hash = sha256(JSON.stringify([await hashFolder(context), paths, dockerfile, Boolean(context.hasFreshGit)]));
    const name = `rsi-environment:${hash.slice(0, 24)}`;
    const abortSignal = AbortSignal.timeout(timeoutMs);
    // BuildKit knows no network of the user's own, so that takes the classic builder.
    const version = ["default", "host", "none"].includes(this.#network) ? "2" : "1";
    const options = { t: name, dockerfile, version, forcerm: true, networkmode: this.#network, abortSignal } as const;
    const build = async (): Promise<NodeJS.ReadableStream> =>
      this.#docker.buildImage(streamArchive(openForSandbox(context)), options);
    return this.#obtain(name, build).catch((cause) => {
      throw new UserError(
        `could not build ${context.path}: ${abortSignal.aborted ? `it took more than ${timeoutMs / 1000} s` : messageOf(cause)}`,
        {
          fix: "Mend the Dockerfile; `docker build` in that folder shows the whole log.",
          cause,
        },
      );
    });
  }

  async #obtain(name: string, make: () => Promise<NodeJS.ReadableStream>): Promise<Docker.ImageInspectInfo> {
    const image = this.#docker.getImage(name);
    const present = await image.inspect().catch(() => undefined);
    if (present) return present;

    const stream = await make();
    // The client's own version of this decodes BuildKit's log. Its types lack it.
    const events = await new Promise<Progress[]>((resolve, reject) => {
      (this.#docker as Docker & Pick<Docker["modem"], "followProgress">).followProgress(stream, (error, output) =>
        error ? reject(error) : resolve(output),
      );
    });
    // The engine reports a failure inside a successful response.
    const failure = events.find((event) => event.error);
    const log = events.map((event) => event.stream ?? "").join("");
    if (failure) throw new Error(`${failure.error}\n${log.slice(-600)}`.trim());
    return image.inspect();
  }
}

/** The folder less what its `.dockerignore` names, which is the client's job to leave out. */
async function contextOf(folder: Folder, dockerfile: string): Promise<Folder> {
  const listing = listFolder(folder);
  const [file] = await readListed(listing.filter(({ path }) => path === ".dockerignore"));
  if (!file) return folder;
  const rules = dockerignore.default({ ignorecase: false }).add(decodeText(file.content));
  const all = listing.map(({ path }) => path);
  // A folder stays if an exception keeps something in it.
  const kept = new Set([dockerfile, ...rules.filter(all)].flatMap(lineageOf));
  const ignored = new Set(all.flatMap((name) => lineageOf(name).findLast((part) => !kept.has(part)) ?? []));
  const { path, without } = resolved(folder);
  const hasFreshGit = folder.hasFreshGit && !rules.ignores(".git");
  return { ...folder, path, hasFreshGit, without: [...without, ...[...ignored].map((name) => join(path, name))] };
}
