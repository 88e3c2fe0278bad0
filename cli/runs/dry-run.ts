import { parseAgent, usesModel } from "../../adapters/agents/choice.ts";
import { baseUrlOf } from "../../adapters/models/registry.ts";
import { runsCode } from "../../adapters/tasks/load.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { Prompts } from "../../roles/prompts.ts";
import { outsideAgentsOf, requireSpokenModels } from "../../runtime/agents/readiness.ts";
import { boundsOfRun } from "../../runtime/run/bounds.ts";
import { settleSettings } from "../../runtime/run/prerequisites.ts";
import type { RunPlan } from "../../runtime/run/run-plan.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { settingsFrom } from "../config/config.ts";
import { describeGuarded, untrustedIn } from "../config/trust-record.ts";
import { describeLeftOut, leftOutOf } from "../output/left-out.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { variablesFor } from "../wiring/host.ts";
import { armModels, roleModels, wantsModels } from "../wiring/openers.ts";
import type { Invocation } from "./invocation.ts";
import { planRun, RUN_KINDS } from "./run-kinds.ts";

/** Tasks that come from code cannot be counted without running it, so their run is bounded by its budgets alone. */
async function planWithoutCode(
  workspace: Workspace,
  invocation: Invocation,
): Promise<Omit<RunPlan, "perform" | "report" | "recorded"> & { isUncounted?: true }> {
  const { kind, config } = invocation;
  for (const path of RUN_KINDS[kind].taskPaths(invocation)) {
    if (!path || !(await runsCode(path))) continue;
    const summary = `The tasks at ${path} are code, which a dry run does not run, so they are not counted.`;
    const nothing = { size: { episodes: 0 }, tasks: [], environments: [], isUncounted: true } as const;
    return {
      ...nothing,
      kind,
      summary,
      settings: settingsFrom(RUN_SETTINGS, config),
      does: { usesModels: usesModel(parseAgent(config.agent)) },
    };
  }
  return planRun(workspace, invocation);
}

/** Reads the inputs and prints the plan. It needs no key, runs no code, starts no sandbox and stores nothing. */
export async function dryRun(workspace: Workspace, invocation: Invocation, flags: OutputFlags): Promise<void> {
  const { kind, config } = invocation;
  const plan = await planWithoutCode(workspace, invocation);
  const { summary, tasks, size, isUncounted } = plan;
  const untrusted = await untrustedIn(workspace, invocation);
  const leftOut = leftOutOf(plan.environments);
  new Prompts(config.prompts);
  const variables = variablesFor(workspace);
  requireSpokenModels(plan, config.model);
  const arms = armModels(config).map((model) => ({ ...model, role: `arm with ${model.name}` }));
  const roles = (wantsModels(plan, config) ? [...roleModels(config), ...arms] : []).map(({ role, name, settings }) => ({
    role,
    name,
    settings: { ...settings, baseUrl: baseUrlOf(name, { ...settings, variables }) },
  }));
  const settings = await settleSettings(plan.settings, roles, Boolean(config.reset));
  const ceiling = await boundsOfRun(plan, settings, roles);
  const models = Object.fromEntries(roles.map(({ role, name }) => [role, name]));
  const names = tasks.map(({ name }) => name);
  const { steps, calls, tokens, costUsd, minutes } = ceiling;
  const limits = [
    costUsd === null ? "an unknown cost, since no price is known" : `$${costUsd.toFixed(2)}`,
    count(tokens, "token"),
    count(calls, "call"),
    ...(minutes < Number.MAX_SAFE_INTEGER ? [count(minutes, "minute")] : []),
  ];
  present(
    flags,
    {
      dryRun: true,
      kind,
      plan: summary,
      tasks: names,
      models,
      episodes: isUncounted ? null : size.episodes,
      ceiling: { ...ceiling, steps: isUncounted ? null : steps },
      leftOut,
      untrusted: untrusted.map(({ key }) => key),
    },
    () =>
      [
        summary,
        ...(names.length > 0 ? [`Tasks: ${names.join(", ")}.`] : []),
        ...roles.map(({ role, name }) => `Model of the ${role}: ${name}.`),
        ...outsideAgentsOf(plan).map(({ name }) => `Outside agent: ${name}.`),
        ...describeLeftOut(leftOut),
        ...(!isUncounted
          ? [
              `At most ${count(size.episodes, "episode")} and ${count(steps, "step")}, ${count(settings.concurrency, "episode")} at once.`,
            ]
          : []),
        `Ceiling: ${limits.join("; ")}. The run stops before the first of these, and can be resumed.`,
        ...untrusted.map((one) => `A real run needs your trust in${describeGuarded(one)}.`),
        "Nothing was run.",
      ]
        .map((line) => oneLine(line, 1000))
        .join("\n"),
  );
}
