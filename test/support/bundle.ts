import { rm } from "node:fs/promises";
import { build } from "esbuild";
import { packagePath } from "../../primitives/installation.ts";

const FOLDER = packagePath("dist/for-tests");

/** The tests start the command about a thousand times. Bundled, and with less work for V8's compilers, each start takes half the CPU time. */
export const QUICK_COMMAND = [
  "--liftoff-only",
  "--min-semi-space-size=32",
  "--single-threaded-gc",
  `${FOLDER}/main.mjs`,
];

export default async function setup() {
  await rm(FOLDER, { recursive: true, force: true });
  await build({
    entryPoints: [packagePath("dist/cli/main.js")],
    outdir: FOLDER,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    // These load native code or other files from beside their own.
    external: ["sharp", "usearch", "fs-native-extensions", "dockerode", "dockerfile-ast", "@kubernetes/client-node"],
    banner: {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    },
    logLevel: "error",
  });
}
