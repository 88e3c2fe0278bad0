import { messageOf, UserError } from "../primitives/errors.ts";
import { cacheFolder, packagePath } from "../primitives/installation.ts";
import type { Backend, Environment, GuestProtocol } from "./contract.ts";
import type { KubernetesOptions } from "./kubernetes/options.ts";
import type { RemoteOptions } from "./remote/backend.ts";

export interface BackendOptions extends Omit<RemoteOptions, "variables"> {
  /** The engine's network for builds, and for sandboxes that may have one. */
  dockerNetwork?: string;
  /** Runs even on a cluster where a NetworkPolicy does nothing. */
  acceptOpenNetwork?: boolean;
  /** Hears why a pod has to wait. */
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
  /** Where `PATH`, and `DOCKER_HOST` and its kin, are read. */
  variables: Readonly<Record<string, string | undefined>>;
}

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
      for (const environment of options.environments) await backend.prepare(environment);
      const { interruptible = (work) => work() } = options;
      await interruptible((signal) => tryOut(backend, options, signal));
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
