import { join } from "node:path";
import { openModel } from "../adapters/models/registry.ts";
import { loadEnvironment, loadTasks } from "../adapters/tasks/harbor.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { Workspace } from "../audits/workspace.ts";
import type { Models } from "../roles/context.ts";
import { Prompts } from "../roles/prompts.ts";
import type { RunOptions } from "../runtime/run.ts";
import { findBackend } from "../sandbox/choice.ts";
import type { Backend, Environment } from "../sandbox/contract.ts";
import { required } from "./config.ts";
import { keysFor, variablesFor } from "./host.ts";
import type { Config } from "./options.ts";

function taskPaths({ tasks, targets, practiceTasks, heldOut }: Config): string[] {
  return [tasks, targets, practiceTasks, heldOut].flatMap((path) => path ?? []);
}

export async function tasksAt(path: string | undefined): Promise<Task[]> {
  return path ? loadTasks(path) : [];
}

/** The environment may be a whole repository that also holds the workspace, whose keys and graders stay out. */
export function environmentOf(workspace: Workspace, config: Config): Environment {
  const own = [".rsi", ".env", "rsi.toml"].map((name) => join(workspace.folder, name));
  const without = [...own, ...taskPaths(config)];
  const folder = config.environment ? { path: config.environment, without } : undefined;
  return loadEnvironment(folder, config.image);
}

export async function modelsOf(workspace: Workspace, config: Config): Promise<Models> {
  const actor = required(config.model, "model", "--model MODEL, such as anthropic/claude-opus-5-5", "model");
  const names = {
    actor,
    verifier: config.verifierModel,
    curriculum: config.curriculumModel,
    vision: config.visionModel,
  };
  // The base URL is for one provider only, so that no other provider's key is sent there.
  const served = Object.values(names).some((name) => name?.startsWith("compat/")) ? "compat" : actor.split("/")[0];
  const variables = variablesFor(workspace);
  const models: Record<string, unknown> = {};
  for (const [role, name] of Object.entries(names)) {
    if (name)
      models[role] = await openModel(name, {
        variables,
        baseUrl: name.startsWith(`${served}/`) ? config.baseUrl : undefined,
      });
  }
  return models as unknown as Models;
}

export function backendFor(
  workspace: Workspace,
  config: Config,
  environments: readonly Environment[],
): Promise<Backend> {
  return findBackend({
    name: config.sandbox === "auto" ? undefined : config.sandbox,
    environments,
    workspace: workspace.folder,
    masked: taskPaths(config),
    variables: process.env,
  });
}

/** All but the models. The sandbox comes last, since it may have an image to build. Nothing is stored yet. */
export async function runOptionsOf(
  workspace: Workspace,
  config: Config,
  environments: readonly Environment[],
): Promise<Omit<RunOptions, "models">> {
  const {
    concurrency,
    maxSteps,
    stepTimeout,
    contextTokens,
    evidenceRounds,
    verifierView,
    network,
    memoryBudgetKb,
    onLeak,
  } = config;
  await workspace.findMemory();
  return {
    workspace,
    settings: {
      concurrency,
      maxSteps,
      stepTimeoutSeconds: stepTimeout,
      contextTokens,
      evidenceRounds,
      verifierView,
      network,
      memoryBudgetKb,
      onLeak,
    },
    prompts: new Prompts(config.prompts),
    secrets: keysFor(workspace),
    backend: await backendFor(workspace, config, environments),
  };
}
