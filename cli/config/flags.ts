import { type Command, InvalidArgumentError, Option } from "commander";
import { UserError } from "../../primitives/errors.ts";
import type { CommandName } from "../../runtime/run/setting-types.ts";
import { SETTING_NAMES, SETTINGS, type SettingName, spelled } from "./config.ts";

/** Gives a command the flags of the settings that name it, or of all that a resume may change. */
export function addSettings(command: Command, name: CommandName | "resume"): Command {
  for (const flag of SETTING_NAMES) {
    const setting = SETTINGS[flag];
    if (name === "resume" ? !setting.isResumable : !setting.on.includes(name)) continue;
    const negation = setting.type === "switch" && setting.negation;
    for (const option of [flagFor(flag), ...(negation ? [new Option(`--no-${spelled(flag, "-")}`, negation)] : [])])
      command.addOption(setting.group ? option.helpGroup(setting.group) : option);
  }
  return command;
}

/** The flag of a setting. It has no default of its own, so that rsi.toml can supply one. */
export function flagFor(name: SettingName, ownHelp?: string): Option {
  const setting = SETTINGS[name];
  const flag = `--${spelled(name, "-")}`;
  if (setting.type === "switch") return new Option(setting.default ? flag.replace("--", "--no-") : flag, setting.help);
  const namesDefault = setting.default !== undefined && !setting.help.includes("(default");
  const help = ownHelp ?? `${setting.help}${namesDefault ? ` (default: ${setting.default})` : ""}`;
  if (setting.type === "choice") return new Option(`${flag} <NAME>`, help).choices(setting.choices);
  const option = new Option(`${flag} <${setting.value}>`, help);
  if (setting.type === "names" || setting.type === "pairs") return option.argParser(collect);
  return "min" in setting ? option.argParser(numberParser(setting)) : option.argParser(requireText);
}

export function numberParser({ type, min, max }: { type: string; min: number; max: number }): (text: string) => number {
  return (text) => {
    const value = /^\d*\.?\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= min && value <= max && (type === "number" || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${type === "integer" ? "whole " : ""}number from ${min} to ${max}.`);
  };
}

export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, requireText(text)];
}

/** Refuses a flag that takes one value and is given two, where Commander would silently keep the last. */
export function refuseRepeats(command: Command): void {
  for (const option of command.options.filter(({ required, parseArg }) => required && parseArg !== collect)) {
    let first: string | undefined;
    command.on(`option:${option.name()}`, (value: string) => {
      first ??= value;
      if (value === first) return;
      const isCompared = ["--model", "--agent"].includes(option.long ?? "");
      throw new UserError(`${option.long} takes one value, and was given both "${first}" and "${value}".`, {
        fix: `Keep one of them.${isCompared ? " To compare the two, give `rsi eval` an --arm for each." : ""}`,
      });
    });
  }
  command.commands.forEach(refuseRepeats);
}

function requireText(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It is empty; give a value.");
}
