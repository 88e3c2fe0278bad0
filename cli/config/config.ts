import type { ModelSettings, Price } from "../../adapters/models/model.ts";
import type { Imported } from "../../adapters/tasks/screening.ts";
import type { RoleName } from "../../audits/journal/events.ts";
import { UserError } from "../../primitives/errors.ts";
import type { Setting, SettingTable, ValueOf, Values } from "../../runtime/run/setting-types.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { CONSOLIDATION_SETTINGS, HOST_SETTINGS, KUBERNETES_SETTINGS, type Risk } from "./host-settings.ts";

/** A table's values as flags and rsi.toml give them: under the names of the flags, and with pairs still as text. */
type Given<Table> = {
  -readonly [Name in keyof Table as Table[Name] extends { flag: infer Flag extends string }
    ? Flag
    : Name]?: Table[Name] extends { type: "pairs" } ? string[] : ValueOf<Table[Name]>;
};

type Flags = Given<typeof HOST_SETTINGS> &
  Given<typeof RUN_SETTINGS> &
  Given<typeof KUBERNETES_SETTINGS> &
  Given<typeof CONSOLIDATION_SETTINGS>;

export type SettingName = keyof Flags;

/** The settings, and the tables that only rsi.toml can hold. */
export type Config = Flags & {
  roles?: Partial<Record<RoleName, ModelSettings>>;
  prices?: Record<string, Price>;
  /** No setting: the models that the arms of an evaluation name, besides the Actor's. */
  armModels?: string[];
  /** No setting: a run reads it from the memory. */
  imported?: Imported;
};

const TABLES = [HOST_SETTINGS, RUN_SETTINGS, KUBERNETES_SETTINGS, CONSOLIDATION_SETTINGS] as SettingTable[];

/** Every setting, by the name of its flag. `maxSteps` is the flag `--max-steps`, and the key `max_steps` of rsi.toml. */
export const SETTINGS = Object.fromEntries(
  TABLES.flatMap((table) => Object.entries(table).map(([name, setting]) => [setting.flag ?? name, setting])),
) as Record<SettingName, Setting & { risk?: Risk }>;

export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];

/** The values that a config has for one table, under the names that the code uses. */
export function settingsFrom<Table extends SettingTable>(table: Table, config: Config): Partial<Values<Table>> {
  const entries = Object.entries(table).map(([name, { flag = name, type }]) => {
    const key = flag as SettingName;
    return [name, type === "pairs" ? parsePairs(config, key) : config[key]];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** The value of a setting that is written as `KEY=VALUE`. */
export function parsePairs(config: Config, name: SettingName): Record<string, string> {
  const pairs = ((config[name] ?? []) as string[]).map((text) => {
    const [, key, value] = /^\s*([^=\s]+)\s*=\s*(.*?)\s*$/s.exec(text) ?? [];
    if (key) return [key, value];
    throw new UserError(`--${spelled(name, "-")} is given "${text}".`, {
      fix: `Write it as ${(SETTINGS[name] as { value: string }).value}.`,
    });
  });
  return Object.fromEntries(pairs);
}

export function spelled(name: string, separator: "-" | "_"): string {
  return name.replace(/[A-Z]/g, (letter) => separator + letter.toLowerCase());
}
