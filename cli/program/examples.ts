import type { Command } from "commander";

/** A command's help shows those that start with its name. */
export const EXAMPLES = [
  "rsi demo",
  "rsi demo --model anthropic/claude-opus-5-5",
  "rsi init my-workspace",
  "rsi trust",
  "rsi doctor --model anthropic/claude-opus-5-5",
  "rsi tasks check terminal-bench --only '!*-gpu'",
  "rsi tasks check held-out --run",
  "rsi tasks generate --count 12 --out held-out",
  "rsi explore --broad --goal-file mistakes.md --environment tool --max-cost 10",
  "rsi explore --deep --tasks targets --gate",
  "rsi explore --broad --tasks practice --check 'make lint' --rules review.md",
  "rsi questions",
  "rsi teach 'A week starts on Sunday.' --question 3f9a1c2e",
  "rsi teach 'Refunds must not count.' --episode last/revenue --verdict fail",
  "rsi teach --logs ~/.codex/sessions --dry-run",
  "rsi freeze v1",
  "rsi eval --frozen v1 --tasks held-out --trials 3",
  "rsi eval --frozen v1 --until-clear --no-verifier --max-cost 20",
  "rsi eval --frozen v1 --tasks swe-bench.jsonl --split 0.3 --limit 50",
  "rsi eval --frozen v2 --against v1 --fail-on-regression",
  "rsi run --tasks held-out --agent oracle",
  "rsi run --tasks stream --learn --scale parallel:3",
  "rsi resume --max-cost 50",
  "rsi clean",
  "rsi runs last",
  "rsi runs last --export atif --out trajectories",
  "rsi view",
  "rsi view --out review",
  "rsi audit log -p --verdict fail",
  "rsi audit show v1",
  "rsi audit diff v1 v2",
  "rsi audit blame imports.md",
  "rsi audit verify",
  "rsi audit revert 3f9a1c2e --reason 'Too broad a rule'",
  "rsi audit usage",
  "rsi audit bisect --tasks held-out/dock-note --good v1 --bad v2",
  "rsi memory ls --at v1",
  "rsi memory cat imports.md",
  "rsi memory import team-notes",
  "rsi memory export .claude/skills/our-tool --format skills --at v1",
  "rsi bank record trajectory.json",
  "rsi bank search 'Import the orders of March'",
  "rsi bank list --withheld",
  "rsi bank consolidate --dry-run",
  "rsi bank settle 3f9a1c2e77d2b401",
  "rsi bank import bank.jsonl",
  "rsi bank export bank.jsonl --frozen v1",
  "rsi mcp --frozen v1",
  "rsi prompts verifier",
];

export function addExamples(command: Command, path = command.name()): void {
  const shown = command.parent ? EXAMPLES.filter((line) => `${line} `.startsWith(`${path} `)) : EXAMPLES.slice(0, 3);
  command.addHelpText(
    "after",
    `\nExample${shown.length > 1 ? "s" : ""}:\n${shown.map((line) => `  ${line}`).join("\n")}`,
  );
  for (const child of command.commands) addExamples(child, `${path} ${child.name()}`);
}
