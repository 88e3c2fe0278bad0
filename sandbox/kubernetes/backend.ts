import { hostname } from "node:os";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { packagePath } from "../../primitives/installation.ts";
import { borrow, type Connection, holding, moveIntoSandbox, openSandbox, preparing } from "../channel.ts";
import type {
  Backend,
  BaseStore,
  Capabilities,
  Checkpoint,
  Environment,
  GraderAccess,
  Launch,
  Sandbox,
} from "../contract.ts";
import { DEFAULT_IMAGE, isRoot, refuseGuest, SandboxError } from "../contract.ts";
import type { DockerOptions } from "../docker/backend.ts";
import { boot } from "../docker/boot.ts";
import { shell } from "../transfer.ts";
import { Checkpoints, type Listing, listFiles, stage } from "./checkpoints.ts";
import { askCluster, type Cluster, ClusterError, connectCluster } from "./cluster.ts";
import { EntryPoints } from "./entry-points.ts";
import { Registry } from "./image-registry.ts";
import { isPolicyEnforced, selectorOf } from "./isolation.ts";
import { greet, type Layout } from "./layout.ts";
import { graderOf, MAIN_CONTAINER, OFFLINE, type PodPlan, podOf, policyOf, visitorOf } from "./manifests.ts";
import { attach, type Streams } from "./pod-streams.ts";
import { type Fate, type PodOptions, Pods, startError } from "./pods.ts";

export interface ClusterOptions extends PodOptions, DockerOptions {
  /** Runs even where a NetworkPolicy does nothing. */
  acceptOpenNetwork?: boolean;
}

/** A cluster that has never answered is more likely misnamed than busy. */
const FIRST_CONTACT_MS = 5000;

/** Rejects with `UserError` if there is no cluster to use. */
export async function openKubernetes(options: ClusterOptions): Promise<Backend> {
  const backend = new KubernetesBackend(connectCluster(options.variables, options), options);
  await backend.check(FIRST_CONTACT_MS).catch(advised);
  return backend;
}

function advised(error: unknown): never {
  if (!(error instanceof ClusterError)) throw error;
  const fix =
    error.status === 403
      ? `Bind the Role in ${packagePath("sandbox/kubernetes/role.yaml")} to these credentials.`
      : "Check that kubectl works with this context and namespace.";
  throw new UserError(error.message, { fix, cause: error });
}

class KubernetesBackend implements Backend {
  readonly name = "kubernetes";
  readonly capabilities: Capabilities;
  readonly bases: BaseStore;
  readonly #cluster: Cluster;
  readonly #options: ClusterOptions;
  readonly #labels: Record<string, string>;
  readonly #pods: Pods;
  readonly #registry: Registry;
  readonly #checkpoints: Checkpoints;
  readonly #layouts = new Map<string, Layout>();
  #policy?: Promise<unknown>;
  readonly #entryPoints: EntryPoints;

