import { loadTasks } from "../../adapters/tasks/harbor.ts";
import type { Workspace } from "../../audits/workspace.ts";
import { readSnapshot } from "../../memory-dir/snapshots.ts";
import type { Agent } from "../../runtime/episode.ts";
import { type EvaluateResult, evaluate, requireSolutions, runTasks } from "../../runtime/evaluate.ts";
import { configure, required } from "../config.ts";
import { workspaceAt } from "../here.ts";
import type { Config } from "../options.ts";
import { describeAttemptsRun, describeEvaluation } from "../results.ts";
import { conclude, type Replayed, supervise } from "../supervise.ts";
import type { OutputFlags } from "../terminal.ts";
import { modelsOf, runOptionsOf } from "../wiring.ts";

export async function evalCommand(flags: Config & OutputFlags & { frozen: string; baseline: boolean }): Promise<void> {
  const workspace = workspaceAt();
  conclude(
    flags,
    await measure(workspace, configure(workspace.folder, flags), flags.frozen, flags.baseline),
    describeEvaluation,
  );
}

export async function measure(
  workspace: Workspace,
  config: Config,
  snapshot: string,
  baseline = true,
): Promise<EvaluateResult & Replayed> {
  await readSnapshot(await workspace.findMemory(), snapshot);
  const tasks = await loadTasks(required(config.tasks, "task", "--tasks PATH", "tasks"));
  const models = await modelsOf(workspace, config);
  const options = await runOptionsOf(
    workspace,
    config,
    tasks.map((task) => task.environment),
  );
  return supervise(evaluate, {
    ...options,
    models,
    snapshot,
    tasks,
    baseline,
    trials: config.trials,
    repairs: config.repairs,
  });
}

export async function runCommand(flags: Config & OutputFlags & { agent: Agent; frozen?: string }): Promise<void> {
  const { agent, frozen: snapshot, repairs } = flags;
  const workspace = workspaceAt();
  const config = configure(workspace.folder, flags);
  if (snapshot !== undefined) await readSnapshot(await workspace.findMemory(), snapshot);
  const tasks = await loadTasks(required(config.tasks, "task", "--tasks PATH", "tasks"));
  if (agent === "oracle") requireSolutions(tasks);
  const models = agent === "actor" ? await modelsOf(workspace, config) : undefined;
  const options = await runOptionsOf(
    workspace,
    config,
    tasks.map((task) => task.environment),
  );
  conclude(
    flags,
    await supervise(runTasks, { ...options, models, tasks, agent, snapshot, repairs }),
    describeAttemptsRun,
  );
}
