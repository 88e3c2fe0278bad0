import { pick } from "es-toolkit/object";
import { parseAgent, usesModel } from "../../adapters/agents/choice.ts";
import type { Part } from "../../adapters/tasks/load.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { isExploration, type RunKind } from "../../audits/journal/events.ts";
import { placesOfImport, readImported } from "../../audits/memory/importing.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import type { ArmChoice } from "../../runtime/evaluate/arms.ts";
import { planBisect } from "../../runtime/evaluate/bisect.ts";
import { type EvaluateResult, planEvaluation } from "../../runtime/evaluate/evaluate.ts";
import { planTasks } from "../../runtime/evaluate/run-tasks.ts";
import { planBroad } from "../../runtime/explore/broad.ts";
import { planDeep } from "../../runtime/explore/deep.ts";
import type { ExploreRequest } from "../../runtime/explore/exploration-plan.ts";
import { commitBefore } from "../../runtime/repository/code-news.ts";
import type { PlanOptions, RunPlan } from "../../runtime/run/run-plan.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { planTasksFromGit } from "../../runtime/tasks/from-git.ts";
import { planGeneration } from "../../runtime/tasks/generate.ts";
import { planMending } from "../../runtime/teach/mend-plan.ts";
import { type Config, settingsFrom } from "../config/config.ts";
import { goalOf, required } from "../config/rsi-toml.ts";
import { describeOpenQuestions } from "../output/question-text.ts";
import { requireFolderOrNothing } from "../output/report-files.ts";
import type { RunOutput } from "../output/result-text.ts";
import {
  describeAttempts,
  describeBisect,
  describeExploration,
  describeGeneration,
  describeMending,
  describeReplay,
  describeTasksFromGit,
} from "../output/result-text.ts";
import { evaluationSections } from "../output/run-text.ts";
import { toTerminal } from "../output/sections.ts";
import { invocationsIn } from "../wiring/host.ts";
import { environmentOf, repositoryOptionsOf } from "../wiring/openers.ts";
import { heldOutOf, tasksAt } from "../wiring/task-sources.ts";
import type { Invocation } from "./invocation.ts";

/** All that the command knows of one kind of run. */
interface Kind {
  /** The paths from which it loads tasks. */
  taskPaths(invocation: Invocation): (string | undefined)[];
  /** Reads its inputs, and has the runtime plan it. */
  plan(common: PlanOptions, invocation: Invocation): Promise<RunPlan>;
  describe(result: never): string;
}

