import type Docker from "dockerode";
import { messageOf } from "../../primitives/errors.ts";
import { ImageError } from "../contract.ts";
import type { Registry } from "./image-registry.ts";
import { type PodPlan, probeOf } from "./manifests.ts";
import type { KubernetesOptions } from "./options.ts";
import type { Pods } from "./pods.ts";

const MISSING_PROGRAM = "rsi-has-no-entry-point";

type Details = Docker.ImageInspectInfo | undefined;

/**
 * Finds what a published image would start. The cluster tells nothing of an image's settings, but a pod shows whether it has an
 * entry point: without one, its first argument is taken for the program. Only such an image is then read with the host's Docker.
 */
export class EntryPoints {
  readonly #pods: Pods;
  readonly #registry: Registry;
  readonly #options: KubernetesOptions;
  readonly #known = new Map<string, Promise<Details>>();

  constructor(pods: Pods, registry: Registry, options: KubernetesOptions) {
    this.#pods = pods;
    this.#registry = registry;
    this.#options = options;
  }

  /** Undefined if the image has none. Rejects with `ImageError` if it has one that cannot be read. */
  of(plan: PodPlan): Promise<Details> {
    const found = this.#known.get(plan.image) ?? this.#find(plan);
    this.#known.set(plan.image, found);
    found.catch((error: unknown) => error instanceof ImageError || this.#known.delete(plan.image));
    return found;
  }

  async #find(plan: PodPlan): Promise<Details> {
    const { image, launch } = plan;
    const pod = await this.#pods.create(probeOf(plan, this.#options, MISSING_PROGRAM), { ...launch, isBrief: true });
    const said = await this.#pods.awaitOutcome(pod, launch.signal).finally(() => this.#pods.remove(pod));
    if (said.includes(MISSING_PROGRAM)) return undefined;
    return this.#registry.inspect(launch.environment).catch((cause: unknown) => {
      throw new ImageError(
        `The image ${image} has an entry point, which rsi can read only with a Docker engine on this machine: ${messageOf(cause)}`,
        { fix: "Start an engine that can pull that image.", cause },
      );
    });
  }
}