  constructor(cluster: Cluster, options: ClusterOptions) {
    const { workspace, acceptOpenNetwork: hasOpenNetwork } = options;
    // A limit on processes is the kubelet's to set.
    this.capabilities = {
      views: ["rollback", "readonly", "live"],
      images: true,
      canFork: true,
      limits: { memory: true, processes: false },
      hasOpenNetwork,
    };

    this.#cluster = cluster;
    this.#options = options;
    this.#labels = {
      "app.kubernetes.io/managed-by": "rsi",
      "rsi.workspace": sha256(`${hostname()}\0${workspace}`).slice(0, 32),
    };
    this.#pods = new Pods(cluster, options);
    this.#registry = new Registry(options);
    this.#entryPoints = new EntryPoints(this.#pods, this.#registry, options);
    this.#checkpoints = new Checkpoints(workspace);
    this.bases = this.#checkpoints.asBases(async (environment) => (await this.#registry.imageOf(environment)).name);
  }

  get caution(): string | undefined {
    if (!this.capabilities.hasOpenNetwork) return undefined;
    return "The cluster may not enforce a NetworkPolicy, so every sandbox may have a network.";
  }

  async prepare(environment: Environment): Promise<void> {
    refuseGuest(environment);
    if (!isRoot(environment.user))
      throw new UserError(`it cannot run as the user ${environment.user}.`, {
        fix: "Make that the image's USER, or use Docker.",
      });
    await this.#registry.imageOf(environment);
  }

  async start(launch: Launch, labels: Record<string, string> = {}): Promise<Sandbox> {
    const { environment, from, network, view } = launch;
    const { name: image, details } = await this.#registry.imageOf(environment);
    const key = JSON.stringify([image, environment.workdir, environment.user]);
    const { changed, unmountable = [] } = from && view === "readonly" ? await this.#checkpoints.manifestOf(from) : {};
    if (unmountable.length > 0) throw new SandboxError(`no mount can show what became of /${unmountable[0]}`);
    const plan = {
      launch,
      image,
      changed,
      labels: { ...this.#labels, ...labels },
      volumes: this.#layouts.get(key)?.volumes ?? [],
    };
    const isForeign = launch.boot && !details && (environment.image ?? DEFAULT_IMAGE) !== DEFAULT_IMAGE;
    if (!network || isForeign) await this.#requirePolicy();
    const toBoot = isForeign ? await this.#entryPoints.of(plan) : details;

    const visitor = typeof network === "object" ? visitorOf(plan, this.#options) : undefined;
    const pod = typeof network === "object" ? network.id : await this.#pods.create(podOf(plan, this.#options), launch);
    const remove = async (): Promise<void> => (visitor ? undefined : this.#pods.remove(pod));
    try {
      if (visitor) await this.#pods.addVisitor(pod, visitor);
      const streams = await this.#enter(pod, visitor?.name ?? (changed ? "stage" : MAIN_CONTAINER), launch);
      const { since, ...found } = await greet(streams, launch, visitor ? plan.volumes : undefined);
      const layout: Layout = this.#layouts.get(key) ?? found;
      this.#layouts.set(key, layout);
      if (layout.volumes.length > plan.volumes.length) {
        streams.hangUp();
        await remove();
        return await this.start(launch, labels);
      }
      const open = (own: Streams, close: () => Promise<void>, given = launch): Promise<Sandbox> =>
        openSandbox(
          {
            ...this.#connectionOf(pod, own, close),
            workdir: layout.workdir,
            checkpoint: (sandbox) => this.#checkpoints.take(sandbox, layout.pristine as Listing, since),
            forGrader: (sandbox, access) => this.#admitGrader(sandbox, plan, access),
          },
          given,
        );
      const sandbox = await open(streams, changed ? async () => {} : remove);
      await preparing(sandbox, async () => {
        layout.pristine ??= (await listFiles(sandbox, since)).listing;
        if (from) await this.#checkpoints.restore(sandbox, from);
        if (changed) await stage(sandbox, changed);
        if (launch.boot && toBoot) await boot(sandbox, toBoot);
      });
      if (!changed) return sandbox;
      await sandbox[Symbol.asyncDispose]();
      return await open(await this.#enter(pod, MAIN_CONTAINER, launch), remove);
    } catch (error) {
      await remove().catch(() => {});
      throw error;
    }
  }

  isolatesNetwork(signal?: AbortSignal): Promise<boolean> {
    const launch = { environment: { files: [], variables: {}, network: true }, network: true, isBrief: true, signal };
    return isPolicyEnforced(this.#cluster, this.#labels, (labels) => this.start(launch, labels));
  }

  async adopt(id: string): Promise<Checkpoint | undefined> {
    return this.#checkpoints.adopt(id);
  }

  async check(patienceMs?: number): Promise<void> {
    const { core, namespace } = this.#cluster;
    await askCluster(
      () => core.listNamespacedPod({ namespace, labelSelector: selectorOf(this.#labels), limit: 1 }),
      undefined,
      patienceMs,
    );
  }

  async sweep(keep: ReadonlySet<string>): Promise<{ sandboxes: number; checkpoints: number }> {
    const { core, networking, namespace } = this.#cluster;
    const own = { namespace, labelSelector: selectorOf(this.#labels) };
    const { items = [] } = (await askCluster(() => core.listNamespacedPod(own))) ?? {};
    for (const { metadata } of items) await this.#pods.remove(metadata?.name as string);
    await askCluster(() => networking.deleteCollectionNamespacedNetworkPolicy(own));
    return { sandboxes: items.length, checkpoints: await this.#checkpoints.sweep(keep) };
  }

  /** One policy serves all the workspace's pods, and is there before any of them. */
  async #requirePolicy(): Promise<void> {
    const { networking, namespace } = this.#cluster;
    const body = policyOf(`rsi-${this.#labels["rsi.workspace"]}`, this.#labels, { ...this.#labels, ...OFFLINE });
    this.#policy ??= askCluster(() => networking.createNamespacedNetworkPolicy({ namespace, body }), 409);
    await this.#policy.catch((error: unknown) => {
      this.#policy = undefined;
      throw error;
    });
  }

  /** Only a container of root's can move into the files of another, so other users get no private folder. */
  async #admitGrader(sandbox: Sandbox, plan: PodPlan, access: GraderAccess): Promise<Sandbox> {
    const { id: pod, workdir } = sandbox;
    const enter = async (): Promise<Sandbox> => {
      if (!access.wantsPrivateFolder || `${(await shell(sandbox, "id -u")).output}` !== "0\n") return borrow(sandbox);
      const helper = graderOf(plan, this.#options);
      await this.#pods.addVisitor(pod, helper);
      const streams = await this.#enter(pod, helper.name, plan.launch);
      streams.write(moveIntoSandbox());
      const connection = {
        ...this.#connectionOf(pod, streams, async () => {}),
        workdir,
        checkpoint: () => sandbox.checkpoint(),
      };
      return openSandbox({ ...connection, isShared: true, hasPrivateFolder: true }, plan.launch);
    };
    if (!access.opensNetwork) return enter();
    await this.#pods.setOffline(pod, false);
    return holding(() => this.#pods.setOffline(pod, true), enter);
  }

  async #enter(pod: string, container: string, { signal }: Launch): Promise<Streams> {
    await this.#pods.awaitStart(pod, container, signal);
    const streams = await attach(this.#cluster, pod, container).catch(async (error: unknown) => {
      const fate = await this.#pods.explain(pod);
      throw fate ? startError(fate) : error;
    });
    streams.write("\n");
    return streams;
  }

  #connectionOf(
    pod: string,
    streams: Streams,
    remove: () => Promise<void>,
  ): Omit<Connection, "workdir" | "checkpoint"> {
    let fate: Fate | undefined;
    return {
      id: pod,
      write: streams.write,
      output: streams.output,
      complaint: () => fate?.reason ?? streams.complaint(),
      origin: async () => {
        if (streams.isBroken()) fate = await this.#pods.explain(pod);
        return fate?.origin;
      },
      close: async () => {
        streams.hangUp();
        await remove();
      },
    };
  }
}