export const RUN_KINDS: Record<RunKind, Kind> = {
  broad: {
    taskPaths: ({ config }) => [config.practiceTasks, config.projectsFrom, config.heldOut, config.repo && config.tasks],
    async plan(common, { config, from }) {
      const inputs = await explorationInputs(config, config.practiceTasks);
      const tasks = inputs.fixedProjects ? [] : await tasksAt(config, config.practiceTasks, "practice");
      return planBroad({
        ...common,
        ...inputs,
        from,
        tasks,
        environment: await environmentOf(common.workspace, {
          ...config,
          ref: await practiceRefOf(config, inputs.heldOut),
        }),
      });
    },
    describe: describeExploration,
  },
  deep: {
    taskPaths: ({ config }) => [config.targets, config.projectsFrom, config.heldOut],
    async plan(common, { config, from }) {
      const targets = await tasksAt(config, required(config.targets, "target", "--tasks PATH", "targets"), "practice");
      return planDeep({ ...common, ...(await explorationInputs(config, config.targets)), from, targets });
    },
    describe: describeExploration,
  },
  eval: {
    taskPaths: ({ config }) => [config.tasks],
    async plan(common, { config, arms, out, verifier }) {
      if (out) requireFolderOrNothing(out);
      return planEvaluation({ ...common, ...(arms as ArmChoice), verifier, tasks: await measuredTasks(config) });
    },
    describe: (result: EvaluateResult) => toTerminal(evaluationSections(result)),
  },
  bisect: {
    taskPaths: ({ config }) => [config.tasks],
    plan: async (common, { config, range }) =>
      planBisect({ ...common, ...(range as Required<Invocation>["range"]), tasks: await measuredTasks(config) }),
    describe: describeBisect,
  },
  run: {
    taskPaths: ({ config, learn }) => [config.tasks, learn ? config.heldOut : undefined],
    async plan(common, { config, snapshot, verifier, learn, names }) {
      const tasks = await measuredTasks(config, learn ? "practice" : "held-out", names);
      const heldOut = learn ? await heldOutOf(config, config.tasks) : [];
      // A `scale` in rsi.toml is meant for the Actor.
      const settings = {
        ...common.settings,
        ...(!usesModel(parseAgent(config.agent)) && !learn && { scale: undefined }),
      };
      return planTasks({ ...common, settings, tasks, snapshot, verifier, learn, heldOut });
    },
    describe: describeAttempts,
  },
  generate: {
    taskPaths: () => [],
    async plan(common, { config, out = "", count = 0 }) {
      const goal = required(goalOf(config), "goal", '--goal "what to get good at"', "goal");
      // The new tasks may land inside the environment, and no later one is to hold them.
      return planGeneration({
        ...common,
        goal,
        count,
        out,
        environment: await environmentOf(common.workspace, config, [out]),
      });
    },
    describe: describeGeneration,
  },
  "from-git": {
    taskPaths: () => [],
    async plan(common, { config, out = "", count = 0, rewrites = false }) {
      const repo = required(config.repo, "repository", "--repo PATH", "repo");
      const test = required(config.test, "test command", "--test COMMAND", "test");
      // What was imported is left out when a task is loaded, and is no part of the task itself.
      const code = { ...(await repositoryOptionsOf(common.workspace, config, [out])), test, imported: undefined };
      return planTasksFromGit({ ...common, repo, code, count, split: config.split, rewrites, out });
    },
    describe: describeTasksFromGit,
  },
  teach: {
    taskPaths: () => [],
    async plan(common, { config, statements = [] }) {
      // The environment may have been given by flags alone.
      const explored = (await invocationsIn(common.workspace)).findLast(({ kind }) => isExploration(kind))?.config;
      const named =
        config.environment || config.repo || config.image || !explored
          ? config
          : {
              ...config,
              ...pick(explored, ["environment", "image", "include", "repo", "setup", "test", "dockerfile"]),
            };
      const ref = await practiceRefOf(named, named.repo ? await heldOutOf(named) : []);
      return planMending({
        ...common,
        statements,
        environment: await environmentOf(common.workspace, { ...named, ref }),
      });
    },
    describe: describeMending,
  },
};

export async function planRun(workspace: Workspace, invocation: Invocation, resume?: string): Promise<RunPlan> {
  const { places, blobs } = await readImported(workspace);
  // An arm's folder must stay out of the sandboxes, just as if it had been imported.
  const folders = (invocation.arms?.arms ?? []).flatMap(({ memory }) =>
    typeof memory === "string" ? [] : memory.path,
  );
  const config = { ...invocation.config, imported: { places: [...places, ...folders.flatMap(placesOfImport)], blobs } };
  return RUN_KINDS[invocation.kind].plan(
    { workspace, resume, agentProgram: config.agentProgram, settings: settingsFrom(RUN_SETTINGS, config) },
    { ...invocation, config },
  );
}

/** Practice runs on code from before the tasks that are held out or measured, since later code holds their answers. */
async function practiceRefOf(config: Config, heldOut: readonly Task[] = []): Promise<string | undefined> {
  if (!config.repo || config.ref) return config.ref;
  return commitBefore(config.heldOut ? heldOut : await tasksAt(config, config.tasks));
}

export function describeResult(result: RunOutput): string {
  const body = [RUN_KINDS[result.kind].describe(result as never), ...describeOpenQuestions(result.questions)].join(
    "\n\n",
  );
  return result.replay ? `${body}\n${describeReplay(result.replay.differences)}` : body;
}

function measuredTasks(config: Config, part: Part = "held-out", names?: string[]): Promise<Task[]> {
  return tasksAt(config, required(config.tasks, "task", "--tasks PATH", "tasks"), part, {
    names,
    keepsUnsupported: part === "held-out",
  });
}

async function explorationInputs(
  config: Config,
  practised: string | undefined,
): Promise<Omit<ExploreRequest, keyof PlanOptions>> {
  const { projectsFrom } = config;
  return {
    goal: goalOf(config),
    heldOut: await heldOutOf(config, practised),
    fixedProjects: projectsFrom
      ? await tasksAt({ ...config, only: undefined, limit: undefined }, projectsFrom, "practice")
      : undefined,
  };
}
