import { loadTasks } from "../../adapters/tasks/harbor.ts";
import type { Workspace } from "../../audits/workspace.ts";
import { UserError } from "../../errors.ts";
import { type ExploreResult, exploreBroad, exploreDeep } from "../../runtime/explore.ts";
import { configure, goalOf, required } from "../config.ts";
import { workspaceAt } from "../here.ts";
import { type Config, spelled } from "../options.ts";
import { describeExploration } from "../results.ts";
import { conclude, type Replayed, supervise } from "../supervise.ts";
import type { OutputFlags } from "../terminal.ts";
import { environmentOf, modelsOf, runOptionsOf, tasksAt } from "../wiring.ts";

export async function explore(flags: Config & OutputFlags & { broad?: boolean; deep?: boolean }): Promise<void> {
  if (Boolean(flags.broad) === Boolean(flags.deep)) {
    throw new UserError("An exploration is either broad or deep.", {
      fix: "Pass --broad to practise towards a goal, or --deep to work on targets.",
    });
  }
  const [mode, foreign] = flags.broad
    ? (["broad", ["cycles", "afterPass"]] as const)
    : (["deep", ["projects", "environment", "image"]] as const);
  const misplaced = foreign.find((name) => flags[name] !== undefined);
  if (misplaced) {
    throw new UserError(`--${spelled(misplaced, "-")} does not apply to a ${mode} exploration.`, {
      fix: "Leave it out.",
    });
  }
  const { tasks, ...rest } = flags;
  const workspace = workspaceAt();
  const config = configure(workspace.folder, { ...rest, [flags.broad ? "practiceTasks" : "targets"]: tasks });
  conclude(flags, await (flags.broad ? broad : deep)(workspace, config), describeExploration);
}

export async function broad(workspace: Workspace, config: Config): Promise<ExploreResult & Replayed> {
  const tasks = await tasksAt(config.practiceTasks);
  const goal =
    tasks.length > 0 ? goalOf(config) : required(goalOf(config), "goal", '--goal "what to get good at"', "goal");
  const environment = environmentOf(workspace, config);
  const heldOut = await tasksAt(config.heldOut);
  const models = await modelsOf(workspace, config);
  const options = await runOptionsOf(
    workspace,
    config,
    tasks.length > 0 ? tasks.map((task) => task.environment) : [environment],
  );
  return supervise(exploreBroad, { ...options, models, goal, environment, tasks, heldOut, projects: config.projects });
}

export async function deep(workspace: Workspace, config: Config): Promise<ExploreResult & Replayed> {
  const targets = await loadTasks(required(config.targets, "target", "--tasks PATH", "targets"));
  const goal = goalOf(config);
  const heldOut = await tasksAt(config.heldOut);
  const models = await modelsOf(workspace, config);
  const options = await runOptionsOf(
    workspace,
    config,
    targets.map((task) => task.environment),
  );
  return supervise(exploreDeep, {
    ...options,
    models,
    goal,
    targets,
    heldOut,
    cycles: config.cycles,
    afterPass: config.afterPass,
  });
}
