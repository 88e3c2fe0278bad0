/** The commands that take settings. `check` is `tasks check`, `stale` is `memory check`, and the last five belong to the bank. */
export type CommandName =
  | "explore"
  | "eval"
  | "run"
  | "bisect"
  | "generate"
  | "from-git"
  | "teach"
  | "doctor"
  | "demo"
  | "check"
  | "stale"
  | "freeze"
  | "record"
  | "search"
  | "tend"
  | "consolidate"
  | "mcp";

export const MEASURING = ["eval", "run", "bisect"] as const;
export const ATTEMPTING = ["explore", ...MEASURING] as const;
export const WITH_MODELS = [...ATTEMPTING, "generate", "from-git", "teach", "doctor", "demo"] as const;
export const WITH_SANDBOXES = [...WITH_MODELS, "check", "stale"] as const;
export const RETRIEVING = [...ATTEMPTING, "search", "mcp"] as const;
export const DISTILLING = ["explore", "run", "record", "mcp"] as const;

/** One setting. Its key in a table is its name in code. The flag and the key of rsi.toml are spelled from that, or from `flag`. */
export type Setting = {
  help: string;
  /** The commands that have its flag. */
  on: readonly CommandName[];
  /** Its heading in `--help`. */
  group?: string;
  flag?: string;
  default?: string | number | boolean;
  /** `rsi resume` may change it. */
  isResumable?: true;
} & (
  | { type: "text" | "path"; value: string }
  /** These may be repeated. Each of `pairs` is written as `KEY=VALUE`. */
  | { type: "names" | "pairs"; value: string }
  | { type: "integer" | "number"; value: string; min: number; max: number }
  | { type: "choice"; choices: readonly string[] }
  /** One that is on by default has only `--no-NAME`. One with a `negation` has both flags, and that is the second's help. */
  | { type: "switch"; negation?: string }
);

export type SettingTable = Record<string, Setting>;

export const integer = (min: number, max: number) => ({ type: "integer", value: "N", min, max }) as const;
export const number = (value: string, min: number, max: number) => ({ type: "number", value, min, max }) as const;
export const share = number("0..1", 0, 1);
export const text = (value: string) => ({ type: "text", value }) as const;
export const path = (value: string) => ({ type: "path", value }) as const;
export const names = (value: string) => ({ type: "names", value }) as const;
export const pairs = (value: string) => ({ type: "pairs", value }) as const;
export const choice = <const Choices extends string[]>(...choices: Choices) => ({ type: "choice", choices }) as const;
export const toggle = { type: "switch" } as const;

/** Gives some settings their heading, and their commands unless they name their own. */
export function group<const Rows extends Record<string, object>>(
  heading: string | undefined,
  on: readonly CommandName[],
  rows: Rows,
) {
  const entries = Object.entries(rows).map(([name, row]) => [name, { group: heading, on, ...row }]);
  return Object.fromEntries(entries) as { [Name in keyof Rows]: Rows[Name] & Pick<Setting, "on" | "group"> };
}

export type ValueOf<Row> = Row extends { choices: readonly (infer Choice)[] }
  ? Choice
  : Row extends { min: number }
    ? number
    : Row extends { type: "switch" }
      ? boolean
      : Row extends { type: "names" }
        ? string[]
        : Row extends { type: "pairs" }
          ? Record<string, string>
          : string;

/** The values of a table. Those with a default are always there. */
export type Values<Table> = {
  -readonly [Name in keyof Table as Table[Name] extends { default: unknown } ? Name : never]: ValueOf<Table[Name]>;
} & {
  -readonly [Name in keyof Table as Table[Name] extends { default: unknown } ? never : Name]?: ValueOf<Table[Name]>;
};
