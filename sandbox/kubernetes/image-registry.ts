import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import { DEFAULT_IMAGE, type Environment } from "../contract.ts";
import type { DockerOptions } from "../docker/backend.ts";
import type { KubernetesOptions } from "./options.ts";

export interface ClusterImage {
  name: string;
  /** Known only for an image that was built here. */
  details?: Docker.ImageInspectInfo;
}

/** The image of each environment, by a name that the cluster can pull. */
export class Registry {
  readonly #options: KubernetesOptions & DockerOptions;
  readonly #pushed = new Map<string, Promise<ClusterImage>>();

  constructor(options: KubernetesOptions & DockerOptions) {
    this.#options = options;
  }

  async imageOf(environment: Environment): Promise<ClusterImage> {
    const { build, image = DEFAULT_IMAGE } = environment;
    if (!build) return { name: image === DEFAULT_IMAGE ? (this.#options.defaultImage ?? image) : image };
    const key = JSON.stringify([build, environment.dockerfile, environment.buildArguments]);
    const pushed = this.#pushed.get(key) ?? this.#push(environment);
    this.#pushed.set(key, pushed);
    return pushed;
  }

  /** Builds or pulls an image with the host's engine. */
  async inspect(environment: Environment): Promise<Docker.ImageInspectInfo> {
    const { variables, dockerNetwork = "default", onWait } = this.#options;
    const [{ connectEngine }, { Images }] = await Promise.all([
      import("../docker/engine.ts"),
      import("../docker/images.ts"),
    ]);
    return new Images(await connectEngine(variables), dockerNetwork, onWait).of(environment);
  }

  /** The docker command pushes, since it knows the user's logins. */
  async #push(environment: Environment): Promise<ClusterImage> {
    const { registry, variables } = this.#options;
    if (!registry) {
      throw new UserError(`it has no registry for the image of ${environment.build?.path}/Dockerfile.`, {
        fix: "Pass --registry HOST/PATH, to which your Docker can push and from which the cluster can pull.",
      });
    }
    const details = await this.inspect(environment);
    const name = `${registry.replace(/\/+$/, "")}/rsi-environment:${details.Id.slice(-24)}`;
    try {
      for (const args of [
        ["tag", details.Id, name],
        ["push", "--quiet", name],
      ])
        await promisify(execFile)("docker", args, { env: variables });
    } catch (cause) {
      throw new UserError(
        `could not push ${name}: ${oneLine((cause as { stderr?: string }).stderr || messageOf(cause), 400)}`,
        {
          fix: `Check --registry, and run \`docker login ${registry.split("/")[0]}\`.`,
          cause,
        },
      );
    }
    return { name, details };
  }
}
