import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ApiException, CoreV1Api, KubeConfig, NetworkingV1Api } from "@kubernetes/client-node";
import pRetry from "p-retry";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import { SandboxError } from "../contract.ts";
import type { KubernetesOptions } from "./options.ts";

const TRIES = 4;

/** One namespace of one cluster. */
export interface Cluster {
  config: KubeConfig;
  namespace: string;
  core: CoreV1Api;
  networking: NetworkingV1Api;
}

/** Finds its credentials as kubectl does. Rejects with `UserError` if there are none. */
export function connectCluster(
  variables: Readonly<Record<string, string | undefined>>,
  options: KubernetesOptions,
): Cluster {
  const paths = (variables.KUBECONFIG || join(variables.HOME ?? "/", ".kube/config"))
    .split(delimiter)
    .filter((path) => existsSync(path));
  const config = new KubeConfig();
  if (paths.length === 0 && variables.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else {
    // Of several files, the first to name a thing wins.
    const files = paths.map(readKubeConfig);
    config.loadFromOptions({
      clusters: files.flatMap(({ clusters }) => clusters),
      users: files.flatMap(({ users }) => users),
      contexts: files.flatMap(({ contexts }) => contexts),
      currentContext: files.find(({ currentContext }) => currentContext)?.currentContext ?? "",
    });
  }
  if (options.context) config.setCurrentContext(options.context);
  if (!config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    throw new UserError(
      known.length > 0 ? `the kubeconfig has no context "${config.currentContext}".` : "there is no kubeconfig.",
      {
        fix:
          known.length > 0
            ? `Pass --kube-context with one of: ${known.join(", ")}.`
            : "Set KUBECONFIG, or make ~/.kube/config, so that kubectl works.",
      },
    );
  }
  return {
    config,
    namespace: options.namespace ?? config.getContextObject(config.currentContext)?.namespace?.trim() ?? "default",
    core: config.makeApiClient(CoreV1Api),
    networking: config.makeApiClient(NetworkingV1Api),
  };
}

function readKubeConfig(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(path);
    return config;
  } catch (cause) {
    // The parser goes on to quote the file, which holds credentials.
    throw new UserError(`${path} is not a kubeconfig: ${messageOf(cause).split("\n")[0]}`, {
      fix: "Mend it, until kubectl reads it.",
    });
  }
}

/** The cluster's own words for a refusal. Without a status, it did not answer. */
export class ClusterError extends SandboxError {
  readonly status?: number;

  constructor(cause: unknown) {
    const isAnswer = cause instanceof ApiException;
    super(
      isAnswer ? `The cluster refuses: ${reasonIn(cause.body)}` : `The cluster does not answer: ${messageOf(cause)}`,
    );
    this.status = isAnswer ? cause.code : undefined;
  }
}

function reasonIn(body: unknown): string {
  try {
    return (typeof body === "string" ? JSON.parse(body) : body).message;
  } catch {
    return oneLine(`${body}`, 300);
  }
}

/** Makes a request that is safe to repeat. `tolerated` is a status that means there was nothing to do. */
export async function askCluster<Result>(
  request: () => Promise<Result>,
  tolerated?: number,
): Promise<Result | undefined> {
  const ask = (): Promise<Result | undefined> =>
    request().catch((cause: unknown) => {
      const error = new ClusterError(cause);
      return tolerated && error.status === tolerated ? undefined : Promise.reject(error);
    });
  const isPassing = ({ status = 503 }: ClusterError): boolean => status === 429 || status === 409 || status >= 500;
  return pRetry(ask, {
    retries: TRIES - 1,
    minTimeout: 100,
    factor: 3,
    randomize: true,
    shouldRetry: ({ error }) => isPassing(error as ClusterError),
  });
}
