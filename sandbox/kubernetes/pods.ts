import { setTimeout as sleep } from "node:timers/promises";
import type { V1Container, V1ContainerState, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { PatchStrategy, setHeaderOptions } from "@kubernetes/client-node";
import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";
import pLimit from "p-limit";
import { UserError } from "../../primitives/errors.ts";
import { type Launch, type Origin, SandboxError } from "../contract.ts";
import { askCluster, type Cluster, ClusterError } from "./cluster.ts";
import { MAIN_CONTAINER, OFFLINE } from "./manifests.ts";
import { KUBERNETES_DEFAULTS, type KubernetesOptions } from "./options.ts";

/** How long a pod that has a node may take to start, which is mostly to pull its image. */
const START_TIMEOUT_MS = 1_800_000;
/** A view that has waited this long for the quota is waiting for the run's own pods. */
const VIEW_WAIT_MS = 1_800_000;
/** The time that a change of labels gets to reach the pod's node. The API does not say when it has. */
const POLICY_DELAY_MS = 3000;
const HOPELESS = /InvalidImageName|ErrImageNeverPull|CreateContainer\w*Error/;
/** The kubelet tries a pull again by itself. These reasons pass: its own limit on pulls, and a registry that is busy. */
const PASSING_PULL =
  /QPS exceeded|too ?many ?requests|rate.?limit|timeout|deadline exceeded|connection reset|\bEOF\b|\s(429|50\d)\b/i;
/** Older kubelets give no reason while they wait for the next try. */
const BARE_BACK_OFF = /^Back-off pulling image "[^"]*"$/;
const UNEXPLAINED_PULL_MS = 300_000;

export interface PodOptions extends KubernetesOptions {
  onWait?(reason: string): void;
}

function isOverQuota(error: unknown): error is ClusterError {
  return (
    error instanceof ClusterError &&
    error.status === 403 &&
    /exceeded quota|status unknown for quota/.test(error.message)
  );
}

/** Whether the quota that refused a pod would hold this many of them, were it unused. */
function couldHold({ message }: ClusterError, pods: number): boolean {
  const amounts = (name: string): number[] =>
    [...(new RegExp(`${name}: (\\S+)`).exec(message)?.[1] ?? "").matchAll(/=([^,]+)/g)].map(([, amount = ""]) =>
      Number(quantityToScalar(amount)),
    );
  const limits = amounts("limited");
  return amounts("requested").every((amount, index) => pods * amount <= (limits[index] ?? 0));
}

function statusOf({ status = {} }: V1Pod, container: string): V1ContainerStatus | undefined {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses].find(
    ({ name }) => name === container,
  );
}

function worded({ reason, message }: { reason?: string; message?: string }): string {
  return [reason, message].filter(Boolean).join(": ");
}

/** Why a pod has ended or is ending. */
export interface Fate {
  reason: string;
  origin?: Origin;
}

function fateOf(pod: V1Pod | undefined): Fate | undefined {
  const { status = {}, metadata } = pod ?? {};
  const takenAway = (why: string): Fate => ({ reason: `the cluster took it away (${why}).`, origin: "outside" });
  const disruption = status.conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  if (status.reason === "DeadlineExceeded") return { reason: `its pod reached --pod-deadline (${worded(status)}).` };
  if (disruption || status.reason) return takenAway(worded(disruption ?? status));
  if (!pod || metadata?.deletionTimestamp) return takenAway("the pod was deleted");
  const ended = statusOf(pod, MAIN_CONTAINER)?.state?.terminated;
  return ended && { reason: `its container ended (${worded(ended)}, exit code ${ended.exitCode}).`, origin: "inside" };
}

export function startError({ reason, origin }: Fate): SandboxError {
  return new SandboxError(`The sandbox did not start: ${reason}`, {
    origin: origin === "outside" ? origin : undefined,
  });
}

/** The lives of pods. Kubernetes places them; this only waits, and says why. */
export class Pods {
  readonly #cluster: Cluster;
  readonly #options: PodOptions;
  readonly #admission = pLimit(1);
  /** The pods that may yet ask for a view. */
  readonly #holders = new Set<string>();
  #hasWaited = false;

