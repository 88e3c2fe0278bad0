import type Docker from "dockerode";
import { sha256 } from "../../primitives/files.ts";
import { type BaseStore, type Checkpoint, checkpointOf, type Environment, type Sandbox } from "../contract.ts";
import type { Images } from "./images.ts";
import type { DockerPrograms } from "./programs.ts";

const REPOSITORY = "rsi-base";

/** Each base is a tagged image, so a sandbox shares its files and a checkpoint holds only what changed. */
export class DockerBases implements BaseStore {
  readonly #docker: Docker;
  readonly #images: Images;
  readonly #programs: DockerPrograms;
  /** Starts each tag. */
  readonly #prefix: string;

  constructor(docker: Docker, { images, programs }: { images: Images; programs: DockerPrograms }, workspace: string) {
    this.#programs = programs;
    this.#docker = docker;
    this.#images = images;
    this.#prefix = sha256(workspace).slice(0, 12);
  }

  async find(environment: Environment, key: string): Promise<Checkpoint | undefined> {
    const name = `${REPOSITORY}:${await this.#tagOf(environment, key)}`;
    return this.#docker
      .getImage(name)
      .inspect()
      .then(
        () => this.#own(name),
        () => undefined,
      );
  }

  async save(environment: Environment, key: string, sandbox: Sandbox): Promise<Checkpoint> {
    const tag = await this.#tagOf(environment, key);
    await this.#docker.getImage((await sandbox.checkpoint()).id).tag({ repo: REPOSITORY, tag });
    return this.#own(`${REPOSITORY}:${tag}`);
  }

  async clear(): Promise<number> {
    const images = await this.#docker.listImages({ filters: { reference: [`${REPOSITORY}:${this.#prefix}-*`] } });
    for (const name of images.flatMap(({ RepoTags = [] }) => RepoTags)) await this.#own(name)[Symbol.asyncDispose]();
    return images.length + (await this.#programs.clear());
  }

  async #tagOf(environment: Environment, key: string): Promise<string> {
    return `${this.#prefix}-${sha256(`${(await this.#images.of(environment)).Id} ${key}`).slice(0, 32)}`;
  }

  #own(name: string): Checkpoint {
    return checkpointOf(name, () => this.#docker.getImage(name).remove({ force: true, noprune: true }));
  }
}
