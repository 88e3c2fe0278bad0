import { readFileSync } from "node:fs";
import { listFolder } from "../sandbox/files/listing.ts";

const POLL_MS = 50;

/** Follows the kernel's high-water mark of one process's resident memory. */
export class PeakMemory implements Disposable {
  /** Zero where there is no `/proc`. */
  bytes = 0;
  #timer?: NodeJS.Timeout;

  watch(pid: number): void {
    this.#timer = setInterval(() => this.#read(pid), POLL_MS);
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
  }

  #read(pid: number): void {
    try {
      const kb = /^VmHWM:\s*(\d+) kB$/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
      if (kb) this.bytes = Number(kb) * 1024;
    } catch {
      // The process has ended, so the last reading stands.
    }
  }
}

/** The sum of the lengths of the files below a folder. Links are not followed. */
export function folderBytes(path: string): number {
  return listFolder({ path }).reduce((sum, { size }) => sum + size, 0);
}
