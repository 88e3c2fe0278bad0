import { InvalidArgumentError, Option } from "commander";
import { CONSOLIDATION_DEFAULTS } from "../runtime/bank/settings.ts";
import { DEFAULTS } from "../runtime/settings.ts";
import { KUBERNETES_DEFAULTS } from "../sandbox/kubernetes/options.ts";
import { SETTINGS, type SettingName, type Spec, spelled } from "./options.ts";

/** The flag of a setting. It has no default of its own, so that rsi.toml can supply one. */
export function flagFor(name: SettingName, help?: string): Option {
  const spec: Spec = SETTINGS[name];
  const fallback = (
    {
      ...DEFAULTS,
      ...CONSOLIDATION_DEFAULTS,
      maxAgeDays: CONSOLIDATION_DEFAULTS.maxPatternAgeDays,
      podDeadline: KUBERNETES_DEFAULTS.deadlineMinutes,
      scheduleTimeout: KUBERNETES_DEFAULTS.scheduleTimeoutSeconds,
      stepTimeout: DEFAULTS.stepTimeoutSeconds,
      maxCost: DEFAULTS.maxCostUsd,
    } as Record<string, unknown>
  )[name];
  const flag = `--${spelled(name, "-")}`;
  const text = help ?? `${spec.help}${fallback && !spec.help.includes("(default") ? ` (default: ${fallback})` : ""}`;
  if (spec.type === "switch") return new Option(spec.isOn ? flag.replace("--", "--no-") : flag, text);
  if (spec.type === "choice") return new Option(`${flag} <NAME>`, text).choices(spec.choices);
  const option = new Option(`${flag} <${spec.value}>`, text);
  if (spec.type === "names") return option.argParser(collect);
  return "min" in spec ? option.argParser(numberParser(spec)) : option.argParser(requireText);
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

function requireText(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It is empty; give a value.");
}
