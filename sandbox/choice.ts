import { sortBy } from "es-toolkit/array";
import pLimit from "p-limit";
import { messageOf, UserError } from "../primitives/errors.ts";
import { cacheFolder, packagePath } from "../primitives/installation.ts";
import { type Backend, type Environment, type GuestProtocol, ImageError } from "./contract.ts";
import type { KubernetesOptions } from "./kubernetes/options.ts";
import type { RemoteOptions } from "./remote/backend.ts";

export interface BackendOptions extends Omit<RemoteOptions, "variables"> {
  /** The engine's network for builds, and for sandboxes that may have one. */
  dockerNetwork?: string;
  /** Runs even on a cluster where a NetworkPolicy does nothing. */
  acceptOpenNetwork?: boolean;
  /** A task whose image cannot be had is left to fail by itself, as long as some other can run. */
  toleratesBadImages?: boolean;
  /** Hears what is being waited for, such as a build or a node. */
  onWait?(reason: string): void;
  kubernetes?: KubernetesOptions;
  /** Runs the trial of a back end, which ends in good order on the signal that this gives it. */
  interruptible?(work: (signal?: AbortSignal) => Promise<void>): Promise<void>;
  /** Without it, the one that a benchmark's machines need, or else Docker and then bubblewrap. */
  name?: keyof typeof OPENERS;
  /** All that the back end will have to serve. */
  environments: readonly Environment[];
  /** The workspace's folder. It labels containers, and is hidden from sandboxes. */
  workspace: string;
  /** More host paths to hide, such as the folders of tasks. */
  masked?: readonly string[];
  /** Where `PATH`, `DOCKER_HOST` and Docker's other variables are read. */
  variables: Readonly<Record<string, string | undefined>>;
}

const PARALLEL_BUILDS = 4;

type Opener = (options: BackendOptions) => Promise<Backend>;

export const OPENERS: Record<"docker" | "bubblewrap" | "kubernetes" | GuestProtocol, Opener> = {
  kubernetes: async (options) =>
    (await import("./kubernetes/backend.ts")).openKubernetes({ ...options, ...options.kubernetes }),
  osworld: async (options) => (await import("./remote/backend.ts")).openRemote("osworld", options),
  ale: async (options) => (await import("./remote/backend.ts")).openRemote("ale", options),
  docker: async (options) => (await import("./docker/backend.ts")).openDocker(options),
  bubblewrap: async ({ workspace, masked = [], variables }) =>
    (await import("./bubblewrap/backend.ts")).openBubblewrap({
      workspace,
      masked: [packagePath(), workspace, ...masked],
      searchPath: variables.PATH,
      cache: cacheFolder(variables),
    }),
};

/** The first back end that serves every environment and really starts a sandbox. */
export async function findBackend(options: BackendOptions): Promise<Backend> {
  const causes: string[] = [];
  const fixes: string[] = [];
  const chosen = options.name ?? options.environments.find(({ guest }) => guest)?.guest?.protocol;
  for (const name of chosen ? [chosen] : (["docker", "bubblewrap"] as const)) {
    try {
      const backend = await OPENERS[name](options);
      const environments = await prepareAll(backend, options);
      const { interruptible = (work) => work() } = options;
      await interruptible((signal) => tryOut(backend, { ...options, environments }, signal));
      return backend;
    } catch (error) {
      causes.push(`${name}: ${messageOf(error)}`);
      if (error instanceof UserError) fixes.push(error.fix);
    }
  }
  throw new UserError(`No sandbox can start.\n${causes.map((cause) => `  ${cause}`).join("\n")}`, {
    fix: fixes.join("\n   or: ") || "Mend the cause above, or choose another back end with --sandbox.",
  });
}

/** Resolves to the environments that are ready. */
async function prepareAll(backend: Backend, options: BackendOptions): Promise<Environment[]> {
  const { environments, toleratesBadImages, onWait } = options;
  const faults = new Map<Environment, UserError>();
  let isRefused = false;
  await pLimit(PARALLEL_BUILDS).map(environments, async (environment) => {
    if (isRefused) return;
    await backend.prepare(environment).catch((error: unknown) => {
      isRefused ||= !(toleratesBadImages && error instanceof ImageError);
      if (!(error instanceof UserError)) throw error;
      const owner = environment.task ? `for the task ${environment.task}, ` : "";
      faults.set(environment, new UserError(owner + error.message, { fix: error.fix, cause: error }));
    });
  });
  const ready = environments.filter((environment) => !faults.has(environment));
  const [first] = sortBy([...faults.values()], [({ cause }) => Number(cause instanceof ImageError)]);
  if (first && (isRefused || ready.length === 0)) throw first;
  for (const message of new Set([...faults.values()].map((fault) => fault.message)))
    onWait?.(`Going on, though ${message}`);
  return ready;
}

async function tryOut(
  backend: Backend,
  { environments: [environment], acceptOpenNetwork }: BackendOptions,
  signal?: AbortSignal,
): Promise<void> {
  if (environment) await (await backend.start({ environment, network: false, signal }))[Symbol.asyncDispose]();
  if (!acceptOpenNetwork && (await backend.isolatesNetwork?.(signal)) === false) throw openNetworkError();
}

export function openNetworkError(): UserError {
  return new UserError("the cluster does not enforce a NetworkPolicy, so no sandbox can be kept off the network.", {
    fix: "Use a cluster whose network plugin does, or accept that with --accept-open-network.",
  });
}
