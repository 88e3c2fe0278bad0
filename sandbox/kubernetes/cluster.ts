import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  ApiException,
  CoreV1Api,
  createConfiguration,
  KubeConfig,
  NetworkingV1Api,
  type RequestContext,
  ServerConfiguration,
} from "@kubernetes/client-node";
import pRetry, { type RetryContext } from "p-retry";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { oneLine } from "../../primitives/text.ts";
import { SandboxError } from "../contract.ts";
import type { KubernetesOptions } from "./options.ts";

export const REQUEST_TIMEOUT_MS = 15_000;
/** How long a passing fault is waited out, such as a change of leader or a throttled client. */
const PATIENCE_MS = 60_000;
const MAX_RETRY_AFTER_MS = 60_000;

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
  const client = createConfiguration({
    baseServer: new ServerConfiguration(`${config.getCurrentCluster()?.server}`, {}),
    authMethods: { default: { getName: () => "kubeconfig", applySecurityAuthentication: prepare } },
  });
  /** It is the one hook that every request passes, whatever options of its own that has. */
  async function prepare(request: RequestContext): Promise<void> {
    await config.applySecurityAuthentication(request);
    request.setSignal(AbortSignal.timeout(REQUEST_TIMEOUT_MS));
  }
  return {
    config,
    namespace: options.namespace ?? config.getContextObject(config.currentContext)?.namespace?.trim() ?? "default",
    core: new CoreV1Api(client),
    networking: new NetworkingV1Api(client),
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
  readonly retryAfterMs: number;

  constructor(cause: unknown) {
    const isAnswer = cause instanceof ApiException;
    super(
      isAnswer ? `The cluster refuses: ${reasonIn(cause.body)}` : `The cluster does not answer: ${messageOf(cause)}`,
      { origin: "outside" },
    );
    this.status = isAnswer ? cause.code : undefined;
    this.retryAfterMs = Math.min((isAnswer && Number(cause.headers?.["retry-after"]) * 1000) || 0, MAX_RETRY_AFTER_MS);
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
  patienceMs = PATIENCE_MS,
): Promise<Result | undefined> {
  const ask = (): Promise<Result | undefined> =>
    request().catch((cause: unknown) => {
      const error = new ClusterError(cause);
      return tolerated && error.status === tolerated ? undefined : Promise.reject(error);
    });
  const isPassing = ({ status = 503 }: ClusterError): boolean => status === 429 || status === 409 || status >= 500;
  return pRetry(ask, {
    retries: Number.POSITIVE_INFINITY,
    maxRetryTime: patienceMs,
    minTimeout: 100,
    maxTimeout: 5000,
    randomize: true,
    async shouldRetry({ error }: RetryContext) {
      await sleep((error as ClusterError).retryAfterMs);
      return isPassing(error as ClusterError);
    },
  });
}