  constructor(cluster: Cluster, options: PodOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /**
   * Waits while the quota is full, and resolves to the pod's name. A candidate will need a second pod for its view,
   * so it is admitted only if it leaves room for one. Otherwise candidates could fill the quota and wait for each other.
   */
  async create(pod: V1Pod, { from, isBrief, signal }: Launch): Promise<string> {
    const name = pod.metadata?.name as string;
    if (from || isBrief) await this.#whileFull(() => this.#post(pod), signal, VIEW_WAIT_MS);
    else await this.#admission(() => this.#whileFull(() => this.#admit(name, pod), signal));
    return name;
  }

  async addVisitor(name: string, container: V1Container): Promise<void> {
    const { core, namespace } = this.#cluster;
    const request = { name, namespace, body: { spec: { ephemeralContainers: [container] } } };
    await askCluster(() =>
      core.patchNamespacedPodEphemeralcontainers(
        request,
        setHeaderOptions("Content-Type", PatchStrategy.StrategicMergePatch),
      ),
    );
  }

  /** Moves a running pod under the policy that cuts off its network, or out from under it. */
  async setOffline(name: string, isOffline: boolean): Promise<void> {
    const { core, namespace } = this.#cluster;
    const labels = Object.fromEntries(Object.entries(OFFLINE).map(([key, value]) => [key, isOffline ? value : null]));
    const request = { name, namespace, body: { metadata: { labels } } };
    await askCluster(() =>
      core.patchNamespacedPod(request, setHeaderOptions("Content-Type", PatchStrategy.MergePatch)),
    );
    await sleep(POLICY_DELAY_MS);
  }

  /** Resolves once the container runs. */
  async awaitStart(name: string, container: string, signal?: AbortSignal): Promise<void> {
    const { pod, state } = await this.#awaitTry(name, container, signal);
    const fate = fateOf(pod);
    if (fate) throw startError(fate);
    if (!state.running)
      throw new SandboxError(`The pod cannot start: ${worded(state.terminated ?? state.waiting ?? {})}`);
  }

  /** Resolves to the runtime's words on the start of a pod's container, which are none if that went well. */
  async awaitOutcome(name: string, signal?: AbortSignal): Promise<string> {
    const { state } = await this.#awaitTry(name, MAIN_CONTAINER, signal);
    return (state.terminated ?? state.waiting)?.message ?? "";
  }

  /** Waits until the node has tried to start the container. Rejects if it never comes to that. */
  async #awaitTry(
    name: string,
    container: string,
    signal?: AbortSignal,
  ): Promise<{ pod: V1Pod; state: V1ContainerState }> {
    const { scheduleTimeoutSeconds = KUBERNETES_DEFAULTS.scheduleTimeoutSeconds } = this.#options;
    const startedAt = Date.now();
    let pullFault = "";
    for (;;) {
      const waitedMs = Date.now() - startedAt;
      await sleep(Math.min(2000, 150 + waitedMs / 10), undefined, { signal });
      const pod = await this.read(name);
      const state = (pod && statusOf(pod, container)?.state) ?? {};
      const { running, waiting = {}, terminated } = state;
      if (pod && (running || terminated || HOPELESS.test(waiting.reason ?? ""))) return { pod, state };
      const fate = fateOf(pod);
      if (!pod || fate) throw startError(fate as Fate);
      const unplaced = pod.status?.conditions?.find(
        ({ type, status }) => type === "PodScheduled" && status === "False",
      );
      if (unplaced) this.#remark(`A pod waits for a node: ${unplaced.message}`);
      if (unplaced && waitedMs > scheduleTimeoutSeconds * 1000)
        throw new SandboxError(`No node took the pod within ${scheduleTimeoutSeconds} s: ${worded(unplaced)}`);

      const isPullFailing = /^(ErrImagePull|ImagePullBackOff)$/.test(waiting.reason ?? "");
      if (isPullFailing && !BARE_BACK_OFF.test(waiting.message ?? "")) pullFault = waiting.message ?? "";
      const isPullLost = pullFault ? !PASSING_PULL.test(pullFault) : waitedMs > UNEXPLAINED_PULL_MS;
      if ((waiting.reason === "ImagePullBackOff" && isPullLost) || waitedMs > START_TIMEOUT_MS)
        throw new SandboxError(
          `The pod cannot start: ${worded({ ...waiting, message: pullFault || waiting.message })}`,
        );
      if (isPullFailing && PASSING_PULL.test(pullFault)) this.#remark(`A pod waits for its image: ${pullFault}`);
    }
  }

  /** Why a pod's channel has closed. Its status may lag a little. */
  async explain(name: string): Promise<Fate | undefined> {
    for (let tries = 0; tries < 15; tries++, await sleep(200)) {
      const fate = fateOf(await this.read(name));
      if (fate) return fate;
    }
    return undefined;
  }

  read(name: string): Promise<V1Pod | undefined> {
    const { core, namespace } = this.#cluster;
    return askCluster(() => core.readNamespacedPod({ name, namespace }), 404);
  }

  async remove(name: string): Promise<void> {
    const { core, namespace } = this.#cluster;
    this.#holders.delete(name);
    await askCluster(() => core.deleteNamespacedPod({ name, namespace, gracePeriodSeconds: 0 }), 404);
  }

  async #admit(name: string, pod: V1Pod): Promise<void> {
    await this.#post(pod);
    await this.#post({ ...pod, metadata: { ...pod.metadata, name: `${name}-view` } }, "All").catch(
      async (error: unknown) => {
        const isTooSmall = isOverQuota(error) && !couldHold(error, 2);
        // With no other candidate, it is others who fill the quota.
        if (isOverQuota(error) && !isTooSmall && this.#holders.size === 0) return;
        await this.remove(name);
        throw isTooSmall
          ? new UserError(`an episode needs two pods. ${error.message}`, {
              fix: "Raise the quota, or lower --pod-request and --pod-limit.",
            })
          : error;
      },
    );
    this.#holders.add(name);
  }

  async #post(body: V1Pod, dryRun?: "All"): Promise<void> {
    const { core, namespace } = this.#cluster;
    // A pod of this name is the one that an earlier try made. Other conflicts are races for the quota.
    await askCluster(() =>
      core
        .createNamespacedPod({ namespace, body, dryRun })
        .catch((error) => (/AlreadyExists/.test(`${error.body}`) ? undefined : Promise.reject(error))),
    );
  }

  async #whileFull(
    attempt: () => Promise<void>,
    signal?: AbortSignal,
    maxMs = Number.POSITIVE_INFINITY,
  ): Promise<void> {
    for (const startedAt = Date.now(); ; ) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        const waitedMs = Date.now() - startedAt;
        if (!isOverQuota(error) || !couldHold(error, 1) || waitedMs > maxMs) throw error;
        this.#remark(`Work waits for the quota. ${error.message}`);
        await sleep(Math.min(5000, 500 + waitedMs / 10), undefined, { signal });
      }
    }
  }

  #remark(reason: string): void {
    if (!this.#hasWaited) this.#options.onWait?.(reason);
    this.#hasWaited = true;
  }
}
