type Table = Readonly<Record<string, string>>;

export interface KubernetesOptions {
  /** Without them, the kubeconfig's own. */
  context?: string;
  namespace?: string;
  /** As in a pod's spec. A task's own memory and CPUs take the place of these limits. */
  requests?: Table;
  limits?: Table;
  nodeSelector?: Table;
  pullSecrets?: readonly string[];
  runtimeClass?: string;
  /** Runs every pod as this user, with no capability, as the `restricted` standard asks. */
  runAsUser?: number;
  /** Where the images that are built from Dockerfiles go. */
  registry?: string;
  /** A copy of the default image, for a cluster that cannot pull that. */
  defaultImage?: string;
  deadlineMinutes?: number;
  /** How long a pod may wait for a node. */
  scheduleTimeoutSeconds?: number;
}

export const KUBERNETES_DEFAULTS = { deadlineMinutes: 240, scheduleTimeoutSeconds: 300 } as const;
