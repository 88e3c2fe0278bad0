import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";

/** A path inside the installed package, the same from the sources and from the build. */
export function packagePath(...parts: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve("rsi-runtime/package.json")), ...parts);
}

export function packageVersion(): string {
  return createRequire(import.meta.url)("rsi-runtime/package.json").version;
}

/** For what can be made again, and is too large for a workspace. */
export function cacheFolder({
  XDG_CACHE_HOME: configured = "",
}: Readonly<Record<string, string | undefined>> = {}): string {
  return join(isAbsolute(configured) ? configured : join(homedir(), ".cache"), "rsi");
}
