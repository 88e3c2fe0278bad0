import { existsSync } from "node:fs";
import { join } from "node:path";
import { mapValues, omitBy } from "es-toolkit/object";
import { load } from "js-yaml";
import { messageOf, UserError } from "../../../primitives/errors.ts";
import { fillVariables } from "../../../sandbox/variables.ts";
import { readText } from "../../input-files.ts";
import { type Row, rowOf } from "../../logs/log-events.ts";
import { unsupportedError } from "../format.ts";
import type { EnvironmentTable } from "./task-toml.ts";

/** Keys that change nothing for one container which nobody calls from outside. */
const WITHOUT_EFFECT = [
  ...["container_name", "expose", "init", "labels", "logging", "ports", "pull_policy", "restart", "stdin_open"],
  ...["stop_grace_period", "stop_signal", "tty"],
];
const READ = ["environment", "image", "working_dir", "mem_limit", "cpus"];
const IDLE_COMMAND = /^((ba)?sh -c )?["']?(sleep infinity|tail -f \/dev\/null)["']?$/;
/** `$NAME`, `${NAME}`, or that with a default or an error after its name. */
const VARIABLE = /^\$(?:(\w+)|\{(\w+)(?::?([-?])(.*))?\})$/s;

/** The keys that are supported only with some values. */
const CONDITIONS: Record<string, (value: unknown) => boolean> = {
  build: (value) => {
    const {
      context = ".",
      dockerfile = "Dockerfile",
      args: _args,
      ...rest
    } = typeof value === "string" ? ({ context: value } as Row) : rowOf(value);
    const isOwnFolder = /^(\.\/?|\$\{?CONTEXT_DIR\}?)$/.test(`${context}`);
    return isOwnFolder && /^(\.\/)?Dockerfile$/.test(`${dockerfile}`) && Object.keys(rest).length === 0;
  },
  command: (value) => IDLE_COMMAND.test([value].flat().join(" ")),
  deploy: (value) => !rowOf(rowOf(rowOf(value).resources).reservations).devices,
  network_mode: (value) => /^(none|bridge|default|\$\{NETWORK_MODE.*)$/.test(`${value}`),
  // Older tasks mount Harbor's logs themselves. Any other mount would show the host's files.
  volumes: (value) => [value].flat().every((mount) => /^\$\{HOST_\w+_(LOGS_)?PATH\}:/.test(`${mount}`)),
};

export interface Compose {
  table: EnvironmentTable;
  buildArguments?: Record<string, string>;
}

/** What the `docker-compose.yaml` of a folder says, in the terms of `task.toml`. It may have only the service `main`. */
export function readCompose(folder: string): Compose | undefined {
  const path = join(folder, "docker-compose.yaml");
  if (!existsSync(path)) return undefined;
  const { main, ...others } = rowOf(readYaml(path).services);
  const service = rowOf(main);
  const isSupported = (key: string): boolean =>
    [...WITHOUT_EFFECT, ...READ].includes(key) || key.startsWith("x-") || Boolean(CONDITIONS[key]?.(service[key]));
  const unsupported = [
    ...Object.keys(others).map((name) => `the Compose service ${name}`),
    ...Object.keys(service).flatMap((key) => (isSupported(key) ? [] : `Compose's ${key}`)),
  ];
  if (unsupported.length > 0) throw unsupportedError(path, unsupported.join(" and "));

  const limits = rowOf(rowOf(rowOf(service.deploy).resources).limits);
  const memory = literal(limits.memory ?? service.mem_limit);
  const args = rowOf(service.build).args;
  return {
    table: {
      env: variablesIn(service.environment, path),
      // With a Dockerfile, `image` only names what is built.
      docker_image: existsSync(join(folder, "Dockerfile")) ? undefined : literal(service.image),
      workdir: literal(service.working_dir),
      cpus: Number(literal(limits.cpus ?? service.cpus)) || undefined,
      memory: memory?.replace(/^(\d+)b?$/i, (_, bytes) => `${bytes / 1024}K`),
      network_mode: service.network_mode === "none" ? "no-network" : undefined,
    },
    buildArguments: args ? fillVariables(variablesIn(args, path)) : undefined,
  };
}

/** As in Harbor, the Compose file beats the table, but for the variables. */
export function withCompose(declared: EnvironmentTable = {}, { table }: Compose): EnvironmentTable {
  return {
    ...declared,
    ...(table.memory && { memory_mb: undefined }),
    ...omitBy(table, (value) => value === undefined),
    env: { ...table.env, ...declared.env },
  };
}

function readYaml(path: string): Row {
  const text = readText(path);
  try {
    return rowOf(load(text));
  } catch (cause) {
    throw new UserError(`${path} is not valid YAML: ${messageOf(cause).split("\n")[0]}.`, {
      fix: "Mend that line.",
      cause,
    });
  }
}

/** Undefined for one of Harbor's own variables, which stand for the values of `task.toml`. */
function literal(value: unknown): string | undefined {
  return value === undefined || value === null || `${value}`.includes("$") ? undefined : `${value}`;
}

/** Compose gives a variable that the host lacks an empty value. A task gets the host's only with `--pass-env`. */
function variablesIn(given: unknown, path: string): Record<string, string> {
  const pairs = Array.isArray(given) ? given.map((line) => `${line}`.split(/=(.*)/s)) : Object.entries(rowOf(given));
  return mapValues(Object.fromEntries(pairs) as Row, (value, name) => {
    const text = `${value ?? `$${name}`}`;
    const [, bare, braced = bare, sign, fallback = ""] = VARIABLE.exec(text) ?? [];
    if (braced) return sign === "?" ? `\${${braced}}` : `\${${braced}:-${fallback}}`;
    if (/\$[\w{]/.test(text.replaceAll("$$", "")))
      throw unsupportedError(path, `a variable inside the value of ${name}`);
    return text.replaceAll("$$", "$");
  });
}
