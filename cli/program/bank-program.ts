import type { Command } from "commander";
import { addSettings } from "../config/flags.ts";
import { branch, command } from "./builders.ts";

export function addBank(rsi: Command): void {
  const load = () => import("../commands/bank.ts");
  const bank = rsi.command("bank").description("record, search and tend the lessons of the reasoning bank");
  const frozen = ["--frozen <NAME>", "read this snapshot, not the latest memory"] as const;
  command(
    bank,
    "record [FILE]",
    "judge and distil trajectories, given as JSON in a file or on standard input",
    "record",
  )
    .option("--log <FILE>", "take the last turn of this session log of Claude Code or Codex")
    .action(async (file, flags) => (await load()).record(file, flags));
  command(bank, "search [TEXT...]", "retrieve the lessons for a task, given here or on standard input", "search")
    .option(...frozen)
    .action(async (words, flags) => (await load()).search(words, flags));
  command(bank, "list", "list the lessons", "tend")
    .option(...frozen)
    .option("--withheld", "only those that are withheld, since they contradict each other")
    .action(async (flags) => (await load()).list(flags));
  command(
    bank,
    "consolidate",
    "prune, flag contradictions, and remove or merge near copies, in one commit",
    "consolidate",
  )
    .option("--dry-run", "show what it would do, and change nothing")
    .action(async (flags) => (await load()).consolidate(flags));
  command(
    bank,
    "settle <ID...>",
    "keep these withheld lessons, and delete the others that contradict them",
    "tend",
  ).action(async (ids, flags) => (await load()).settle(ids, flags));
  command(bank, "import <FILE>", "add ReasoningBank's JSON Lines, whole or not at all", "tend").action(
    async (file, flags) => (await load()).importFile(file, flags),
  );
  command(bank, "export [FILE]", "write ReasoningBank's JSON Lines to a new file, or to standard output", "tend")
    .option(...frozen)
    .action(async (file, flags) => (await load()).exportFile(file, flags));
  const mcp = rsi
    .command("mcp")
    .description("serve the lessons and the notes to other agents, over MCP on standard input and output");
  addSettings(mcp, "mcp")
    .option("--frozen <NAME>", "serve this snapshot, read-only")
    .action(async (flags) => (await import("../commands/mcp.ts")).mcp(flags));
  for (const child of [...bank.commands, mcp])
    child.addOption(branch()).option("--workspace <DIR>", "the workspace, if not the current folder");
}
