import { randomUUID } from "node:crypto";
import type { V1Container, V1EphemeralContainer, V1NetworkPolicy, V1Pod, V1VolumeMount } from "@kubernetes/client-node";
import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";
import { channelCommand } from "../channel.ts";
import { DEFAULT_MEMORY_MB, type Environment, type Launch, MEMORY, SCRATCH } from "../contract.ts";
import { KUBERNETES_DEFAULTS, type KubernetesOptions } from "./options.ts";

export const MAIN_CONTAINER = "sandbox";
export const OFFLINE = { "rsi.network": "none" };
/** Where the first container of a readonly view leaves the files. */
export const STAGE = "/.rsi-view";

const REQUESTS = { cpu: "100m", memory: "256Mi" };
/** What root needs to own files and install packages. The `baseline` standard allows each of them. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"];
/** It ends if no host comes for it. The outer shell stays, to reap what programs leave. */
const WRAPPER = `timeout 900 sh -c 'read -r _' && "$@"; exit`;

export interface PodPlan {
  launch: Launch;
  image: string;
  labels: Record<string, string>;
  /** The folders that the image's user could not make. */
  volumes: readonly string[];
  /** For a readonly view, the entries of `/` in which something has changed. */
  changed?: readonly string[];
}

/** Mounts the scratch and these folders from the set of volumes named `set`. */
function mountsOf(set: "own" | "spare", volumes: readonly string[]): V1VolumeMount[] {
  return [SCRATCH, ...volumes].map((mountPath, index) => ({ name: `${set}-${index}`, mountPath }));
}

function containerOf(
  name: string,
  { image, launch }: PodPlan,
  { runAsUser }: KubernetesOptions,
  volumeMounts: V1VolumeMount[],
): V1Container {
  const user = runAsUser ?? (launch.environment.user ? 0 : undefined);
  return {
    name,
    image,
    volumeMounts,
    command: ["/bin/sh", "-c", WRAPPER, "sh", ...channelCommand()],
    // The channel is the container's own standard input, so the container ends when the host does.
    stdin: true,
    stdinOnce: true,
    imagePullPolicy: "IfNotPresent",
    securityContext: {
      privileged: false,
      allowPrivilegeEscalation: false,
      seccompProfile: { type: "RuntimeDefault" },
      runAsUser: user,
      runAsNonRoot: user ? true : undefined,
      capabilities: { drop: ["ALL"], add: user ? [] : CAPABILITIES },
    },
  };
}

function resourcesOf({ memoryMb, cpus }: Environment, options: KubernetesOptions): V1Container["resources"] {
  const limits: Record<string, string> = {
    memory: `${DEFAULT_MEMORY_MB}Mi`,
    ...options.limits,
    ...(memoryMb && { memory: `${Math.round(memoryMb)}Mi` }),
    ...(cpus && { cpu: `${Math.ceil(cpus * 1000)}m` }),
  };
  const requests = Object.entries({ ...REQUESTS, ...options.requests }).map(([name, amount]) => {
    const limit = limits[name];
    return [name, limit && quantityToScalar(limit) < quantityToScalar(amount) ? limit : amount];
  });
  return { limits, requests: Object.fromEntries(requests) };
}

export function podOf(plan: PodPlan, options: KubernetesOptions): V1Pod {
  const { launch, labels, volumes, changed } = plan;
  const {
    deadlineMinutes = KUBERNETES_DEFAULTS.deadlineMinutes,
    nodeSelector,
    pullSecrets = [],
    runtimeClass,
  } = options;
  const resources = resourcesOf(launch.environment, options);
  const container = (name: string, mounts: V1VolumeMount[]): V1Container => ({
    ...containerOf(name, plan, options, mounts),
    resources,
  });
  const own = mountsOf("own", volumes);
  const staged = changed?.map((subPath) => ({ name: "stage", subPath, mountPath: `/${subPath}`, readOnly: true }));
  const main = container(
    MAIN_CONTAINER,
    staged
      ? [...mountsOf("spare", []), ...staged]
      : [...own, ...(launch.memory ? [{ name: "memory", mountPath: MEMORY }] : [])],
  );
  return {
    metadata: { name: `rsi-${randomUUID()}`, labels: { ...labels, ...(!launch.network && OFFLINE) } },
    spec: {
      nodeSelector,
      runtimeClassName: runtimeClass,
      imagePullSecrets: pullSecrets.map((name) => ({ name })),
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
      activeDeadlineSeconds: Math.ceil(deadlineMinutes * 60),
      initContainers: staged ? [container("stage", [...own, { name: "stage", mountPath: STAGE }])] : [],
      containers: [{ ...main, securityContext: { ...main.securityContext, readOnlyRootFilesystem: Boolean(staged) } }],
      volumes: ["memory", "stage", ...[...own, ...mountsOf("spare", volumes)].map(({ name }) => name)].map((name) => ({
        name,
        emptyDir: {},
      })),
    },
  };
}

/** An offline pod that runs the image's own entry point, if it has one, with one argument. */
export function probeOf(plan: PodPlan, options: KubernetesOptions, argument: string): V1Pod {
  const pod = podOf({ ...plan, launch: { ...plan.launch, network: false } }, options);
  const containers = pod.spec?.containers.map((one) => ({ ...one, command: undefined, args: [argument] })) ?? [];
  return { ...pod, spec: { ...pod.spec, containers } };
}

/** A container that joins a running pod, and so shares its network and nothing else. */
export function visitorOf(plan: PodPlan, options: KubernetesOptions): V1Container {
  return containerOf(`visitor-${randomUUID()}`, plan, options, mountsOf("spare", plan.volumes));
}

/**
 * A container that shares the processes of a running pod, and can work in its files. Those processes lack SYS_CHROOT, so
 * they cannot open this container's private folder.
 */
export function graderOf(plan: PodPlan, options: KubernetesOptions): V1EphemeralContainer {
  const container = containerOf(`grader-${randomUUID()}`, plan, options, []);
  const capabilities = { drop: ["ALL"], add: [...CAPABILITIES, "SYS_CHROOT"] };
  return {
    ...container,
    targetContainerName: MAIN_CONTAINER,
    securityContext: { ...container.securityContext, capabilities },
  };
}

/** It lets all traffic of the selected pods through, or none. */
export function policyOf(
  name: string,
  labels: Record<string, string>,
  selected: Record<string, string>,
  isOpen = false,
): V1NetworkPolicy {
  const rules = isOpen ? [{}] : [];
  return {
    metadata: { name, labels },
    spec: { podSelector: { matchLabels: selected }, policyTypes: ["Ingress", "Egress"], ingress: rules, egress: rules },
  };
}
