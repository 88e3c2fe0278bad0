import { type Command, Option } from "commander";
import type { CommandName } from "../../runtime/run/setting-types.ts";
import { addSettings } from "../config/flags.ts";

export const at = (): Option => new Option("--at <COMMIT>", "a commit or a snapshot, if not the latest memory");
export const branch = (): Option => new Option("--branch <NAME>", "the branch of the memory, if not main");
export const dryRun = (): Option => new Option("--dry-run", "print the plan and its ceiling, and run nothing");

/** Adds a subcommand with `--json`, and with the flags of the settings that are declared for `settings`. */
export function command(
  parent: Command,
  usage: string,
  description: string,
  settings?: CommandName | "resume",
): Command {
  const child = parent.command(usage).description(description);
  if (settings) addSettings(child, settings);
  return child.option("--json", "print the result as one JSON document");
}
