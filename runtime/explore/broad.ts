import type { Task } from "../../adapters/tasks/task.ts";
import type { Project } from "../../audits/journal/plan.ts";
import { UserError } from "../../primitives/errors.ts";
import { count } from "../../primitives/text.ts";
import type { History } from "../../roles/curriculum/briefing.ts";
import { Curriculum } from "../../roles/curriculum/curriculum.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { sourceFor, withoutHeldOutGraders } from "../learning/feedback-plan.ts";
import { drive } from "../run/drive.ts";
import { executeRun } from "../run/execute.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { type RunOptions, type RunPlan, settingsIn } from "../run/run-plan.ts";
import { type Settings, withDefaults } from "../run/settings.ts";
import { broadMachine } from "./broad-machine.ts";
import type { Exploration } from "./exploration.ts";
import { type ExploreReport, type ExploreRequest, type ExploreResult, planExploration } from "./exploration-plan.ts";
import { byCurriculum, byList } from "./planners.ts";
export type BroadOptions = BroadRequest & RunOptions;

interface BroadRequest extends ExploreRequest {
  /** Where projects run, unless there are practice tasks. */
  environment: Environment;
  /** Practice tasks: those with a grader are attempted first. The Curriculum sees their instructions, and builds projects in their environments. */
  tasks?: readonly Task[];
}

/** Practises in waves of projects that the Curriculum writes for a goal. */
export async function exploreBroad(options: BroadOptions): Promise<ExploreResult> {
  return executeRun(await planBroad(options), options);
}

export async function planBroad(options: BroadRequest): Promise<RunPlan<ExploreReport>> {
  const { goal = "", heldOut } = options;
  const tasks = withoutHeldOutGraders(options.tasks ?? [], heldOut);
  const fixed = options.fixedProjects && withoutHeldOutGraders(options.fixedProjects, heldOut);
  if (!goal.trim() && tasks.length === 0 && !fixed)
    throw new UserError("No goal is given.", { fix: 'Pass --goal "what to get good at", or set goal in rsi.toml.' });
  const settings = settingsIn(options, { projects: fixed?.length });
  const { projects } = withDefaults(settings);
  const episodes = Math.min(projects, fixed?.length ?? projects);
  const gradedUnder = (feedback: Settings["feedback"]): Task[] =>
    tasks.filter(({ grade }) => grade && feedback === "grader");
  const environments = tasks.length > 0 ? tasks.map((task) => task.environment) : [options.environment];
  const environmentOf = (project?: Project): Environment =>
    tasks.find(({ name }) => name === project?.environment)?.environment ?? (environments[0] as Environment);

  async function explore(run: Run, exploration: Exploration, history: History): Promise<Fault | undefined> {
    const { concurrency, curriculumMemory } = run.settings;
    const waveSize = Math.min(concurrency, projects);
    const setup = { environmentOf, tasks, seesMemory: curriculumMemory !== "none" };
    const planner = fixed
      ? byList(run, fixed, waveSize)
      : byCurriculum(run, new Curriculum(run, { mode: "broad", goal, history, tasks, waveSize }), setup);
    const [unattempted, planned] = [gradedUnder(run.settings.feedback), [] as Task[]];
    const { machines } = run.backend.capabilities;
    async function plan(remaining: number): Promise<string[]> {
      const wave = unattempted.splice(0, concurrency);
      if (wave.length > 0) return exploration.setTasks(wave, 1);
      if (planned.length === 0) planned.push(...(await planner({ remaining, ...exploration.takeNews() })).projects);
      // Each candidate holds its machine until it has learned, so a larger plan makes several waves.
      return exploration.setProjects(planned.splice(0, machines ?? planned.length), tasks);
    }
    return (
      await drive(broadMachine, { practice: exploration, plan, projects: projects + unattempted.length, concurrency })
    ).fault;
  }

  const { length: graded } = gradedUnder(sourceFor(settings, tasks));
  const summary = `Explore broadly, with ${graded > 0 ? `${count(graded, "graded task")} and then ` : ""}at most ${count(episodes, fixed ? "fixed project" : "project")}.`;
  return planExploration(
    { ...options, fixedProjects: fixed },
    {
      kind: "broad",
      summary,
      settings,
      size: { episodes: episodes + graded, plans: fixed ? 0 : projects },
      tasks,
      environments,
      explore,
    },
  );
}
