import type { Agent } from "../../adapters/agents/choice.ts";
import type { SkillSource } from "../../adapters/exports/skill-layout.ts";
import type { Model } from "../../adapters/models/model.ts";
import type { QuestionList } from "../../audits/journal/questions.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { messageOf } from "../../primitives/errors.ts";
import type { BankMethod } from "../../roles/bank/pipeline.ts";
import type { RoleContext } from "../../roles/context.ts";
import type { Backend } from "../../sandbox/contract.ts";
import type { Variables } from "../../sandbox/variables.ts";
import type { AgentPrograms } from "../agents/programs.ts";
import type { Budget } from "./budget.ts";
import type { Health } from "./faults.ts";
import type { LessonSupply } from "./lesson-supply.ts";
import type { Settings } from "./settings.ts";
/** What the parts of one run share. It has no state of the run: results travel as values, and the journal only records them. */
export interface Run extends RoleContext {
  id: string;
  workspace: Workspace;
  backend: Backend;
  memory: MemoryStore;
  /** The memory's commit when the run first began. */
  startCommit: string;
  settings: Settings;
  budget: Budget;
  health: Health;
  lessons: LessonSupply;
  /** Who makes its attempts, unless an arm names another. */
  agent: Agent;
  armModels: readonly Model[];
  programs: AgentPrograms;
  /** The memory as an outside agent gets it. */
  skillAt(commit: string): Promise<SkillSource>;
  /** The user's own judge and distiller for the bank, if any. */
  bankMethod: Pick<BankMethod, "judge" | "distiller">;
  /** Those of the workspace's branch, to which the roles add in practice. */
  questions: QuestionList;
  /** The text of `--rules`. */
  standard?: string;
  hostVariables: Variables;
  reset(): Promise<void>;
  /** Clean-ups that only the end of the run waits for. They never reject. */
  cleanups: Promise<unknown>[];
}

/** What it takes to start a sandbox and run a program there, which can be done before a run begins. */
export type SandboxHost = Pick<Run, "backend" | "settings" | "secretVariables" | "hostVariables"> & {
  secrets: Secrets;
  signal?: AbortSignal;
};

export function warn({ journal }: Run, message: string): void {
  journal.append({ type: "run.warned", message });
}

/** A leftover is worth a warning, but not the loss of a result. */
export async function release(run: Run, resource: AsyncDisposable | undefined): Promise<void> {
  try {
    await resource?.[Symbol.asyncDispose]();
  } catch (error) {
    if (!run.signal.aborted) warn(run, `Something is left for \`rsi clean\`: ${messageOf(error)}`);
  }
}
