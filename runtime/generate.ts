import { cp } from "node:fs/promises";
import { join } from "node:path";
import { Curriculum } from "../roles/curriculum.ts";
import type { Environment } from "../sandbox/contract.ts";
import { createBroadMachine } from "./broad-machine.ts";
import { conduct } from "./conduct.ts";
import { drive } from "./drive.ts";
import { byCurriculum } from "./planners.ts";
import type { Run, RunOptions, RunResult } from "./run.ts";

const TASKS_PER_PLAN = 4;

export interface GenerateOptions extends RunOptions {
  goal: string;
  environment: Environment;
  count: number;
  /** Gets a folder for each task. */
  out: string;
}

export interface GenerateResult extends RunResult {
  out: string;
  asked: number;
  written: { task: string; instruction: string }[];
}

/** Has a fresh Curriculum, which sees no memory and no earlier project, write held-out tasks. */
export function generateTasks(options: GenerateOptions): Promise<GenerateResult> {
  const { goal, environment, count, out } = options;
  const written: GenerateResult["written"] = [];

  /** It is a broad exploration whose projects are kept in place of being practised. */
  async function perform(run: Run): Promise<string | undefined> {
    const history = { episodes: [], hypotheses: [] };
    const curriculum = new Curriculum(run, {
      mode: "generate",
      goal,
      history,
      tasks: [],
      waveSize: Math.min(count, TASKS_PER_PLAN),
    });
    const planner = byCurriculum(run, curriculum, { environmentOf: () => environment, seesMemory: false });
    const machine = createBroadMachine({
      async plan(remaining) {
        const { projects } = await planner({ remaining, since: [] });
        for (const { name, folder, instruction } of projects) {
          await cp(folder, join(out, name), { recursive: true, force: false, verbatimSymlinks: true });
          written.push({ task: name, instruction });
        }
        return projects.map(({ name }) => name);
      },
      practise: async () => [],
      learn: async () => {},
      gate: async () => {},
    });
    const { error } = await drive(machine, { projects: count });
    return (
      error ??
      (written.length === 0
        ? "The Curriculum stopped without writing a task. Start again with a goal that says more."
        : undefined)
    );
  }
  return conduct(options, {
    kind: "generate",
    memory: "notes",
    tasks: [],
    particulars: { goal, count },
    perform,
    report: async () => ({ out, asked: count, written }),
  });
}
