import { uniqBy } from "es-toolkit/array";
import { isOutside, type OutsideAgent, requireSpokenBy } from "../../adapters/agents/choice.ts";
import type { AgentVersion } from "../../audits/journal/events.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { UserError } from "../../primitives/errors.ts";
import { type Capabilities, unlessImageError } from "../../sandbox/contract.ts";
import type { RunPlan } from "../run/run-plan.ts";
import type { AgentPrograms } from "./programs.ts";

type Planned = Pick<RunPlan, "attempters">;

export function outsideAgentsOf({ attempters = [] }: Planned): OutsideAgent[] {
  const agents = attempters.map(({ agent }) => agent).filter(isOutside);
  return uniqBy(agents, ({ name, version, program }) => JSON.stringify([name, version, program]));
}

/** `actor` is the name of the run's own model, if it has one. */
export function requireSpokenModels({ attempters = [] }: Planned, actor: string | undefined): void {
  for (const { agent, model = actor } of attempters) if (model) requireSpokenBy(agent, model);
}

export function requireAgentHost(
  plan: Planned,
  { name, capabilities }: { name: string; capabilities: Pick<Capabilities, "runsOutsideAgents"> },
): void {
  const [agent] = outsideAgentsOf(plan);
  if (!agent || capabilities.runsOutsideAgents) return;
  throw new UserError(`The back end ${name} cannot run the agent ${agent.name}.`, {
    fix: "Pass --sandbox docker or --sandbox bubblewrap, or leave out --agent.",
  });
}

/** Proves that each outside agent starts, before any model is paid, and resolves to their versions. */
export async function installAgents(
  plan: Planned & Pick<RunPlan, "environments">,
  programs: AgentPrograms,
  secrets: Secrets,
): Promise<AgentVersion[] | undefined> {
  const versions: AgentVersion[] = [];
  for (const agent of outsideAgentsOf(plan)) {
    if (secrets.find(agent.name))
      throw new UserError("The agent's command holds a key, which the journal would keep.", {
        fix: "Take it out. The command gets a placeholder for the model's key, and any other secret with --secret.",
      });
    for (const environment of plan.environments) {
      const installed = await programs.of(agent, environment).catch(unlessImageError);
      if (!installed) continue;
      versions.push({ name: agent.name, version: installed.version });
      break;
    }
  }
  return versions.length > 0 ? versions : undefined;
}
