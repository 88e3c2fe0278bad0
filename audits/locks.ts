import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { UserError } from "../errors.ts";
import { isRunning } from "../processes.ts";
import type { Workspace } from "./workspace.ts";

export interface Claim {
  /** In words, such as `an import`. */
  activity: string;
  /** No two processes work on one run. */
  run?: string;
  /** `notes` excludes the other writers of the workspace's branch, and `everything` all others. Readers claim nothing. */
  owns?: "notes" | "everything";
}

interface Holder extends Claim {
  path: string;
  branch: string;
  pid: number;
  host: string;
  /** Tells this process from a later one with the same id. */
  birth?: string;
}

/** Undefined where the system does not say, and for a process that has ended. */
function birthOf(pid: number): string | undefined {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return fields[0] === "Z"
      ? undefined
      : `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${fields[19]}`;
  } catch {
    return undefined;
  }
}

function isAlive({ pid, host, birth }: Holder): boolean {
  // A process on another machine cannot be asked.
  if (host !== hostname()) return true;
  return birth ? birthOf(pid) === birth : isRunning(pid);
}

function holders({ stateFolder }: Workspace): Holder[] {
  const folder = join(stateFolder, "locks");
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  return names.flatMap((name) => {
    try {
      return { ...JSON.parse(readFileSync(join(folder, name), "utf8")), path: join(folder, name) };
    } catch {
      // It was released meanwhile.
      return [];
    }
  });
}

export function runningRuns(workspace: Workspace): string[] {
  return holders(workspace).flatMap((holder) => (holder.run && isAlive(holder) ? holder.run : []));
}

/** A run whose journal has no end, and that no process holds, was killed. */
export function statusOf(workspace: Workspace, run: string, end: { status: string } | undefined): string {
  return runningRuns(workspace).includes(run) ? "running" : (end?.status ?? "killed");
}

function conflicts(one: Claim & { branch: string }, other: Holder): boolean {
  if (one.owns === "everything" || other.owns === "everything") return true;
  const isSameNotes = one.owns === "notes" && other.owns === "notes" && one.branch === other.branch;
  return isSameNotes || (one.run !== undefined && one.run === other.run);
}

/** Each claimant writes a file of its own and then looks at the others', so two can both lose but never both win. */
export function claim(workspace: Workspace, asked: Claim): Disposable {
  const wanted = { ...asked, branch: workspace.branch };
  const folder = join(workspace.stateFolder, "locks");
  const path = join(folder, `${process.pid}-${randomBytes(4).toString("hex")}.json`);
  const release = (): void => rmSync(path, { force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    `${path}.new`,
    JSON.stringify({ ...wanted, pid: process.pid, host: hostname(), birth: birthOf(process.pid) }),
  );
  renameSync(`${path}.new`, path);

  for (const other of holders(workspace).filter((holder) => holder.path !== path)) {
    if (!isAlive(other)) rmSync(other.path, { force: true });
    else if (conflicts(wanted, other)) {
      release();
      const isHere = other.host === hostname();
      throw new UserError(
        `This workspace is in use by ${other.activity} (process ${other.pid}${isHere ? "" : ` on ${other.host}`}).`,
        {
          fix: isHere
            ? "Wait for it to end, or stop it with Ctrl-C."
            : `Wait for it to end or, if it is gone, delete ${other.path}.`,
        },
      );
    }
  }
  return { [Symbol.dispose]: release };
}
