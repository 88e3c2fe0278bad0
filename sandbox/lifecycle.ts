import { messageOf } from "../primitives/errors.ts";
import { packFiles, packFolder } from "./archive.ts";
import type { Capabilities, Launch } from "./contract.ts";
import { type Backend, type Checkpoint, type Environment, type Sandbox, SandboxError, type View } from "./contract.ts";
import { gitFilesOf } from "./fresh-git.ts";
import { awaitHealth } from "./health-check.ts";
import { describeFailure, upload } from "./transfer.ts";

const SETUP_TIMEOUT_MS = 600_000;

/** Resolves to the sandbox once `work` is done. If that fails, the sandbox is disposed. */
export async function preparing(sandbox: Sandbox, work: () => Promise<void>): Promise<Sandbox> {
  try {
    await work();
    return sandbox;
  } catch (error) {
    await sandbox[Symbol.asyncDispose]();
    throw error;
  }
}

/** Starts a sandbox that holds the environment's files and an empty `/memory`, with its services running. */
export async function startFresh(
  backend: Backend,
  environment: Environment,
  launch: Partial<Launch> = {},
): Promise<Sandbox> {
  const { files, setup, healthCheck } = environment;
  const sandbox = await backend.start({
    environment,
    memory: true,
    boot: true,
    network: environment.network,
    ...launch,
  });
  return preparing(sandbox, async () => {
    for (const folder of files) {
      await addFiles(sandbox, await packFolder(folder));
      if (folder.hasFreshGit) await addFiles(sandbox, await packFiles(await gitFilesOf(folder)));
    }
    const result =
      setup &&
      (await sandbox.run({ language: "bash", code: setup, timeoutMs: SETUP_TIMEOUT_MS, maxOutputBytes: 1200 }));
    if (result && result.exitCode !== 0) throw new SandboxError(`The environment's set-up ${describeFailure(result)}`);
    if (healthCheck) await awaitHealth(sandbox, healthCheck);
  });
}

/** The files are the user's own, unless only root may write in the working directory. */
async function addFiles(sandbox: Sandbox, archive: Buffer): Promise<void> {
  await upload(sandbox, sandbox.workdir, archive).catch(async (error: unknown) => {
    await using root = await sandbox.as("root").catch(() => Promise.reject(error));
    await upload(root, sandbox.workdir, archive);
  });
}

export interface ViewSource {
  environment: Environment;
  /** Absent once its processes are gone. */
  sandbox?: Sandbox;
  checkpoint: Checkpoint;
}

/** The view that was asked for, or else the best that the back end has. Undefined if it has no such view. */
export function viewOn({ views }: Capabilities, asked: View | undefined, wantsLive = false): View | undefined {
  const choices: View[] = asked ? [asked] : [...(wantsLive ? ["live" as const] : []), "rollback", "readonly"];
  return choices.find((view) => views.includes(view));
}

/** Opens a view. Unless it is `unprotected`, nothing done in it changes the candidate's files. */
export async function openView(backend: Backend, candidate: ViewSource, view: View): Promise<Sandbox> {
  try {
    if (!backend.capabilities.views.includes(view)) throw new Error(`${backend.name} has no such view`);
    return await backend.start({
      environment: candidate.environment,
      from: candidate.checkpoint,
      view,
      network: view === "live" && (candidate.sandbox ?? candidate.environment.network),
    });
  } catch (cause) {
    throw new SandboxError(`Could not open a ${view} view of the candidate: ${messageOf(cause)}`, { cause });
  }
}
