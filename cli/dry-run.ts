import { baseUrlOf } from "../adapters/models/registry.ts";
import { runsCode } from "../adapters/tasks/load.ts";
import type { Workspace } from "../audits/workspace.ts";
import { Prompts } from "../roles/prompts.ts";
import { ceilingOf } from "../runtime/ceiling.ts";
import { requirePrices } from "../runtime/prerequisites.ts";
import { withDefaults } from "../runtime/settings.ts";
import { count, oneLine } from "../text.ts";
import { variablesFor } from "./host.ts";
import { type Invocation, type Job, readJob } from "./jobs.ts";
import { describeLeftOut, leftOutOf } from "./report/left-out.ts";
import { type OutputFlags, present } from "./terminal.ts";
import { describeGuarded, untrustedIn } from "./trust.ts";
import { castOf, settingsOf } from "./wiring.ts";

/** Tasks that come from code cannot be counted without running it, so their run is bounded by its budgets alone. */
async function planOf(
  workspace: Workspace,
  invocation: Invocation,
): Promise<Omit<Job, "perform" | "outline"> & Partial<Job>> {
  const { kind, config, learn } = invocation;
  const { tasks, targets, practiceTasks, projectsFrom, heldOut } = config;
  const learning = {
    broad: [practiceTasks, projectsFrom, heldOut],
    deep: [targets, projectsFrom, heldOut],
    generate: [],
  };
  const paths: (string | undefined)[] = learning[kind as keyof typeof learning] ?? [tasks, learn ? heldOut : undefined];
  for (const path of paths) {
    if (!path || !(await runsCode(path))) continue;
    return {
      plan: `The tasks at ${path} are code, which a dry run does not run, so they are not counted.`,
      tasks: [],
      environments: [],
    };
  }
  return readJob(workspace, invocation);
}

/** Reads the inputs and prints the plan. It needs no key, runs no code, starts no sandbox and stores nothing. */
export async function dryRun(workspace: Workspace, invocation: Invocation, flags: OutputFlags): Promise<void> {
  const { kind, config, agent = "actor" } = invocation;
  const { plan, outline, tasks, environments } = await planOf(workspace, invocation);
  const untrusted = await untrustedIn(workspace, invocation);
  const leftOut = leftOutOf(environments);
  new Prompts(config.prompts);
  const cast = agent === "actor" ? castOf(config) : [];
  const variables = variablesFor(workspace);
  await requirePrices(
    cast.map(({ name, settings }) => ({
      name,
      settings: { ...settings, baseUrl: baseUrlOf(name, { ...settings, variables }) },
    })),
    settingsOf(config),
  );
  const settings = withDefaults(
    {
      ...settingsOf(config),
      ...((kind === "eval" || kind === "bisect") && { evidenceRounds: config.evidenceRounds ?? 0 }),
      ...(config.reset && { concurrency: 1 }),
    },
    cast.map(({ name }) => name),
  );
  const ceiling = await ceilingOf(
    { episodes: 0, plans: 0, repairs: 0, isVerified: true, ...outline, kind },
    settings,
    cast,
  );
  const models = Object.fromEntries(cast.map(({ role, name }) => [role, name]));
  const names = tasks.map(({ name }) => name);
  const { steps, calls, tokens, costUsd, minutes } = ceiling;
  const limits = [
    costUsd === null ? "an unknown cost, for want of a price" : `$${costUsd.toFixed(2)}`,
    count(tokens, "token"),
    count(calls, "call"),
    ...(minutes < Number.MAX_SAFE_INTEGER ? [count(minutes, "minute")] : []),
  ];
  present(
    flags,
    {
      dryRun: true,
      kind,
      plan,
      tasks: names,
      models,
      episodes: outline?.episodes ?? null,
      ceiling: { ...ceiling, steps: outline ? steps : null },
      leftOut,
      untrusted: untrusted.map(({ key }) => key),
    },
    () =>
      [
        plan,
        ...(names.length > 0 ? [`Tasks: ${names.join(", ")}.`] : []),
        ...cast.map(({ role, name }) => `Model of the ${role}: ${name}.`),
        ...describeLeftOut(leftOut),
        ...(outline
          ? [
              `At most ${count(outline.episodes, "episode")} and ${count(steps, "step")}, ${count(settings.concurrency, "episode")} at once.`,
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
