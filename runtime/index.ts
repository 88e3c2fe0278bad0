export { type Model, ModelError, type ModelRequest, type Reply } from "../adapters/models/model.ts";
export { openModel } from "../adapters/models/registry.ts";
export { loadEnvironment, loadTasks } from "../adapters/tasks/harbor.ts";
export type { Task } from "../adapters/tasks/task.ts";
export { freeze } from "../audits/edits.ts";
export type { JournalEvent } from "../audits/events.ts";
export { Workspace } from "../audits/workspace.ts";
export { UserError } from "../errors.ts";
export { Prompts } from "../roles/prompts.ts";
export { type BackendOptions, findBackend } from "../sandbox/choice.ts";
export type { Backend, Environment, Sandbox } from "../sandbox/contract.ts";
export {
  type EvaluateOptions,
  type EvaluateResult,
  evaluate,
  type RunTasksOptions,
  type RunTasksResult,
  runTasks,
} from "./evaluate.ts";
export { type BroadOptions, type DeepOptions, type ExploreResult, exploreBroad, exploreDeep } from "./explore.ts";
export type { RunOptions } from "./run.ts";
export type { Settings } from "./settings.ts";
