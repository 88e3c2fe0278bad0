import { posix } from "node:path";
import type { FromSchema } from "json-schema-to-ts";
import { requireKnownVersion, UserError } from "../../errors.ts";
import { readToml, schemaProblem } from "../documents.ts";

export const PROJECT_FORMAT = 1;

const seconds = { type: "number", exclusiveMinimum: 0, maximum: 604_800 } as const;
const variables = { type: "object", additionalProperties: { type: "string" } } as const;

/** The part of task.toml that rsi reads. As in Harbor, other keys are ignored. */
const SCHEMA = {
  type: "object",
  properties: {
    metadata: {
      type: "object",
      properties: {
        rsi: {
          type: "object",
          properties: { version: {}, files: { enum: ["files"] }, written_by: { type: "string" } },
        },
      },
    },
    agent: { type: "object", properties: { timeout_sec: seconds } },
    verifier: { type: "object", properties: { timeout_sec: seconds, env: variables } },
    solution: { type: "object", properties: { env: variables } },
    environment: {
      type: "object",
      properties: {
        docker_image: { type: "string", minLength: 1 },
        workdir: { type: "string" },
        env: variables,
        cpus: { type: "number", exclusiveMinimum: 0 },
        memory_mb: { type: "number", minimum: 6 },
        memory: { type: "string", pattern: "^ *[0-9.]+ *[KkMmGg][Bb]? *$" },
        network_mode: { enum: ["public", "no-network", "allowlist"] },
        allow_internet: { type: "boolean" },
      },
    },
  },
} as const;

export type HarborConfig = FromSchema<typeof SCHEMA>;

export function readHarborConfig(path: string): HarborConfig {
  const document = readToml(path);
  const problem = schemaProblem(SCHEMA, document);
  if (problem)
    throw new UserError(`In ${path}, ${problem}.`, { fix: "Mend that value; docs/tasks.md lists the keys." });
  const config = document as HarborConfig;
  if (config.metadata?.rsi) requireKnownVersion(path, config.metadata.rsi.version, PROJECT_FORMAT);

  const { environment = {}, verifier = {}, agent = {} } = config;
  const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  const unsupported = Object.entries({
    steps: config.steps,
    "agent.user": agent.user,
    "verifier.user": verifier.user,
    'verifier.environment_mode = "separate"': verifier.environment_mode === "separate",
    'environment.network_mode = "allowlist"': environment.network_mode === "allowlist",
    "environment.gpus": environment.gpus,
    "environment.healthcheck": environment.healthcheck,
    "environment.mcp_servers": environment.mcp_servers,
    "environment.skills_dir": environment.skills_dir,
  }).find(([, value]) => isSet(value));
  if (unsupported) {
    throw new UserError(`${path} uses ${unsupported[0]}, which rsi does not support.`, {
      fix: "Remove it, or leave this task out.",
    });
  }
  if (environment.workdir !== undefined && !posix.isAbsolute(environment.workdir)) {
    throw new UserError(`In ${path}, the workdir "${environment.workdir}" is not absolute.`, {
      fix: 'Write it as "/app".',
    });
  }
  return config;
}

export function memoryMbOf({ memory_mb, memory }: NonNullable<HarborConfig["environment"]>): number | undefined {
  if (memory_mb !== undefined || memory === undefined) return memory_mb;
  return Number.parseFloat(memory) * (/g/i.test(memory) ? 1024 : /k/i.test(memory) ? 1 / 1024 : 1);
}

/** Fills `${NAME:-default}` with its default. The host's own variables never reach a task. */
export function resolveVariables(path: string, variables: Record<string, string> = {}): Record<string, string> {
  const entries = Object.entries(variables).map(([name, value]) => {
    const [isTemplate, hostName, fallback] = /^\$\{([^}:]+)(?::-(.*))?\}$/s.exec(value) ?? [];
    if (!/^[A-Za-z_]\w*$/.test(name) || (isTemplate && fallback === undefined)) {
      const fault = isTemplate ? `asks for the host's variable ${hostName}` : `has a variable named "${name}"`;
      throw new UserError(`${path} ${fault}, which rsi does not pass on.`, {
        fix: "Give it a plain name and a value in task.toml.",
      });
    }
    return [name, fallback ?? value];
  });
  return Object.fromEntries(entries);
}
