import { join } from "node:path";
import { commandFilesOf } from "../../adapters/agents/builds.ts";
import { keyOf } from "../../adapters/models/registry.ts";
import { screen } from "../../adapters/tasks/screening.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { outsideAgentsOf, requireAgentHost } from "../../runtime/agents/readiness.ts";
import type { RunPlan } from "../../runtime/run/run-plan.ts";
import type { Config } from "../config/config.ts";
import { requireNoKeyIn, variablesFor } from "./host.ts";

/** The tokens of a Claude login and of a ChatGPT login. */
const LOGIN_TOKEN = /^(sk-ant-o[ar]t|eyJ)/;
const WITH_AGENTS = ["auto", "docker", "bubblewrap"];

/** Refuses what only the command can know to be wrong with a run's outside agents. */
export async function requireSafeAgents(plan: RunPlan, workspace: Workspace, config: Config): Promise<void> {
  const agents = outsideAgentsOf(plan);
  if (agents.length === 0) return;
  // To open a cluster or a benchmark's machines only to refuse them could take minutes.
  const name = config.sandbox ?? plan.environments.find(({ guest }) => guest)?.guest?.protocol ?? "auto";
  requireAgentHost(plan, { name, capabilities: { runsOutsideAgents: WITH_AGENTS.includes(name) } });

  const variables = variablesFor(workspace);
  const models = [config.model ?? [], config.armModels ?? []].flat();
  const loggedIn = models.find(
    (model) => /^(anthropic|openai)\//.test(model) && LOGIN_TOKEN.test(keyOf(model, variables) ?? ""),
  );
  if (loggedIn)
    throw new UserError(`The key for ${loggedIn} is the token of a subscription's login, which rsi never uses.`, {
      fix: "Set an API key from the provider's console.",
    });

  for (const folder of agents.flatMap(commandFilesOf)) {
    const { path } = folder;
    // A single file stands in its folder with all else left out, and only a whole folder can hold a workspace.
    const leftOut = folder.without?.length ? [] : screen({ path }, { workspace: workspace.folder }).leftOut;
    const hidden = leftOut?.find(({ reason }) => ["workspace", "tasks", "output"].includes(reason));
    if (hidden)
      throw new UserError(`The agent's folder holds ${join(path, hidden.path)}, which no sandbox may see.`, {
        fix: "Give --agent-program a folder that holds only the program.",
      });
    await requireNoKeyIn([{ files: [folder], variables: {}, network: false }], workspace, config);
  }
}
