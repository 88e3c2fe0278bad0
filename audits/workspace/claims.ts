import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import { isLocked, tryLockFile } from "../../primitives/locks.ts";
import type { Workspace } from "./workspace.ts";

export interface Claim {
  /** In words, such as `an import`. */
  activity: string;
  /** No two processes work on one run. */
  run?: string;
  /** `notes` excludes the other writers of the workspace's branch, and `everything` all others. Readers claim nothing. */
  owns?: "notes" | "everything";
}

function lockFile({ stateFolder }: Workspace, name: string): string {
  return join(stateFolder, "locks", name);
}

export function isRunning(workspace: Workspace, run: string): boolean {
  const path = lockFile(workspace, `run-${run}`);
  return existsSync(path) && isLocked(path);
}

/** A run whose journal has no end, and that no process holds, was killed. */
export function statusOf(workspace: Workspace, run: string, end: { status: string } | undefined): string {
  return isRunning(workspace, run) ? "running" : (end?.status ?? "killed");
}

/** Every claim shares the workspace's lock, and holds that of its run and of its notes alone. Those files name their holder. */
export function claim(workspace: Workspace, { activity, run, owns }: Claim): Disposable {
  const folder = lockFile(workspace, "");
  mkdirSync(folder, { recursive: true });
  const held: Disposable[] = [];
  function release(): void {
    for (const lock of held.splice(0)) lock[Symbol.dispose]();
  }
  for (const name of ["workspace", run && `run-${run}`, owns === "notes" && `notes-${workspace.branch}`]) {
    if (!name) continue;
    const [path, shared] = [join(folder, name), name === "workspace" && owns !== "everything"];
    const lock = tryLockFile(path, { shared });
    if (!lock) {
      release();
      const holder = [path, ...readdirSync(folder).map((other) => join(folder, other))].find(isLocked);
      throw new UserError(
        `This workspace is in use by ${(holder && readFileSync(holder, "utf8")) || "another process"}.`,
        {
          fix: "Wait for it to end, or stop it with Ctrl-C.",
        },
      );
    }
    held.push(lock);
    if (!shared) writeFileSync(path, `${activity} (process ${process.pid})`);
  }
  return { [Symbol.dispose]: release };
}
