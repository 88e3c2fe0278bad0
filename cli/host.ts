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
import { UserError } from "../errors.ts";
import { readFolder } from "../sandbox/archive.ts";
import { type Environment, foldersOf } from "../sandbox/contract.ts";
import { configure } from "./config.ts";
import type { Invocation } from "./jobs.ts";
import type { Config } from "./options.ts";

const MAX_SEARCHED_BYTES = 4 << 20;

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

/** Those that the user lets tasks have, and that are set. */
export function hostVariablesOf(workspace: Workspace, { passEnv = [] }: Config): Record<string, string> {
  const variables = variablesFor(workspace, passEnv);
  return Object.fromEntries(
    passEnv.flatMap((name) => (variables[name] === undefined ? [] : [[name, variables[name]]])),
  );
}

/** The values of the models' keys, and of the secrets that rsi.toml or any run has named. */
export async function secretValuesAt(workspace: Workspace): Promise<string[]> {
  const configs = [configure(workspace.folder, {}), ...(await invocationsIn(workspace)).map(({ config }) => config)];
  return Object.values(
    valuesOf(workspace, [
      ...KEY_VARIABLES,
      ...configs.flatMap(({ secret = [], passEnv = [] }) => [...secret, ...passEnv]),
    ]),
  );
}

export async function secretsAt(workspace: Workspace): Promise<Secrets> {
  return new Secrets(await secretValuesAt(workspace));
}

/** An environment's files are copied into images, checkpoints, projects and generated tasks. */
export async function requireNoSecretIn(
  environments: readonly Environment[],
  variables: Record<string, string>,
): Promise<void> {
  if (Object.keys(variables).length === 0) return;
  const secrets = new Secrets(Object.values(variables));
  for (const folder of environments.flatMap(foldersOf)) {
    for (const { path, content } of await readFolder(folder)) {
      const text = content.toString("latin1", 0, MAX_SEARCHED_BYTES);
      if (secrets.maskKnown(text) === text) continue;
      throw new UserError(
        `${join(folder.path, path)} holds the value of a secret, and would be copied with the environment.`,
        {
          fix: "Take it out of that file. Programs get the secret as a variable.",
        },
      );
    }
  }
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
