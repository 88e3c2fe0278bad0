import { messageOf, UserError } from "../errors.ts";
import { packagePath } from "../installation.ts";
import type { Backend, Environment } from "./contract.ts";

export interface BackendOptions {
  /** Without it, each back end is tried in turn. */
  name?: "docker" | "bubblewrap";
  /** All that the back end will have to serve. */
  environments: readonly Environment[];
  /** The workspace's folder. It labels containers, and is hidden from sandboxes. */
  workspace: string;
  /** More host paths to hide, such as the folders of tasks. */
  masked?: readonly string[];
  /** Where `PATH`, and `DOCKER_HOST` and its kin, are read. */
  variables: Readonly<Record<string, string | undefined>>;
}

export const OPENERS = {
  docker: async (options: BackendOptions) => (await import("./docker/backend.ts")).openDocker(options),
  bubblewrap: async ({ workspace, masked = [], variables }: BackendOptions) =>
    (await import("./bubblewrap/backend.ts")).openBubblewrap({
      workspace,
      masked: [packagePath(), workspace, ...masked],
      searchPath: variables.PATH,
    }),
};

/** The first back end that serves every environment and really starts a sandbox. */
export async function findBackend(options: BackendOptions): Promise<Backend> {
  const causes: string[] = [];
  const fixes: string[] = [];
  for (const name of options.name ? [options.name] : (["docker", "bubblewrap"] as const)) {
    try {
      const backend = await OPENERS[name](options);
      for (const environment of options.environments) await backend.prepare(environment);
      const [environment] = options.environments;
      if (environment) await (await backend.start({ environment, network: false }))[Symbol.asyncDispose]();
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
