import { publishProject } from "../../adapters/tasks/harbor/publish.ts";
import { count } from "../../primitives/text.ts";
import { Curriculum } from "../../roles/curriculum/curriculum.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { byCurriculum } from "../explore/planners.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { type PlanOptions, type RunPlan, type RunResult, settingsIn } from "../run/run-plan.ts";

const TASKS_PER_PLAN = 4;

export interface GenerateRequest extends PlanOptions {
  goal: string;
  environment: Environment;
  count: number;
  /** Gets a folder for each task. */
  out: string;
}

interface GenerateReport {
  out: string;
  asked: number;
  written: { task: string; instruction: string }[];
}

export type GenerateResult = RunResult & GenerateReport;

/** Has a fresh Curriculum, which sees no memory and no earlier project, write held-out tasks. */
export async function planGeneration(options: GenerateRequest): Promise<RunPlan<GenerateReport>> {
  const { goal, environment, count: asked, out } = options;
  const written: GenerateReport["written"] = [];

  async function perform(run: Run): Promise<Fault | undefined> {
    const history = { episodes: [], hypotheses: [] };
    const curriculum = new Curriculum(run, {
      mode: "generate",
      goal,
      history,
      tasks: [],
      waveSize: Math.min(asked, TASKS_PER_PLAN),
    });
    const planner = byCurriculum(run, curriculum, { environmentOf: () => environment, seesMemory: false });
    while (written.length < asked) {
      const { projects } = await planner({ remaining: asked - written.length, news: [], undone: [], episodes: [] });
      if (projects.length === 0) break;
      for (const project of projects) {
        await publishProject(project, out);
        written.push({ task: project.name, instruction: project.instruction });
      }
    }
    if (written.length > 0) return undefined;
    return {
      kind: "role",
      message: "The Curriculum stopped without writing a task. Start again with a goal that says more.",
    };
  }

  return {
    kind: "generate",
    summary: `Write ${count(asked, "held-out task")} to ${out}.`,
    settings: settingsIn(options, { memory: "notes" }),
    size: { episodes: 0, plans: asked },
    tasks: [],
    environments: [environment],
    does: { usesModels: true },
    recorded: { goal, count: asked },
    perform,
    report: async () => ({ out, asked, written }),
  };
}
