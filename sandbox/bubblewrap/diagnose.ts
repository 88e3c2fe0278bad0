import { existsSync, readFileSync } from "node:fs";
import { UserError } from "../../primitives/errors.ts";

function kernelSetting(name: string): string | undefined {
  const path = `/proc/sys/${name.replace(".", "/")}`;
  return existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
}

const BLOCKERS = [
  ["kernel.apparmor_restrict_unprivileged_userns", "1", "0", "AppArmor keeps programs from making user namespaces"],
  ["kernel.unprivileged_userns_clone", "0", "1", "the kernel lets only root make user namespaces"],
  ["user.max_user_namespaces", "0", "15000", "user namespaces are turned off"],
] as const;

/** Names the reason why bubblewrap did not start on this machine, and the fix. */
export function diagnose(failure: { code?: unknown; stderr?: string }, setting = kernelSetting): UserError {
  if (failure.code === "ENOENT") {
    return new UserError("bubblewrap is not installed.", {
      fix: "Run `sudo apt-get install bubblewrap` (the package has that name for dnf, pacman and apk too).",
    });
  }
  const said = failure.stderr?.trim() ?? "no message";
  for (const [name, blocking, allowing, cause] of BLOCKERS) {
    if (setting(name) === blocking) {
      return new UserError(`${cause} (${said}).`, { fix: `Run \`sudo sysctl -w ${name}=${allowing}\`.` });
    }
  }
  return new UserError(`this system does not allow new namespaces, as in an unprivileged container (${said}).`, {
    fix: "Run rsi outside the container, or start the container with --privileged.",
  });
}
