import { setTimeout as sleep } from "node:timers/promises";
import { type Connection, channelCommand, holding, openSandbox } from "../channel.ts";
import type { GraderAccess, Launch, Sandbox } from "../contract.ts";
import { borrowHostNetwork } from "../host-network.ts";
import { joining, spawnChannel } from "./child.ts";
import { PATH, VARIABLES } from "./mounts.ts";

const CLOSING_MS = 2000;

/**
 * Runs the channel with a private folder, which is a file system that is open and mounted nowhere. The grader has one
 * more capability than the sandbox, a harmless one, since Linux shows a process's open files only to those that have all of its capabilities.
 * When the channel ends, so does every process that the grader started.
 */
const ENTRY = `mount -t tmpfs private /dev/shm && exec 6</dev/shm && umount -l /dev/shm || exit
setsid -w setpriv --no-new-privs --inh-caps=-all --bounding-set=-all,+dac_override,+wake_alarm "$@"
for process in /proc/[0-9]*; do
  [ $process = /proc/$$ ] || [ ! $process/ns/mnt -ef /proc/$$/ns/mnt ] || kill -9 \${process#/proc/}
done 2>/dev/null`;

/** A second way into the sandbox whose first process is `pid`. To have a network, the grader stays in the host's. */
export async function admitGrader(
  {
    pid,
    launch,
    own,
  }: { pid: number; launch: Launch; own: Pick<Connection, "id" | "workdir" | "preamble" | "checkpoint"> },
  { opensNetwork, wantsPrivateFolder, ports }: GraderAccess,
): Promise<Sandbox> {
  function enter(): Promise<Sandbox> {
    const network = opensNetwork || launch.network ? [] : ["net"];
    const nsenter = joining(pid, "mount", "pid", "ipc", "uts", "root", "wd", ...network);
    const command = [...nsenter, "unshare", "--mount", "sh", "-c", ENTRY, "sh", ...channelCommand()];
    const { child, closed, streams } = spawnChannel(command, { env: VARIABLES });
    async function close(): Promise<void> {
      child.stdin.destroy();
      child.stdout.destroy();
      await Promise.race([closed, sleep(CLOSING_MS, undefined, { ref: false })]);
      child.kill("SIGKILL");
    }
    return openSandbox({ ...own, ...streams, isShared: true, hasPrivateFolder: wantsPrivateFolder, close }, launch);
  }

  if (!opensNetwork) return enter();
  const release = await borrowHostNetwork(ports, async (command) => {
    const { child } = spawnChannel([...joining(pid, "net"), ...command], { env: { PATH } });
    return { input: child.stdin, output: child.stdout };
  });
  return holding(release, enter);
}
