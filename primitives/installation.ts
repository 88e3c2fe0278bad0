import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** A path inside the installed package, the same from the sources and from the build. */
export function packagePath(...parts: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve("rsi-runtime/package.json")), ...parts);
}

export function packageVersion(): string {
  return createRequire(import.meta.url)("rsi-runtime/package.json").version;
}
