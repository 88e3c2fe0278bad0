import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import dockerignore from "@balena/dockerignore";
import type Docker from "dockerode";
import { decodeText } from "../../primitives/decoding.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { hashFolder, resolved, streamFolder } from "../archive.ts";
import { DEFAULT_IMAGE, type Environment, type Folder } from "../contract.ts";
import { gitFilesOf } from "../fresh-git.ts";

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

  of({ build, buildTimeoutMs, image = DEFAULT_IMAGE }: Environment): Promise<Docker.ImageInspectInfo> {
    const key = build ? JSON.stringify([build.path, build.without, build.hasFreshGit]) : image;
    const found = this.#known.get(key) ?? (build ? this.#build(build, buildTimeoutMs) : this.#pull(image));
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
  async #build(folder: Folder, timeoutMs = BUILD_TIMEOUT_MS): Promise<Docker.ImageInspectInfo> {
    const context = contextOf(folder);
    const name = `rsi-environment:${(await hashFolder(context)).slice(0, 24)}${context.hasFreshGit ? "-git" : ""}`;
    const abortSignal = AbortSignal.timeout(timeoutMs);
    // BuildKit knows no network of the user's own, so that takes the classic builder.
    const version = ["default", "host", "none"].includes(this.#network) ? "2" : "1";
    const options = { t: name, version, forcerm: true, networkmode: this.#network, abortSignal } as const;
    const build = async (): Promise<NodeJS.ReadableStream> =>
      this.#docker.buildImage(streamFolder(context, await gitFilesOf(context)), options);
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
function contextOf(folder: Folder): Folder {
  const { path, without } = resolved(folder);
  if (!existsSync(join(path, ".dockerignore"))) return folder;
  const rules = dockerignore.default({ ignorecase: false }).add(decodeText(readFileSync(join(path, ".dockerignore"))));
  const all = readdirSync(path, { recursive: true, encoding: "utf8" });
  const kept = new Set(["Dockerfile"]);
  // A folder stays if an exception keeps something in it.
  for (const name of rules.filter(all)) for (let part = name; part !== "."; part = dirname(part)) kept.add(part);
  const ignored = all.filter((name) => !kept.has(name) && (dirname(name) === "." || kept.has(dirname(name))));
  const hasFreshGit = folder.hasFreshGit && !rules.ignores(".git");
  return { path, hasFreshGit, without: [...without, ...ignored.map((name) => join(path, name))] };
}
