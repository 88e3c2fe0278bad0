import { posix } from "node:path";
import type { FromSchema } from "json-schema-to-ts";
import { requireKnownVersion, UserError } from "../../../primitives/errors.ts";
import type { Environment } from "../../../sandbox/contract.ts";
import { readToml, schemaProblem } from "../../input-files.ts";
import { unsupportedError } from "../format.ts";

/** Version 2 added `repository`. A project without one is written as version 1, which every release opens. */
export const PROJECT_FORMAT = 2;

const text = { type: "string" } as const;
const seconds = { type: "number", exclusiveMinimum: 0, maximum: 604_800 } as const;
const pause = { type: "number", minimum: 0, maximum: 604_800 } as const;
const user = { type: ["string", "integer"] } as const;
const network_mode = { enum: ["public", "no-network", "allowlist"] } as const;
const variables = {
  type: "object",
  propertyNames: { pattern: "^[A-Za-z_]\\w*$" },
  additionalProperties: text,
} as const;

const commit = { type: "string", pattern: "^([0-9a-f]{40}|[0-9a-f]{64})$" } as const;

const ENVIRONMENT = {
  type: "object",
  properties: {
    docker_image: { type: "string", minLength: 1 },
    build_timeout_sec: seconds,
    workdir: text,
    env: variables,
    cpus: { type: "number", exclusiveMinimum: 0 },
    memory_mb: { type: "number", minimum: 6 },
    memory: { type: "string", pattern: "^ *[0-9]*\\.?[0-9]+ *[KkMmGg][Bb]? *$" },
    network_mode,
    allow_internet: { type: "boolean" },
    skills_dir: text,
    os: text,
    healthcheck: {
      type: "object",
      properties: {
        command: text,
        interval_sec: pause,
        timeout_sec: seconds,
        start_period_sec: pause,
        start_interval_sec: pause,
        retries: { type: "integer", minimum: 0 },
      },
      required: ["command"],
    },
  },
} as const;

/** What a project's environment has, and Harbor's keys cannot say. */
const PROJECT = {
  type: "object",
  properties: {
    version: {},
    files: { enum: ["files"] },
    written_by: text,
    git: { type: "boolean" },
    repository: {
      type: "object",
      properties: {
        paths: { type: "array", items: text },
        folder: text,
        commit,
        without: { type: "array", items: text },
        dockerfile: text,
        setup: text,
      },
      required: ["commit"],
    },
    change: commit,
    login_shell: { type: "boolean" },
    setup: text,
    guide: text,
    guest: {
      type: "object",
      properties: { protocol: { enum: ["osworld", "ale"] }, root: text, path: text },
      required: ["protocol", "root", "path"],
    },
  },
} as const;

const HOOK = {
  type: "object",
  properties: { command: text, service: text, timeout_sec: seconds, user },
  required: ["command"],
} as const;

const ARTIFACT = {
  type: ["string", "object"],
  properties: { source: text, service: text, exclude: { type: "array", items: text } },
  required: ["source"],
} as const;

/** The part of task.toml that rsi reads. As in Harbor, other keys are ignored. */
const SCHEMA = {
  type: "object",
  properties: {
    metadata: { type: "object", properties: { rsi: PROJECT } },
    artifacts: { type: "array", items: ARTIFACT },
    agent: { type: "object", properties: { timeout_sec: seconds, user, network_mode } },
    verifier: {
      type: "object",
      properties: {
        timeout_sec: seconds,
        env: variables,
        user,
        network_mode,
        environment_mode: { enum: ["shared", "separate"] },
        environment: ENVIRONMENT,
        collect: { type: "array", items: HOOK },
      },
    },
    solution: { type: "object", properties: { env: variables } },
    environment: ENVIRONMENT,
  },
} as const;

export type HarborConfig = FromSchema<typeof SCHEMA>;
export type ProjectTable = FromSchema<typeof PROJECT>;
export type EnvironmentTable = FromSchema<typeof ENVIRONMENT>;

export function readHarborConfig(path: string): HarborConfig {
  const document = readToml(path);
  const { version } = (document.metadata as HarborConfig["metadata"])?.rsi ?? { version: PROJECT_FORMAT };
  requireKnownVersion(path, version, PROJECT_FORMAT);
  const config = document as HarborConfig;
  const problem = schemaProblem(SCHEMA, document) ?? problemOf(config);
  if (problem)
    throw new UserError(`In ${path}, ${problem}.`, { fix: "Mend that value; docs/tasks.md lists the keys." });
  const unsupported = unsupportedIn(config);
  if (unsupported.length > 0) throw unsupportedError(path, unsupported.join(" and "));
  return config;
}

function problemOf({ environment, verifier }: HarborConfig): string | undefined {
  const workdir = [environment?.workdir, verifier?.environment?.workdir].find(
    (path) => path !== undefined && !posix.isAbsolute(path),
  );
  if (workdir !== undefined) return `the workdir "${workdir}" is not absolute`;
  if (verifier?.environment && verifier.environment_mode === "shared")
    return 'environment_mode is "shared", but there is a [verifier.environment]';
  return undefined;
}

function unsupportedIn({ steps, environment, agent, verifier, artifacts = [] }: HarborConfig): string[] {
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  const tables = Object.entries({ environment, agent, verifier, "verifier.environment": verifier?.environment });
  const inTables = tables.flatMap(([name, table = {}]) => [
    ...["gpus", "tpu", "mcp_servers", "allowed_hosts"].flatMap((key) => (isSet(table[key]) ? `${name}.${key}` : [])),
    ...(table.network_mode === "allowlist" ? [`${name}.network_mode = "allowlist"`] : []),
    ...(`${table.os ?? "linux"}`.toLowerCase() === "linux" ? [] : [`${name}.os = "${table.os}"`]),
  ]);
  const services = [...artifacts, ...(verifier?.collect ?? [])].flatMap((one) =>
    typeof one === "object" && (one.service ?? "main") !== "main" ? `the Compose service ${one.service}` : [],
  );
  return [...(isSet(steps) ? ["steps"] : []), ...inTables, ...services];
}

/** Undefined if the table does not say. */
export function hasNetwork(table: { network_mode?: string; allow_internet?: unknown } = {}): boolean | undefined {
  return table.network_mode ? table.network_mode === "public" : (table.allow_internet as boolean | undefined);
}

/** What an `[environment]` table says besides its image. */
export function environmentIn(table: EnvironmentTable): Partial<Environment> {
  const { workdir, env = {}, cpus, memory_mb, memory, build_timeout_sec, healthcheck: check, skills_dir } = table;
  const ms = (time: number): number => time * 1000;
  return {
    workdir,
    variables: env,
    cpus,
    network: hasNetwork(table) ?? false,
    memoryMb:
      memory_mb ??
      (memory ? Number.parseFloat(memory) * (/g/i.test(memory) ? 1024 : /k/i.test(memory) ? 1 / 1024 : 1) : undefined),
    buildTimeoutMs: build_timeout_sec && ms(build_timeout_sec),
    guide: skills_dir && `Each folder in ${skills_dir} holds a skill for this environment, described in its SKILL.md.`,
    healthCheck: check && {
      command: check.command,
      intervalMs: ms(check.interval_sec ?? 5),
      timeoutMs: ms(check.timeout_sec ?? 30),
      startPeriodMs: ms(check.start_period_sec ?? 0),
      startIntervalMs: ms(check.start_interval_sec ?? 5),
      retries: check.retries ?? 3,
    },
  };
}
