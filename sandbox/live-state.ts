import { quote } from "./channel.ts";
import { MEMORY, type Sandbox, SCRATCH, SHARED_FOLDERS } from "./contract.ts";
import { ENTRYPOINT_LOG } from "./health-check.ts";
import { shell } from "./transfer.ts";

/** What a running sandbox has, and no checkpoint of it holds. */
export interface LiveState {
  hasProcesses: boolean;
  /** A process listens on a TCP port or a Unix socket. Others on a shared network do not count. */
  isListening: boolean;
  ports: number[];
  /** Something was written to the scratch, a volume, `/dev/shm` or a file that the back end mounts, such as `/etc/hosts`. */
  hasUnsavedFiles: boolean;
}

/**
 * Every program gets a session of its own, so a process outside this program's and the channel's was left by an earlier
 * one. One that ends during the search may have left a child, and so counts too.
 */
const FIND_PROCESSES = `session() { read -r stat <$1/stat && set -- \${stat##*) } && state=$1 session=$4 threads=\${18}; }
session /proc/$$; own=$session
session /proc/$PPID; channel=$session
for process in /proc/[0-9]*; do
  [ $process != /proc/1 ] || continue
  session $process && { [ "$session" = $own ] || [ "$session" = $channel ] || [ "$state $threads" = "Z 1" ]; } && continue
  left=1
  [ -O $process ] || echo stranger
done
[ -z "$left" ] || { echo process; cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix; ls -l /proc/[0-9]*/fd; }`;

/** The channel's first program marks the sandbox's start. Where `saved` folders are mounts, a checkpoint holds them. */
function findUnsavedFiles(saved: readonly string[]): string {
  return `set -- /dev/shm /etc/hosts /etc/resolv.conf
while read -r _ _ _ _ point options _; do
  case $point in / | /proc | /proc/* | /sys | /sys/* | /dev | /dev/* | ${saved.map(quote).join(" | ")}) continue ;; esac
  case $options in rw*) set -- "$@" "$(printf %b "$point")" ;; esac
done </proc/self/mountinfo
start=\${0%/*}/1.code
[ -e $start ] && [ -z "$(find "$@" -xdev -path '${SCRATCH}/.rsi*' -prune -o -newer $start ! -path ${SCRATCH} ! -path ${ENTRYPOINT_LOG} -print)" ] || echo unsaved`;
}

const LISTENER = /^ *\w+: (?:\w+:(?<port>\w+) \S+ 0A (?:\S+ +){5}|\S+ \S+ 00010000 \S+ \S+ +)(?<inode>\d+)/gm;

export async function observeLiveState(sandbox: Sandbox): Promise<LiveState> {
  const saved = [MEMORY, sandbox.workdir, ...SHARED_FOLDERS.filter((folder) => folder !== SCRATCH)];
  const code = `{ ${FIND_PROCESSES}\n${findUnsavedFiles(saved)}\n} 2>/dev/null`;
  const text = (await shell(sandbox, code, 1 << 24)).output.toString();
  const lines = new Set(text.split("\n"));
  // The sockets of another user's process cannot be seen, so then any listener is taken to be its.
  const listeners = [...text.matchAll(LISTENER)]
    .map(({ groups = {} }) => groups)
    .filter(({ inode }) => lines.has("stranger") || text.includes(`socket:[${inode}]`));
  return {
    hasProcesses: lines.has("process"),
    isListening: listeners.length > 0,
    ports: [...new Set(listeners.flatMap(({ port }) => (port ? Number.parseInt(port, 16) : [])))],
    hasUnsavedFiles: lines.has("unsaved"),
  };
}
