import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe } from "vitest";
import { working } from "../support/backends.ts";

export const CACHE = process.env.RSI_TEST_BENCHMARKS;

export const pythonOf = (name) => `${CACHE}/${name}/bin/python`;

export async function execute(program, args, options = {}) {
  return (await promisify(execFile)(program, args, { maxBuffer: 1 << 26, ...options })).stdout.trim();
}

/** For a suite that needs the benchmarks' own packages, a Docker engine, and each of `needs`. */
export function upstream(name, needs, suite) {
  describe.skipIf(![CACHE, working.includes("docker"), ...needs].every(Boolean))(name, { timeout: 900_000 }, suite);
}
