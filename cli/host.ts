import { statSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readText } from "../adapters/documents.ts";
import { KEY_VARIABLES } from "../adapters/models/registry.ts";
import type { Person } from "../audits/edits.ts";
import { Secrets } from "../audits/secrets.ts";
import type { Workspace } from "../audits/workspace.ts";

/** The process's variables, and the models' keys from the workspace's .env where the process has none. */
export function variablesFor({ folder }: Workspace): Record<string, string | undefined> {
  const path = join(folder, ".env");
  const stored = statSync(path, { throwIfNoEntry: false })?.isFile()
    ? (parseEnv(readText(path)) as Record<string, string>)
    : {};
  return {
    ...process.env,
    ...Object.fromEntries(KEY_VARIABLES.map((name) => [name, process.env[name] || stored[name]])),
  };
}

export function keysFor(workspace: Workspace): string[] {
  const variables = variablesFor(workspace);
  return KEY_VARIABLES.flatMap((name) => variables[name]?.trim() || []);
}

export function personAt(workspace: Workspace): Person {
  return { name: process.env.GIT_AUTHOR_NAME || loginName(), secrets: new Secrets(keysFor(workspace)) };
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return process.env.USER || "unknown";
  }
}
