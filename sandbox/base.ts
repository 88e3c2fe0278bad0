import { relative } from "node:path";
import { UserError } from "../primitives/errors.ts";
import { sha256 } from "../primitives/files.ts";
import { preparing } from "./channel.ts";
import type { Backend, BaseStore, Checkpoint, Environment, Folder, Sandbox } from "./contract.ts";
import { hashFolder, streamArchive } from "./files/folder.ts";
import { openForSandbox } from "./files/fresh-git.ts";
import { isSmall, requireWithinLimit } from "./files/listing.ts";
import { describeFailure, upload } from "./transfer.ts";

const INSTALL_TIMEOUT_MS = 3_600_000;

/** The bases that are being made, so that attempts which start together wait for one. */
const making = new WeakMap<BaseStore, Map<string, Promise<Checkpoint>>>();

/** The files are the user's own, unless only root may write in the working directory. */
export async function addFiles(sandbox: Sandbox, folder: Folder): Promise<void> {
  requireWithinLimit(folder);
  const send = (to: Sandbox): Promise<void> => upload(to, sandbox.workdir, streamArchive(openForSandbox(folder)));
  await send(sandbox).catch(async (error: unknown) => {
    await using root = await sandbox.as("root").catch(() => Promise.reject(error));
    await send(root);
  });
}

/**
 * The base of an environment, which holds its first folder, and is made if it is not there. Undefined for a few plain
 * files, which are quicker to send each time. Rejects with `UserError` if the set-up command fails.
 */
export async function baseOf(
  backend: Backend,
  environment: Environment,
  signal?: AbortSignal,
): Promise<Checkpoint | undefined> {
  const {
    files: [folder],
    install,
    workdir,
    user,
  } = environment;
  const { bases } = backend;
  if (install && !bases)
    throw new UserError(`${backend.name} cannot keep the result of a set-up command.`, {
      fix: "Use Docker, bubblewrap or Kubernetes.",
    });
  if (!folder || !bases || (!install && !folder.hasFreshGit && isSmall(folder))) return undefined;
  const leftOut = folder.commit && folder.without?.map((path) => relative(folder.path, path)).sort();
  const key = sha256(
    JSON.stringify([await hashFolder(folder), leftOut, folder.hasFreshGit, install, workdir, user]),
  ).slice(0, 32);

  const underWay = making.get(bases) ?? new Map<string, Promise<Checkpoint>>();
  making.set(bases, underWay);
  const id = JSON.stringify([key, environment.image, environment.build, environment.dockerfile]);
  const findOrMake = async (): Promise<Checkpoint> => {
    const found = await bases.find(environment, key);
    if (found) return found;
    await using sandbox = await startInstalled(backend, environment, signal);
    return await bases.save(environment, key, sandbox);
  };
  if (!underWay.has(id))
    underWay.set(
      id,
      findOrMake().finally(() => underWay.delete(id)),
    );
  return underWay.get(id);
}

/** It gets no variables, since they may hold secrets, and what it writes is kept. */
async function startInstalled(backend: Backend, environment: Environment, signal?: AbortSignal): Promise<Sandbox> {
  const {
    files: [folder],
    install,
  } = environment;
  const { lacksNetwork } = backend.capabilities;
  const network = Boolean(install) && !lacksNetwork;
  const sandbox = await backend.start({
    environment: { ...environment, variables: {} },
    memory: true,
    network,
    isBrief: true,
    isLarge: true,
    signal,
  });
  return preparing(sandbox, async () => {
    await addFiles(sandbox, folder as Folder);
    if (!install) return;
    const result = await sandbox.run({
      language: "bash",
      code: `set -e\n${install}`,
      timeoutMs: INSTALL_TIMEOUT_MS,
      maxOutputBytes: 3000,
      signal,
    });
    if (result.exitCode !== 0)
      throw new UserError(`The set-up command ${describeFailure(result)}`, {
        fix: lacksNetwork
          ? `It had no network, since ${lacksNetwork}.`
          : "Mend --setup, or choose an --image that has what it needs.",
      });
  });
}
