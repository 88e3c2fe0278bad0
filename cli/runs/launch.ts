import { parseAgent, usesModel } from "../../adapters/agents/choice.ts";
import { readRecording } from "../../adapters/models/replay.ts";
import { codeOf } from "../../adapters/tasks/environment.ts";
import { differences, record } from "../../audits/journal/recording.ts";
import { RunState } from "../../audits/journal/run-state.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { count } from "../../primitives/text.ts";
import { Prompts } from "../../roles/prompts.ts";
import { outsideAgentsOf, requireSpokenModels } from "../../runtime/agents/readiness.ts";
import { executeRun } from "../../runtime/run/execute.ts";
import type { RunOptions, RunPlan, RunResult } from "../../runtime/run/run-plan.ts";
import type { Backend } from "../../sandbox/contract.ts";
import { goalOf } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { describeLeftOut, leftOutOf } from "../output/left-out.ts";
import { Progress } from "../output/progress.ts";
import { writeReport } from "../output/report-files.ts";
import type { RunOutput } from "../output/result-text.ts";
import { type OutputFlags, present, remark } from "../output/terminal.ts";
import { requireSafeAgents } from "../wiring/agent-guards.ts";
import { hostVariablesOf, requireNoKeyIn, secretValuesAt, valuesOf } from "../wiring/host.ts";
import { armModelsOf, backendFor, bankPartsOf, modelsOf, wantsModels } from "../wiring/openers.ts";
import { resetWith } from "../wiring/reset.ts";
import { INTERRUPTED, Interruption } from "./interruption.ts";
import type { Invocation } from "./invocation.ts";
import { describeResult, planRun } from "./run-kinds.ts";

const EXIT_CODES = { finished: 0, error: 1, budget: 3, failed: 4, interrupted: INTERRUPTED };

interface LaunchOptions {
  /** The id of the run to go on with. */
  resume?: string;
  /** Leaves no lines of progress on the screen. */
  isQuiet?: boolean;
}

/** Plans a run, lends it what the host has, and performs it or takes it up again. */
export async function launch(
  workspace: Workspace,
  invocation: Invocation,
  { resume, isQuiet = false }: LaunchOptions = {},
): Promise<RunOutput> {
  const { config } = invocation;
  const isModelless = invocation.kind === "run" && !usesModel(parseAgent(config.agent));
  await requireTrust(workspace, invocation, isModelless ? ["tasks", "bank", "sandboxes"] : undefined);
  const plan = await planRun(workspace, invocation, resume);
  requireSpokenModels(plan, config.model);
  const leftOut = leftOutOf(plan.environments);
  for (const line of describeLeftOut(leftOut)) remark(line);
  const models = wantsModels(plan, config) ? await modelsOf(workspace, config) : undefined;
  await requireSafeAgents(plan, workspace, config);
  const secretVariables = valuesOf(workspace, config.secret);
  await requireNoKeyIn(plan.environments, workspace, config);
  const bank = await bankPartsOf(workspace, config);
  const names: string[] = Object.values(models ?? {}).map((model) => model.name);
  const pathOf = (prefix: string): string | undefined =>
    names.find((name) => name.startsWith(prefix))?.slice(prefix.length);
  if (pathOf("manual/"))
    remark(`Requests appear under ${pathOf("manual/")} as NNN.request.json, and each waits for its NNN.reply.json.`);

  const result: RunOutput = await supervise(plan, isQuiet, {
    workspace,
    backend: () => backendFor(workspace, config, plan.environments, { toleratesBadImages: !plan.does.learns }),
    models,
    armModels: await armModelsOf(workspace, config),
    agentProgram: config.agentProgram,
    outsideAgents: {
      variables: process.env,
      goal: outsideAgentsOf(plan).length > 0 ? goalOf(config) : undefined,
      onFetch: (spec) => remark(`Fetching ${spec} from npm, once. It has a few hundred megabytes.`),
    },
    prompts: new Prompts(resume ? undefined : config.prompts),
    resume,
    ...bank,
    secrets: await secretValuesAt(workspace, config),
    secretVariables,
    hostVariables: hostVariablesOf(workspace, config),
    reset: config.reset ? resetWith(config.reset, workspace.folder, secretVariables) : undefined,
    invocation: pin(
      { ...invocation, workspace: workspace.folder },
      plan,
      bank.embedder === "lexical" ? "lexical" : bank.embedder.name,
    ),
  });
  if (leftOut.length > 0) result.leftOut = leftOut;

  const recording = pathOf("replay/");
  if (recording)
    result.replay = { differences: differences(readRecording(recording), await record(workspace, [result.run])) };
  if (invocation.kind === "eval")
    await writeReport(result, [workspace.runFolder(result.run), invocation.out ?? []].flat(), isQuiet);
  return result;
}

/** The invocation as the journal keeps it. What could mean something else by the time of a resume is written out. */
function pin(
  invocation: Invocation,
  { recorded: { goal, good, bad }, environments: [first] }: RunPlan,
  embedder: string,
): Invocation {
  const ref = (first && codeOf(first)?.commit) ?? invocation.config.ref;
  const config = { ...invocation.config, embedder, goal: goal || undefined, goalFile: undefined, ref };
  return { ...invocation, config, range: good && bad ? { good, bad } : undefined };
}

/** Shows the run's progress. Until the back end is open there is nothing to clean up, so Ctrl-C ends the process at once. */
async function supervise(
  plan: RunPlan,
  isQuiet: boolean,
  options: RunOptions & { backend(): Promise<Backend> },
): Promise<RunResult> {
  const { workspace, resume } = options;
  using interruption = new Interruption();
  using progress = await Progress.open(
    resume ? await RunState.read(workspace.journalOf(resume)) : new RunState(),
    isQuiet,
  );
  const backend = (): Promise<Backend> => options.backend().finally(() => interruption.listen());
  return await executeRun(plan, {
    ...options,
    backend,
    signal: interruption.signal,
    onEvent: (event) => progress.show(event),
  });
}

/** Says why a run stopped, and how to go on. One that finished exits with 0, unless a `--fail-*` condition was met. */
export function exitCodeOf({ run, status, error, budget, canResume, spoiled = [], failures = [] }: RunOutput): number {
  const resume = `rsi resume ${run}`;
  if (status === "budget")
    remark(
      `The budget ${budget} has no room for another call. Go on with \`${resume} ${budget} MORE\`; it counts the whole run.`,
    );
  if (status === "interrupted") remark(`Go on with \`${resume}\`.`);
  if (error) remark(`error: ${error}${canResume ? `\n  Once that is mended, go on with \`${resume}\`.` : ""}`);
  if (status === "finished" && spoiled.length > 0)
    remark(`The infrastructure spoiled ${count(spoiled.length, "episode")}. \`${resume}\` tries again.`);
  if (failures.length > 0) remark(failures.join("\n"));
  return status === "finished" && failures.length > 0 ? EXIT_CODES.failed : EXIT_CODES[status];
}

export function conclude(flags: OutputFlags, result: RunOutput): void {
  present(flags, result, () => describeResult(result));
  process.exitCode = exitCodeOf(result);
}
