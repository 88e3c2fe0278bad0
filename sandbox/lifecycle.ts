import { messageOf } from "../primitives/errors.ts";
import { addFiles, baseOf } from "./base.ts";
import { preparing, quote } from "./channel.ts";
import type { Capabilities, Launch } from "./contract.ts";
import { type Backend, type Checkpoint, type Environment, type Sandbox, SandboxError, type View } from "./contract.ts";
import { awaitHealth } from "./health-check.ts";
import { describeFailure, shell } from "./transfer.ts";

const SETUP_TIMEOUT_MS = 600_000;

/** Starts a sandbox that holds the environment's files and an empty `/memory`, with its services running. */
export async function startFresh(
  backend: Backend,
  environment: Environment,
  launch: Partial<Launch> = {},
): Promise<Sandbox> {
  const { files, folders, setup, healthCheck } = environment;
  const base = await baseOf(backend, environment, launch.signal);
  const sandbox = await backend.start({
    environment,
    from: base,
    memory: true,
    boot: true,
    network: environment.network,
    ...launch,
  });
  return preparing(sandbox, async () => {
    for (const folder of files.slice(base ? 1 : 0)) await addFiles(sandbox, folder);
    if (folders) await shell(sandbox, `mkdir -p -m 777 ${folders.map(quote).join(" ")}`);
    const result =
      setup &&
      (await sandbox.run({ language: "bash", code: setup, timeoutMs: SETUP_TIMEOUT_MS, maxOutputBytes: 1200 }));
    if (result && result.exitCode !== 0) throw new SandboxError(`The environment's set-up ${describeFailure(result)}`);
    if (healthCheck) await awaitHealth(sandbox, healthCheck);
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
