import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { readText, readToml, schemaProblem } from "../../adapters/input-files.ts";
import { MAX_IDLE_SECONDS } from "../../adapters/models/model.ts";
import { requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { type Config, SETTING_NAMES, SETTINGS, type SettingName, spelled } from "./config.ts";

const CONFIG_FORMAT = 1;

function schemaOf(name: SettingName): object {
  const setting = SETTINGS[name];
  if (setting.type === "switch") return { type: "boolean" };
  if (setting.type === "names" || setting.type === "pairs")
    return { type: ["array", "string"], items: { type: "string" } };
  if (setting.type === "choice") return { enum: setting.choices };
  return "min" in setting
    ? { type: setting.type, minimum: setting.min, maximum: setting.max }
    : { type: "string", minLength: 1 };
}

const ROLES = ["actor", "verifier", "curriculum", "vision", "bank"] as const;
const dollars = { type: "number", minimum: 0, maximum: 1e6 };

const ROLE_SCHEMA = {
  type: "object",
  properties: {
    base_url: schemaOf("baseUrl"),
    context_tokens: schemaOf("contextTokens"),
    max_output_tokens: schemaOf("maxOutputTokens"),
    idle_seconds: { type: "number", exclusiveMinimum: 0, maximum: MAX_IDLE_SECONDS },
    extra: { type: "object" },
  },
  additionalProperties: false,
};

const PRICE_SCHEMA = {
  type: "object",
  properties: { input: dollars, output: dollars, cache_read: dollars, cache_write: dollars },
  required: ["input", "output"],
  additionalProperties: false,
};

const SCHEMA = {
  type: "object",
  properties: {
    version: { type: "integer", minimum: 1 },
    prices: { type: "object", additionalProperties: PRICE_SCHEMA },
    ...Object.fromEntries(ROLES.map((role) => [role, ROLE_SCHEMA])),
    ...Object.fromEntries(SETTING_NAMES.map((name) => [spelled(name, "_"), schemaOf(name)])),
  },
  additionalProperties: false,
};

export function pathFrom(folder: string, path: string): string {
  return resolve(folder, path.replace(/^~(?=\/|$)/, homedir()));
}

/** The settings in a workspace's rsi.toml, with paths made absolute. */
function readConfig(folder: string): Config {
  const path = join(folder, "rsi.toml");
  if (!existsSync(path)) return {};
  const document = readToml(path);
  if (Number.isInteger(document.version) && Number(document.version) > 0)
    requireKnownVersion(path, document.version, CONFIG_FORMAT);
  const problem = schemaProblem(SCHEMA, document);
  if (problem) {
    throw new UserError(`In ${path}, ${problem}.`, {
      fix: "Mend that line. docs/config.md lists the keys. They must stand above any [table].",
    });
  }
  const roles = ROLES.flatMap((role) => (document[role] ? [[role, camelCased(document[role])]] : []));
  const prices = Object.entries(document.prices ?? {}).map(([model, price]) => [model, camelCased(price)]);
  return {
    ...readSettings(folder, (name) => document[spelled(name, "_")]),
    ...(roles.length > 0 && { roles: Object.fromEntries(roles) }),
    ...(prices.length > 0 && { prices: Object.fromEntries(prices) }),
  };
}

function camelCased(table: object): object {
  return Object.fromEntries(
    Object.entries(table).map(([key, value]) => [key.replace(/_(.)/g, (_, letter) => letter.toUpperCase()), value]),
  );
}

/** The settings among a command's flags. */
export function flagsIn(flags: Config): Config {
  // The parser reports a `--no-NAME` that was not given as true, which must not beat rsi.toml.
  return readSettings(process.cwd(), (name) =>
    SETTINGS[name].default === true && flags[name] ? undefined : flags[name],
  );
}

function readSettings(folder: string, read: (name: SettingName) => unknown): Config {
  const given = SETTING_NAMES.filter((name) => read(name) !== undefined);
  const config: Config = Object.fromEntries(
    given.map((name) => {
      const { type } = SETTINGS[name];
      return [
        name,
        type === "path"
          ? pathFrom(folder, `${read(name)}`)
          : type === "names" || type === "pairs"
            ? [read(name)].flat()
            : read(name),
      ];
    }),
  );
  if (config.goal && config.goalFile)
    throw new UserError("Both a goal and a goal file are given.", { fix: "Keep one of them." });
  return config;
}

/** Flags beat rsi.toml, and add to its secrets. Defaults are left to the runtime. */
export function configure(folder: string, flags: Config): Config {
  const given = flagsIn(flags);
  const { goal, goalFile, ...stored } = readConfig(folder);
  if ([given, stored].some(({ repo, environment }) => repo && environment))
    throw new UserError("Both a repository and an environment are given.", {
      fix: "Keep one of --repo and --environment.",
    });
  if (given.environment) stored.repo = undefined;
  if (given.repo) stored.environment = undefined;
  if (given.dockerfile) stored.image = undefined;
  if (given.image) stored.dockerfile = undefined;
  const secret = [...new Set([...(stored.secret ?? []), ...(given.secret ?? [])])];
  return {
    ...stored,
    ...(given.goal || given.goalFile ? {} : { goal, goalFile }),
    ...given,
    ...(secret.length > 0 && { secret }),
  };
}

export function goalOf({ goal, goalFile }: Config): string | undefined {
  return (goalFile ? readText(goalFile) : goal)?.trim() || undefined;
}

/** A setting that a command cannot do without. */
export function required<Value>(value: Value | undefined, what: string, flag: string, key: string): Value {
  if (value !== undefined) return value;
  throw new UserError(`No ${what} is given.`, { fix: `Pass ${flag}, or set ${key} in rsi.toml.` });
}
