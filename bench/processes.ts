import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

const TIMEOUT_MS = 600_000;

export interface ProcessOptions {
  cwd?: string;
  /** Laid over the environment of this process. */
  variables?: Record<string, string>;
  input?: string;
  onStart?(pid: number): void;
}

/** Resolves to the standard output. Rejects, with the end of both outputs, unless the exit code is 0. */
export async function execute(command: string, args: readonly string[], options: ProcessOptions = {}): Promise<string> {
  const { cwd, variables, input, onStart } = options;
  const child = spawn(command, args, { cwd, env: { ...process.env, ...variables }, timeout: TIMEOUT_MS });
  if (child.pid) onStart?.(child.pid);
  // A program that ends before it has read its input is judged by its exit code.
  child.stdin.on("error", () => {}).end(input);
  const [[code, signal], stdout, stderr] = await Promise.all([
    once(child, "close"),
    text(child.stdout),
    text(child.stderr),
  ]);
  if (code === 0) return stdout;
  const output = `${stdout.slice(-1000)}\n${stderr.slice(-2000)}`.trim();
  throw new Error(`${[command, ...args.slice(0, 2)].join(" ")} ended with ${signal ?? code}:\n${output}`);
}
