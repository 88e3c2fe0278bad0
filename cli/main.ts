#!/usr/bin/env node
import { CommanderError } from "commander";
import { UserError } from "../primitives/errors.ts";
import { printable } from "../primitives/text.ts";
import { createProgram } from "./program/program.ts";

const ERROR = 1;
const BAD_INPUT = 2;
const BUG_NOTICE =
  "This is a bug in rsi. Please report it with the lines above. A run that it stopped can go on with `rsi resume`.";
const SYSTEM_FIXES: Record<string, string> = {
  EACCES: "Check the permissions of that path.",
  EPERM: "Check the permissions of that path.",
  EROFS: "Use a folder that can be written to.",
  ENOTDIR: "A part of that path is a file; name a folder.",
  EEXIST: "Something is in the way at that path; move it, or name another.",
};

/** What the user can mend gets its cause and its fix. Only a bug keeps its stack. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
  const { code = "", message, stack, syscall } = error as NodeJS.ErrnoException;
  const fix = error instanceof UserError ? error.fix : SYSTEM_FIXES[code];
  if (fix) {
    console.error(printable(`error: ${message}\n  fix: ${fix}`));
    return BAD_INPUT;
  }
  const isFault = syscall !== undefined || (error as Error).name === "SandboxError";
  console.error(printable(isFault ? `error: ${message}` : `${stack ?? error}\n\n${BUG_NOTICE}`));
  return ERROR;
}

// A reader that has seen enough, such as head, is no fault, and must not end a run.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
