import { statSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { parse } from "dotenv";
import { uniqBy } from "es-toolkit/array";
import { readText } from "../../adapters/input-files.ts";
import { variablesInHeaders } from "../../adapters/models/headers.ts";
import { BASE_URL_VARIABLES, KEY_VARIABLES, REGION_VARIABLES } from "../../adapters/models/providers.ts";
import { readStart } from "../../audits/journal/journal.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import type { Person } from "../../audits/memory/edits.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { type Environment, foldersOf } from "../../sandbox/contract.ts";
import { piecesOf } from "../../sandbox/files/folder.ts";
import { askGit } from "../../sandbox/files/repository.ts";
import type { Config } from "../config/config.ts";
import { relocate } from "../config/relocation.ts";
import { configure } from "../config/rsi-toml.ts";
import type { Invocation } from "../runs/invocation.ts";

/** A shorter key is a placeholder for a local server, and may well be a word of the environment. */
const MIN_KEY_LENGTH = 12;
const PROVIDER_VARIABLES = [...KEY_VARIABLES, ...BASE_URL_VARIABLES, ...REGION_VARIABLES];

export function readDotEnv({ folder }: Workspace): Record<string, string> {
  const path = join(folder, ".env");
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? parse(readText(path)) : {};
}

/** The process's variables, and these from the workspace's .env where the process has none. */
export function variablesFor(
  workspace: Workspace,
  names: readonly string[] = PROVIDER_VARIABLES,
): Record<string, string | undefined> {
  const stored = readDotEnv(workspace);
  return { ...process.env, ...Object.fromEntries(names.map((name) => [name, process.env[name] || stored[name]])) };
}

export function modelVariablesOf(workspace: Workspace, { header }: Config): Record<string, string | undefined> {
  return variablesFor(workspace, [...PROVIDER_VARIABLES, ...variablesInHeaders(header)]);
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

/** The values of the models' keys, and of the secrets that the flags, rsi.toml or any run have named. */
export async function secretValuesAt(workspace: Workspace, flags: Config = {}): Promise<string[]> {
  const configs = [
    flags,
    configure(workspace.folder, {}),
    ...(await invocationsIn(workspace)).map(({ config }) => config),
  ];
  return Object.values(
    valuesOf(workspace, [
      ...KEY_VARIABLES,
      ...configs.flatMap(({ secret = [], passEnv = [], header }) => [
        ...secret,
        ...passEnv,
        ...variablesInHeaders(header),
      ]),
    ]),
  );
}

export async function secretsAt(workspace: Workspace): Promise<Secrets> {
  return new Secrets(await secretValuesAt(workspace));
}

/** An environment's files are copied into images, checkpoints, projects and generated tasks, so none may hold a known key. */
export async function requireNoKeyIn(
  environments: readonly Environment[],
  workspace: Workspace,
  config: Config,
): Promise<void> {
  const configs = [config, ...(await invocationsIn(workspace)).map((invocation) => invocation.config)];
  const stored = readDotEnv(workspace);
  const bothValues = (name: string): string[] =>
    [process.env[name], stored[name]].flatMap((value) => value?.trim() || []);
  const values = [
    ...[...KEY_VARIABLES, ...variablesInHeaders(config.header)]
      .flatMap(bothValues)
      .filter(({ length }) => length >= MIN_KEY_LENGTH),
    ...configs.flatMap(({ secret = [] }) => secret.flatMap(bothValues)),
  ];
  if (values.length === 0) return;
  const secrets = new Secrets(values);
  for (const folder of uniqBy(environments.flatMap(foldersOf), (one) => JSON.stringify(one))) {
    for await (const { path, content } of piecesOf(folder)) {
      // Without its zero bytes, UTF-16 text reads as ASCII.
      const text = content.toString("latin1").replaceAll("\0", "");
      if (secrets.maskKnown(text) === text) continue;
      throw new UserError(
        `${join(folder.path, path)} holds the value of a secret or a model's key, and would be copied with the environment.`,
        { fix: "Take it out of that file, or move the file away. Programs get a secret as a variable, with --secret." },
      );
    }
  }
}

/** How each run that the command started was asked for, oldest first. */
export async function invocationsIn(workspace: Workspace): Promise<Invocation[]> {
  const invocations: Invocation[] = [];
  for (const run of workspace.runs()) {
    const invocation = (await readStart(workspace.journalOf(run)))?.invocation as Invocation | undefined;
    if (invocation?.config) invocations.push(relocate(invocation, workspace.folder));
  }
  return invocations;
}

export async function personAt(workspace: Workspace): Promise<Person> {
  const { repo, ref = "HEAD" } = configure(workspace.folder, {});
  const code = repo && askGit(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  return { name: process.env.GIT_AUTHOR_NAME || loginName(), secrets: await secretsAt(workspace), code };
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return process.env.USER || "unknown";
  }
}
