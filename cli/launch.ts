import { readRecording } from "../adapters/models/replay.ts";
import { differences, record } from "../audits/recording.ts";
import type { Workspace } from "../audits/workspace.ts";
import type { Models } from "../roles/context.ts";
import { Prompts } from "../roles/prompts.ts";
import {
  requireGraderNetworkChoice,
  requireHostFor,
  requireMaskable,
  requirePrices,
} from "../runtime/prerequisites.ts";
import type { RunOptions, RunResult } from "../runtime/run.ts";
import { goalOf } from "./config.ts";
import { hostVariablesOf, requireNoKeyIn, secretValuesAt, valuesOf } from "./host.ts";
import { INTERRUPTED, interruptible } from "./interruption.ts";
import { type Invocation, type Job, readJob } from "./jobs.ts";
import { Progress } from "./progress.ts";
import { writeReport } from "./report/files.ts";
import { describeLeftOut, leftOutOf } from "./report/left-out.ts";
import { describeResult, type Outcome } from "./report/results.ts";
import { resetWith } from "./reset.ts";
import { type OutputFlags, present, remark } from "./terminal.ts";
import { requireTrust } from "./trust.ts";
import { backendFor, bankPartsOf, modelsOf, settingsOf } from "./wiring.ts";

const EXIT_CODES = { finished: 0, error: 1, budget: 3, failed: 4, interrupted: INTERRUPTED };

/** Checks every input, and only then starts the run or takes it up again. */
export async function launch(workspace: Workspace, invocation: Invocation, resume?: string): Promise<Outcome> {
  const { config, agent = "actor" } = invocation;
  await requireTrust(workspace, invocation, agent === "actor" ? undefined : ["tasks", "bank", "sandboxes"]);
  const job = await readJob(workspace, { ...invocation, resume });
  const leftOut = leftOutOf(job.environments);
  for (const line of describeLeftOut(leftOut)) remark(line);
  const models = agent === "actor" ? await modelsOf(workspace, config) : ({} as Models);
  await requirePrices(Object.values(models), settingsOf(config));
  const secretVariables = valuesOf(workspace, config.secret);
  requireMaskable(secretVariables);
  await requireNoKeyIn(job.environments, workspace, config);
  const hostVariables = hostVariablesOf(workspace, config);
  await requireHostFor(job.tasks, job, hostVariables);
  if (job.grades) requireGraderNetworkChoice(job.tasks, settingsOf(config), secretVariables);
  const prompts = new Prompts(resume ? undefined : config.prompts);
  const bank = await bankPartsOf(workspace, config);
  // The sandbox comes last, since it may have an image to build.
  const backend = await backendFor(workspace, config, job.environments);

  const names = Object.values(models).map((model) => model.name);
  const pathOf = (prefix: string): string | undefined =>
    names.find((name) => name.startsWith(prefix))?.slice(prefix.length);
  if (pathOf("manual/"))
    remark(`Requests appear under ${pathOf("manual/")} as NNN.request.json, and each waits for its NNN.reply.json.`);
  const hasGoal = ["broad", "deep", "generate"].includes(invocation.kind);
  const pinned = {
    ...config,
    sandbox: backend.name,
    embedder: bank.embedder === "lexical" ? "lexical" : bank.embedder.name,
    goal: hasGoal ? goalOf(config) : undefined,
    goalFile: undefined,
  };
  const result: Outcome = await supervise(job, {
    workspace,
    backend,
    models,
    prompts,
    resume,
    ...bank,
    settings: settingsOf(config),
    secrets: await secretValuesAt(workspace),
    secretVariables,
    hostVariables,
    reset: config.reset ? resetWith(config.reset, workspace.folder, secretVariables) : undefined,
    invocation: { ...invocation, workspace: workspace.folder, config: pinned },
  });
  if (leftOut.length > 0) result.leftOut = leftOut;

  const recording = pathOf("replay/");
  if (recording)
    result.replay = { differences: differences(readRecording(recording), await record(workspace, [result.run])) };
  if (invocation.kind === "eval")
    await writeReport(result, [workspace.runFolder(result.run), invocation.out ?? []].flat());
  return result;
}

function supervise(job: Job, options: RunOptions): Promise<RunResult> {
  return interruptible(async (signal) => {
    using progress = await Progress.open();
    return await job.perform({ ...options, signal, onEvent: progress.show.bind(progress) });
  });
}

/** Says why a run stopped, and how to go on. One that finished exits with 0, unless a `--fail-*` condition was met. */
export function exitCodeOf({ run, status, error, budget, failures = [] }: Outcome): number {
  if (status === "budget")
    remark(
      `The budget ${budget} has no room for another call. Go on with \`rsi resume ${run} ${budget} MORE\`; it counts the whole run.`,
    );
  if (status === "interrupted") remark(`Go on with \`rsi resume ${run}\`.`);
  if (error)
    remark(
      `error: ${error}${error.startsWith("Every episode") ? "" : `\n  Once that is mended, go on with \`rsi resume ${run}\`.`}`,
    );
  if (failures.length > 0) remark(failures.join("\n"));
  return status === "finished" && failures.length > 0 ? EXIT_CODES.failed : EXIT_CODES[status];
}

export function conclude(flags: OutputFlags, result: Outcome): void {
  present(flags, result, () => describeResult(result));
  process.exitCode = exitCodeOf(result);
}
