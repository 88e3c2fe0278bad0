import { statSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readText } from "../adapters/documents.ts";
import { KEY_VARIABLES } from "../adapters/models/registry.ts";
import type { Person } from "../audits/edits.ts";
import { readStart } from "../audits/journal.ts";
import { Secrets } from "../audits/secrets.ts";
import type { Workspace } from "../audits/workspace.ts";
import { configure } from "./config.ts";
import type { Invocation } from "./jobs.ts";

/** The process's variables, and these from the workspace's .env where the process has none. */
export function variablesFor(
  { folder }: Workspace,
  names: readonly string[] = KEY_VARIABLES,
): Record<string, string | undefined> {
  const path = join(folder, ".env");
  const stored = statSync(path, { throwIfNoEntry: false })?.isFile()
    ? (parseEnv(readText(path)) as Record<string, string>)
    : {};
  return { ...process.env, ...Object.fromEntries(names.map((name) => [name, process.env[name] || stored[name]])) };
}

/** The values of these variables, which are empty if they are not set. */
export function valuesOf(workspace: Workspace, names: readonly string[] = []): Record<string, string> {
  const variables = variablesFor(workspace, names);
  return Object.fromEntries(names.map((name) => [name, variables[name]?.trim() ?? ""]));
}

export function keysFor(workspace: Workspace): string[] {
  return Object.values(valuesOf(workspace, KEY_VARIABLES));
}

/** The models' keys, and the secrets that rsi.toml or any run has named. */
export async function secretsAt(workspace: Workspace): Promise<Secrets> {
  const configs = [configure(workspace.folder, {}), ...(await invocationsIn(workspace)).map(({ config }) => config)];
  const names = configs.flatMap(({ secret = [] }) => secret);
  return new Secrets(Object.values(valuesOf(workspace, [...KEY_VARIABLES, ...names])));
}

/** How each run that the command started was asked for, oldest first. */
export async function invocationsIn(workspace: Workspace): Promise<Invocation[]> {
  const invocations: Invocation[] = [];
  for (const run of workspace.runs()) {
    const invocation = (await readStart(workspace.journalOf(run)))?.invocation as Invocation | undefined;
    if (invocation?.config) invocations.push(invocation);
  }
  return invocations;
}

export async function personAt(workspace: Workspace): Promise<Person> {
  return { name: process.env.GIT_AUTHOR_NAME || loginName(), secrets: await secretsAt(workspace) };
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return process.env.USER || "unknown";
  }
}
