import { statSync } from "node:fs";
import { pick } from "es-toolkit/object";
import { openModel } from "../../adapters/models/registry.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import type { Statement } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { describeStatements } from "../../roles/feedback-text.ts";
import { ReasoningBank } from "../../runtime/bank/reasoning-bank.ts";
import { type Config, settingsFrom } from "../config/config.ts";
import { CONSOLIDATION_SETTINGS } from "../config/host-settings.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import type { OutputFlags } from "../output/terminal.ts";
import { personAt, secretValuesAt, variablesFor } from "./host.ts";
import { bankPartsOf, roleModels } from "./openers.ts";
import { type BranchFlag, workspaceAt } from "./workspaces.ts";

export type BankFlags = Config & OutputFlags & BranchFlag & { workspace?: string; frozen?: string; dryRun?: boolean };

/** The bank of the workspace that the flags name. Its model is opened only if it is asked something. */
export async function openBank(
  flags: BankFlags,
): Promise<{ bank: ReasoningBank; workspace: Workspace; secrets: Secrets }> {
  if (flags.workspace && !statSync(flags.workspace, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`The workspace ${flags.workspace} is not a folder.`, { fix: "Make it, or name another." });
  const workspace = workspaceAt(flags.workspace).on(flags.branch);
  const config = configure(workspace.folder, flags);
  await requireTrust(workspace, { config, flags: flagsIn(flags) }, ["models", "bank"]);
  const { prompts, model, bankModel } = config;
  const { name: author, secrets } = await personAt(workspace);
  const variables = variablesFor(workspace);
  const name = flags.bankModel ?? flags.model ?? bankModel ?? model;
  const role = name
    ? roleModels({ ...config, model: model ?? name, bankModel: name }).find((one) => one.role === "bank")
    : undefined;
  const bank = new ReasoningBank({
    ...pick(config, ["namespace", "retrievalK", "mmrLambda", "minRelevance", "distillationThreshold"]),
    ...settingsFrom(CONSOLIDATION_SETTINGS, config),
    ...(await bankPartsOf(workspace, flags.dryRun ? { ...config, judge: undefined, distiller: undefined } : config)),
    workspace: workspace.folder,
    branch: workspace.branch,
    frozen: flags.frozen,
    author,
    prompts,
    variables,
    secrets: await secretValuesAt(workspace),
    model: role && (() => openModel(role.name, { contextTokens: config.contextTokens, ...role.settings, variables })),
  });
  return { bank, workspace, secrets };
}

/** What people have taught, in the latest memory or in a snapshot. `prompt` is ready for an agent, and empty if there is nothing. */
export async function readTaught(
  workspace: Workspace,
  frozen: string | undefined,
): Promise<{ taught: Statement[]; prompt: string }> {
  const memory = await workspace.findMemory();
  const taught = memory ? await statementsAt(memory, await memory.resolve(frozen && `refs/tags/${frozen}`)) : [];
  const prompt = `People on this team have taught the following. It beats the lessons and the notes.\n\n${describeStatements(taught)}`;
  return { taught, prompt: taught.length > 0 ? prompt : "" };
}
