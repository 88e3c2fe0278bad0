import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { MEMORY, SandboxError } from "../contract.ts";
import { ISOLATION, PATH, programMounts } from "./mounts.ts";

/**
 * The host's work on files that a sandbox controls. While one of its processes may live, that is done inside
 * bubblewrap, where a link swapped in meanwhile leads nowhere. So is what fails outside, as on unreadable files.
 */
export class Chores {
  readonly #env: { PATH: string };
  readonly #programs = programMounts();

  constructor(env: { PATH: string }) {
    this.#env = env;
  }

  async confined(mounts: readonly string[], ...command: string[]): Promise<void> {
    const settings = ["--unshare-net", "--setenv", "PATH", PATH];
    await promisify(execFile)("bwrap", [...ISOLATION, ...settings, ...this.#programs, ...mounts, ...command], {
      env: this.#env,
    });
  }

  /** Makes `into/root` a copy of `root`. */
  async copy(root: string, into: string, { isStill = false } = {}): Promise<void> {
    try {
      if (isStill)
        return void (await promisify(execFile)("cp", ["-aT", "--reflink=auto", root, join(into, "root")], {
          env: { PATH },
        }));
    } catch {
      // It is tried again below.
    }
    // A file that a background process deletes meanwhile fails the copy, so it gets a second try.
    const copy = "cp -a --reflink=auto /from /to/root";
    const script = `{ { [ ! -e /to/root ] && ${copy}; } || { rm -rf /to/root && ${copy}; }; } && chmod u+rwx /to/root && rm -rf /to/root${MEMORY}`;
    await this.confined(["--ro-bind", root, "/from", "--bind", into, "/to"], "sh", "-c", script).catch((cause) => {
      throw new SandboxError(`Could not copy the sandbox's files: ${cause.stderr?.slice(-500)}`, { cause });
    });
  }

  async remove(folder: string, { isStill = false } = {}): Promise<void> {
    try {
      if (isStill) return await rm(folder, { recursive: true });
    } catch {
      // It is tried again below.
    }
    // The kernel may still be ending the processes that write here.
    await this.confined(["--bind", folder, "/old"], "sh", "-c", "rm -rf /old/* || { sleep 1; rm -rf /old/*; }");
    await rmdir(folder);
  }
}

/** Waits a moment for a sandbox's first process to end, which it does only after all its others. */
export async function hasEnded(pid: number): Promise<boolean> {
  for (let tries = 0; tries < 20 && pid > 0; tries++, await sleep(5)) {
    try {
      if (/\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "utf8"))) return true;
    } catch (error) {
      return ["ENOENT", "ESRCH"].includes(`${(error as NodeJS.ErrnoException).code}`);
    }
  }
  return false;
}
