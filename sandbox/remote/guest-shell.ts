import { quote } from "../channel.ts";
import { MEMORY, SCRATCH } from "../contract.ts";

// The shell that rsi runs in a guest, which has GNU coreutils and util-linux.

/** What rsi keeps in a guest: the channels, and the state of its lease. */
export const STATE = "/var/tmp/.rsi";
/** In the variables of every process that rsi has started there, and of their children. */
export const MARK = "RSI_IN_GUEST=1";
/** The keeper waits this many times 5 s for a sign of the host. */
const KEEPER_ROUNDS = 24;

/** A command that runs `script` as root, or as the guest's own user if that cannot become root. */
export function asRoot(script: string, password = ""): string {
  const run = `env PATH="$PATH" HOME="$HOME" sh -c ${quote(script)} sh "$(id -u)" "$(id -g)"`;
  const sudo = `printf '%s\\n' ${quote(password)} | sudo -S -p ''`;
  return `if [ "$(id -u)" != 0 ] && ${sudo} true 2>/dev/null; then ${sudo} -E ${run}; else ${run}; fi`;
}

/** Makes the folders that are missing for the guest's user, and notes those that had to be made. For `asRoot`. */
export function makeFolders(folders: readonly string[]): string {
  return `for folder in ${folders.map(quote).join(" ")}; do
    [ -d "$folder" ] || { mkdir -p "$folder" && chown "$1:$2" "$folder" && printf '%s\\0' "$folder" >>${STATE}/made; } || exit
  done`;
}

function contentsOf(folder: string): string {
  return `find ${folder}/ -mindepth 1 -maxdepth 1`;
}

/** For `asRoot`, as are the next three. */
export const EMPTY_PRIVATE = [MEMORY, SCRATCH]
  .map((folder) => `chmod -R u+rwX ${folder}; ${contentsOf(folder)} -exec rm -rf {} +`)
  .join(" && ");

/** A move keeps the access times, by which reads of memory are observed. */
export const HIDE_PRIVATE = [MEMORY, SCRATCH]
  .map(
    (folder) => `mkdir -p ${STATE}/hidden${folder} && ${contentsOf(folder)} -exec mv -t ${STATE}/hidden${folder} {} +`,
  )
  .join(" && ");

export const UNHIDE_PRIVATE = [
  EMPTY_PRIVATE,
  ...[MEMORY, SCRATCH].map((folder) => `${contentsOf(`${STATE}/hidden${folder}`)} -exec mv -t ${folder} {} +`),
].join(" && ");

const REMOVE_FILES = `${EMPTY_PRIVATE}; [ ! -e ${STATE}/made ] || xargs -0 rm -rf <${STATE}/made; rm -rf ${STATE}`;

/** Ends a lease. Only a process's own user can read its variables. */
export function vacate(password?: string): string {
  return `[ -d ${STATE} ] || exit 0
    for round in 1 2 3; do grep -lsxz ${MARK} /proc/[0-9]*/environ | cut -d/ -f3 | xargs -r kill -9 2>/dev/null; done
    ${asRoot(REMOVE_FILES, password)}`;
}

/** Starts afresh what ends a lease whose host has gone. It counts rounds, since a revert moves the clock. */
export function keep(password?: string): string {
  const watch = `rounds=0
    while [ $rounds -lt ${KEEPER_ROUNDS} ]; do
      sleep 5
      [ ${STATE}/keeper -ef /proc/$$/fd/9 ] || exit
      rm ${STATE}/beat 2>/dev/null && rounds=0 || rounds=$((rounds + 1))
    done
    ${vacate(password)}`;
  return `rm -f ${STATE}/keeper; cd / && setsid -f sh -c ${quote(watch)} 9>${STATE}/keeper >/dev/null 2>&1 </dev/null`;
}

/**
 * Runs `command` where every mount is read-only, with no network, display or other process, and no way back to root.
 * For `asRoot`.
 */
export function readonly(command: string): string {
  const inside = `points() { while read -r _ _ _ _ point _; do printf '%b\\n' "$point"; done </proc/self/mountinfo; }
    points | while read -r point; do mount -o remount,bind,ro "$point" 2>/dev/null; done
    for folder in ${MEMORY} ${STATE} /run /tmp/.X11-unix; do [ ! -d $folder ] || mount -n -r -t tmpfs none $folder || exit; done
    points | while read -r point; do
      [ ! -w "$point" ] || [ -c "$point" ] || { echo "$point stays writable" >&2; exit 1; }
    done || exit
    mount -n -t tmpfs -o mode=1777 none ${SCRATCH} || exit
    exec setpriv --reuid "$1" --regid "$2" --clear-groups --no-new-privs --inh-caps=-all --bounding-set=-all ${command}`;
  return `exec unshare --mount --net --ipc --pid --fork --kill-child --mount-proc sh -c ${quote(inside)} sh "$1" "$2"`;
}
