import { runsBehind } from "../../memory-dir/log.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { RunState } from "../journal/run-state.ts";
import { sumOf, tokensOf, type Usage } from "../journal/spending.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { ArmSummary, Comparison } from "./comparison.ts";

/** What it took to make a memory: the whole of every run that has a commit in its history. */
export interface Investment {
  runs: string[];
  commits: number;
  /** Null if this workspace lacks the journal of such a run, as a clone does. */
  usage: Usage | null;
}

export interface Payback {
  /** Tokens stand in where a price is unknown. */
  unit: "costUsd" | "tokens";
  /** What exploring cost beyond the other arm's exploring, and what each attempt saves. */
  invested: number;
  saving: number;
  /** Whether the interval of that saving leaves out zero. */
  isCertain: boolean;
  /** After how many tasks the savings equal what was invested. Null for never. */
  tasks: number | null;
  /** The same for tasks done to full credit, failed attempts being paid for too. Absent if the other arm did none. */
  solvedTasks?: number | null;
}

export async function investmentIn(
  workspace: Workspace,
  memory: MemoryStore,
  commit: string | null,
): Promise<Investment> {
  const commits = commit ? await runsBehind(memory, commit) : [];
  const runs = [...new Set(commits)].reverse();
  const known = workspace.runs();
  const usages: Usage[] = [];
  for (const run of runs.filter((run) => known.includes(run)))
    usages.push((await RunState.read(workspace.journalOf(run))).usage);
  return { runs, commits: commits.length, usage: usages.length === runs.length ? sumOf(usages) : null };
}

/** Null if the exploration or the attempts were not measured. */
export function paybackOf(
  { arms: { memory, baseline }, changes }: Comparison,
  own: Investment,
  other: Investment,
): Payback | null {
  if (!baseline || !changes || !own.usage || !other.usage) return null;
  const measures = [
    ["costUsd", own.usage.costUsd, other.usage.costUsd],
    ["tokens", tokensOf(own.usage), tokensOf(other.usage)],
  ] as const;
  for (const [unit, spent, spentOnOther] of measures) {
    const { difference, low, high } = changes[unit];
    if (spent === null || spentOnOther === null || difference === null) continue;
    const invested = spent - spentOnOther;
    const after = (saving: number): number | null => (saving > 0 ? Math.ceil(Math.max(0, invested) / saving) : null);
    const perSolved = (arm: ArmSummary): number => (arm[unit] as number) / (arm.fullCredit as number);
    return {
      unit,
      invested,
      saving: 0 - difference,
      isCertain: (low ?? 0) > 0 || (high ?? 0) < 0,
      tasks: after(-difference),
      solvedTasks: baseline.fullCredit ? after(perSolved(baseline) - perSolved(memory)) : undefined,
    };
  }
  return null;
}
