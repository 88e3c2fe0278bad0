import type { Task } from "../../adapters/tasks/task.ts";
import { count } from "../../primitives/text.ts";
import type { History } from "../../roles/curriculum/briefing.ts";
import { Curriculum } from "../../roles/curriculum/curriculum.ts";
import { withoutHeldOutGraders } from "../learning/feedback-plan.ts";
import { drive } from "../run/drive.ts";
import { executeRun } from "../run/execute.ts";
import { type Fault, worseFault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { type RunOptions, type RunPlan, settingsIn } from "../run/run-plan.ts";
import { withDefaults } from "../run/settings.ts";
import { type Decision, deepMachine } from "./deep-machine.ts";
import type { Exploration } from "./exploration.ts";
import { type ExploreReport, type ExploreRequest, type ExploreResult, planExploration } from "./exploration-plan.ts";
import { byCurriculum, byList, type Planner } from "./planners.ts";
export type DeepOptions = DeepRequest & RunOptions;

interface DeepRequest extends ExploreRequest {
  targets: readonly Task[];
}

/** Works on each target in turn, with practice chosen to remove the Actor's bottleneck on it. */
export async function exploreDeep(options: DeepOptions): Promise<ExploreResult> {
  return executeRun(await planDeep(options), options);
}

export async function planDeep(options: DeepRequest): Promise<RunPlan<ExploreReport>> {
  const { goal = "", heldOut } = options;
  const targets = withoutHeldOutGraders(options.targets, heldOut);
  const fixedProjects = options.fixedProjects && withoutHeldOutGraders(options.fixedProjects, heldOut);
  const settings = settingsIn(options);
  const { cycles } = withDefaults(settings);

  async function explore(run: Run, exploration: Exploration, history: History): Promise<Fault | undefined> {
    const fixed = fixedProjects && byList(run, fixedProjects, 1);
    let worst: Fault | undefined;
    for (const target of targets) {
      const setup = { environmentOf: () => target.environment, seesMemory: run.settings.curriculumMemory !== "none" };
      const planner =
        fixed ?? byCurriculum(run, new Curriculum(run, { mode: "deep", goal, history, target, targets }), setup);
      const fault = await pursue(run, exploration, { target, planner });
      worst = fault ? worseFault(worst, fault) : worst;
      if (worst?.kind === "stopped" || worst?.kind === "bug") break;
    }
    return worst;
  }

  return planExploration(
    { ...options, fixedProjects },
    {
      kind: "deep",
      summary: `Explore ${count(targets.length, "target")} in depth, with at most ${count(cycles, "cycle")} each.`,
      settings,
      // Each cycle has one episode, and the target is attempted before the first and after the last.
      size: { episodes: targets.length * (cycles + 2), plans: fixedProjects ? 0 : targets.length * cycles },
      tasks: targets,
      environments: targets.map((target) => target.environment),
      explore,
    },
  );
}

async function pursue(
  { settings }: Run,
  exploration: Exploration,
  { target, planner }: { target: Task; planner: Planner },
): Promise<Fault | undefined> {
  let attempts = 0;
  const setTarget = async (): Promise<string> => (await exploration.setTasks([target], ++attempts))[0] as string;
  async function consult(remaining: number): Promise<Decision> {
    const { decision, projects } = await planner({ remaining, ...exploration.takeNews() });
    const [id = ""] = await exploration.setProjects(projects, [target]);
    return decision === "practice" ? { decision, id } : { decision };
  }
  // Each target has a Curriculum of its own, which does not hear how the last one ended.
  exploration.takeNews();
  const { cycles, afterPass } = settings;
  return (await drive(deepMachine, { practice: exploration, setTarget, consult, cycles, afterPass })).fault;
}
