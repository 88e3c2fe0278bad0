import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { attempt } from "es-toolkit/util";
import { joining } from "./child.ts";
import { PATH } from "./mounts.ts";

const INTERVAL_MS = 500;

/**
 * Kills each process of a sandbox that holds more memory than its limit, until `ended`. There is no control group to do that, and
 * the kernel's limits for a process count what it has reserved and not what it uses. `pid` is the sandbox's first process.
 */
export function watchMemory(pid: number, limitMb: number, ended: Promise<unknown>): void {
  const proc = `/proc/${pid}/root/proc`;
  function isOverLimit(process: string): boolean {
    const [, status] = attempt(() => readFileSync(`${proc}/${process}/status`, "utf8"));
    return Number(/^RssAnon:\s*(\d+)/m.exec(status ?? "")?.[1]) > limitMb * 1024;
  }
  const timer = setInterval(() => {
    const over = attempt(() => readdirSync(proc))[1]?.filter((name) => /^\d+$/.test(name) && isOverLimit(name));
    if (!over?.length) return;
    // These numbers are the sandbox's own, so the signal is sent from among its processes.
    const [program = "", ...args] = [...joining(pid, "pid"), "sh", "-c", `kill -9 ${over.join(" ")}`];
    execFile(program, args, { env: { PATH } }, () => {});
  }, INTERVAL_MS).unref();
  void ended.then(() => clearInterval(timer));
}
