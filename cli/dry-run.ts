import { baseUrlOf } from "../adapters/models/registry.ts";
import type { Workspace } from "../audits/workspace.ts";
import { Prompts } from "../roles/prompts.ts";
import { ceilingOf } from "../runtime/ceiling.ts";
import { requirePrices } from "../runtime/prerequisites.ts";
import { withDefaults } from "../runtime/settings.ts";
import { count, oneLine } from "../text.ts";
import { variablesFor } from "./host.ts";
import { type Invocation, readJob } from "./jobs.ts";
import { type OutputFlags, present } from "./terminal.ts";
import { castOf, settingsOf } from "./wiring.ts";

/** Reads the inputs and prints the plan. It needs no key, starts no sandbox and stores nothing. */
export async function dryRun(workspace: Workspace, invocation: Invocation, flags: OutputFlags): Promise<void> {
  const { kind, config, agent = "actor" } = invocation;
  const { plan, outline, tasks } = await readJob(workspace, invocation);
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
    { ...settingsOf(config), ...(config.reset && { concurrency: 1 }) },
    cast.map(({ name }) => name),
  );
  const ceiling = await ceilingOf({ ...outline, kind }, settings, cast);
  const models = Object.fromEntries(cast.map(({ role, name }) => [role, name]));
  const names = tasks.map(({ name }) => name);
  const { steps, calls, tokens, costUsd, minutes } = ceiling;
  const limits = [
    costUsd === null ? "an unknown cost, for want of a price" : `$${costUsd.toFixed(2)}`,
    count(tokens, "token"),
    count(calls, "call"),
    ...(minutes < Number.MAX_SAFE_INTEGER ? [count(minutes, "minute")] : []),
  ];
  present(flags, { dryRun: true, kind, plan, tasks: names, models, episodes: outline.episodes, ceiling }, () =>
    [
      plan,
      ...(names.length > 0 ? [`Tasks: ${names.join(", ")}.`] : []),
      ...cast.map(({ role, name }) => `Model of the ${role}: ${name}.`),
      `At most ${count(outline.episodes, "episode")} and ${count(steps, "step")}, ${count(settings.concurrency, "episode")} at once.`,
      `Ceiling: ${limits.join("; ")}. The run stops before the first of these, and can be resumed.`,
      "Nothing was run.",
    ]
      .map((line) => oneLine(line, 1000))
      .join("\n"),
  );
}
