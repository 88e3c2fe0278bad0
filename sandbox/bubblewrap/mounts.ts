import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";

export const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** All the variables that a sandbox starts with. Its root is its only user, so tar cannot give a file to another. */
export const VARIABLES = { PATH, HOME: "/root", LANG: "C.UTF-8", TAR_OPTIONS: "--no-same-owner" };
export const ISOLATION = [
  ...["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  // Programs look up the host's name, and this one is in every /etc/hosts.
  ...["--uid", "0", "--gid", "0", "--hostname", "localhost", "--new-session", "--cap-drop", "ALL"],
  // Programs that run as root count on writing to their own read-only folders. It opens no other user's files.
  ...["--cap-add", "CAP_DAC_OVERRIDE"],
];

const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** The parts of /etc that programs need. The rest may hold the host's passwords and tokens. */
const SETTINGS =
  /^(alternatives|ld\.so\..*|passwd|group|nsswitch\.conf|hosts|resolv\.conf|localtime|os-release|services|protocols|mime\.types|magic|fonts|terminfo|ca-certificates|python3.*|perl|java.*)$/;
const CERTIFICATES = ["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"];

/**
 * Arguments that mount the host's system folders read-only, with `masked` host paths hidden.
 * Every mount point is at the top of the root, where a program cannot swap it for a link.
 */
export function systemMounts(masked: readonly string[]): string[] {
  const settings = [...readdirSync("/etc").filter((name) => SETTINGS.test(name)), ...CERTIFICATES];
  const folders = [...SYSTEM_FOLDERS, ...settings.map((name) => join("/etc", name))].filter((path) => existsSync(path));
  const real = [...new Set(masked.filter((path) => existsSync(path)).map((path) => realpathSync(path)))];
  // One host path can show in two places, as /lib is usually a link to /usr/lib.
  const shown = folders.flatMap((folder) => {
    const source = realpathSync(folder);
    return real.filter((path) => path.startsWith(`${source}/`)).map((path) => folder + path.slice(source.length));
  });
  const outermost = shown.filter((path) => !shown.some((other) => path.startsWith(`${other}/`)));
  return [
    ...["--tmpfs", "/etc"],
    ...folders.flatMap((folder) => ["--ro-bind", folder, folder]),
    ...outermost.flatMap((path) =>
      statSync(path).isDirectory() ? ["--tmpfs", path, "--remount-ro", path] : ["--ro-bind", "/dev/null", path],
    ),
    ...["--remount-ro", "/etc", "--proc", "/proc", "--dev", "/dev"],
  ];
}

/** Just enough to run `cp` and `rm`. Each mount adds to the time that bubblewrap takes to start. */
export function programMounts(): string[] {
  const folders = [...SYSTEM_FOLDERS, "/etc/alternatives"].filter((path) => existsSync(path));
  return [...folders.flatMap((folder) => ["--ro-bind", folder, folder]), "--proc", "/proc"];
}

export function isSystemPath(path: string): boolean {
  return [...SYSTEM_FOLDERS, "/etc", "/proc", "/dev"].some((folder) => `${path}/`.startsWith(`${folder}/`));
}
