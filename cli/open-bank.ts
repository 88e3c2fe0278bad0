import { statSync } from "node:fs";
import { openModel } from "../adapters/models/registry.ts";
import type { Secrets } from "../audits/secrets.ts";
import type { Workspace } from "../audits/workspace.ts";
import { UserError } from "../errors.ts";
import { ReasoningBank } from "../runtime/bank/reasoning-bank.ts";
import { configure, flagsIn } from "./config.ts";
import type { BranchFlag } from "./here.ts";
import { workspaceAt } from "./here.ts";
import { personAt, secretValuesAt, variablesFor } from "./host.ts";
import type { Config } from "./options.ts";
import type { OutputFlags } from "./terminal.ts";
import { requireTrust } from "./trust.ts";
import { bankPartsOf, bankSettingsOf, castOf } from "./wiring.ts";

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
  const { dedupThreshold, mergeThreshold, maxAgeDays, contradictions, prompts, model, bankModel } = config;
  const { name: author, secrets } = await personAt(workspace);
  const variables = variablesFor(workspace);
  const name = flags.bankModel ?? flags.model ?? bankModel ?? model;
  const cast = name
    ? castOf({ ...config, model: model ?? name, bankModel: name }).find(({ role }) => role === "bank")
    : undefined;
  const bank = new ReasoningBank({
    ...bankSettingsOf(config),
    ...(await bankPartsOf(workspace, flags.dryRun ? { ...config, judge: undefined, distiller: undefined } : config)),
    workspace: workspace.folder,
    branch: workspace.branch,
    frozen: flags.frozen,
    author,
    prompts,
    variables,
    dedupThreshold,
    mergeThreshold,
    maxPatternAgeDays: maxAgeDays,
    enableContradictionDetection: contradictions,
    secrets: await secretValuesAt(workspace),
    model: cast && (() => openModel(cast.name, { contextTokens: config.contextTokens, ...cast.settings, variables })),
  });
  return { bank, workspace, secrets };
}
