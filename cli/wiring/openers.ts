import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { pick } from "es-toolkit/object";
import { openEmbedder } from "../../adapters/models/embedders.ts";
import type { Model, ModelSettings } from "../../adapters/models/model.ts";
import { openModel, parseModelName } from "../../adapters/models/registry.ts";
import { loadEnvironment, loadRepository, type RepositoryOptions } from "../../adapters/tasks/environment.ts";
import { isFolder } from "../../adapters/tasks/format.ts";
import type { RoleName } from "../../audits/journal/events.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import type { Embedder } from "../../memory-dir/bank/ranker.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { cacheFolder } from "../../primitives/installation.ts";
import { oneLine } from "../../primitives/text.ts";
import type { Models } from "../../roles/context.ts";
import type { BankOptions } from "../../runtime/bank/bank-options.ts";
import type { RunPlan } from "../../runtime/run/run-plan.ts";
import { type BackendOptions, findBackend } from "../../sandbox/choice.ts";
import type { Backend, Environment } from "../../sandbox/contract.ts";
import { type Config, parsePairs, settingsFrom } from "../config/config.ts";
import { KUBERNETES_SETTINGS } from "../config/host-settings.ts";
import { required } from "../config/rsi-toml.ts";
import { outputFolders } from "../output/destinations.ts";
import { remark } from "../output/terminal.ts";
import { INTERRUPTED, Interruption } from "../runs/interruption.ts";
import { invocationsIn, modelVariablesOf, variablesFor } from "./host.ts";
import { formatOptionsOf, taskPaths } from "./task-sources.ts";

/** The environment may be a whole repository that also holds the workspace, whose keys, tasks and output stay out. */
export async function environmentOf(
  workspace: Workspace,
  config: Config,
  alsoWithout: readonly string[] = [],
): Promise<Environment> {
  const { environment: path, repo, image, include } = config;
  if (repo) return loadRepository(repo, await repositoryOptionsOf(workspace, config, alsoWithout));
  const orphan = (["ref", "setup", "dockerfile"] as const).find((name) => config[name] && !path);
  if (orphan) throw new UserError(`--${orphan} is for a repository, and none is given.`, { fix: "Add --repo PATH." });
  if (!path) return loadEnvironment(undefined, image);
  const without = [...(await hiddenPaths(workspace, config)), ...alsoWithout];
  return loadEnvironment({ path, without }, image, { workspace: workspace.folder, include });
}

export async function repositoryOptionsOf(
  workspace: Workspace,
  config: Config,
  alsoWithout: readonly string[] = [],
): Promise<RepositoryOptions> {
  const without = [...(await hiddenPaths(workspace, config)), ...alsoWithout];
  return { ...pick(config, ["ref", "image", "dockerfile", "setup", "test", "imported"]), without };
}

async function hiddenPaths(workspace: Workspace, config: Config): Promise<string[]> {
  const configs = [config, ...(await invocationsIn(workspace)).map((invocation) => invocation.config)];
  return [
    ...configs.flatMap(taskPaths),
    ...(await outputFolders(workspace)),
    ...(config.rules ? [config.rules] : []),
    // An environment may hold the home folder, and with it the cache of bases.
    cacheFolder(process.env),
    dirname(cacheFolder(process.env)),
  ];
}

/** Each role's model and what is said about it. A role's own table in rsi.toml beats the shared settings. */
export function roleModels(config: Config): { role: RoleName; name: string; settings: ModelSettings }[] {
  const actor = required(config.model, "model", "--model MODEL, such as anthropic/claude-opus-5-5", "model");
  const named = {
    actor,
    verifier: config.verifierModel ?? actor,
    curriculum: config.curriculumModel ?? actor,
    vision: config.visionModel,
    bank: config.bankModel,
  };
  return (Object.entries(named) as [RoleName, string | undefined][]).flatMap(([role, name]) =>
    name ? { role, name, settings: { ...modelSettingsOf(config, name), ...config.roles?.[role] } } : [],
  );
}

/** The models that arms name. The Actor's own table in rsi.toml is not for them. */
export function armModels(config: Config): { name: string; settings: ModelSettings }[] {
  return (config.armModels ?? []).map((name) => ({ name, settings: modelSettingsOf(config, name) }));
}

function modelSettingsOf(config: Config, name: string): ModelSettings {
  const { model = name, verifierModel, curriculumModel, visionModel, bankModel, armModels: others = [] } = config;
  // The base URL and the headers are for one provider only, so that no key goes to the server of another.
  const names = [model, verifierModel, curriculumModel, visionModel, bankModel, ...others];
  const served = names.some((one) => one?.startsWith("compat/")) ? "compat" : parseModelName(model).prefix;
  return {
    ...(parseModelName(name).prefix === served && { baseUrl: config.baseUrl, headers: config.header }),
    maxOutputTokens: config.maxOutputTokens,
    price: config.prices?.[name],
  };
}

export function wantsModels({ does }: Pick<RunPlan, "does">, config: Config): boolean {
  return Boolean(does.usesModels && (config.model || config.armModels?.length || !does.mayLackModels));
}

export function armModelsOf(workspace: Workspace, config: Config): Promise<Model[]> {
  const variables = modelVariablesOf(workspace, config);
  return Promise.all(armModels(config).map(({ name, settings }) => openModel(name, { ...settings, variables })));
}

export async function modelsOf(workspace: Workspace, config: Config): Promise<Models> {
  const variables = modelVariablesOf(workspace, config);
  const models: Partial<Models> = {};
  for (const { role, name, settings } of roleModels(config))
    models[role] = await openModel(name, { ...settings, variables });
  return models as Models;
}

export function backendFor(
  workspace: Workspace,
  config: Config,
  environments: readonly Environment[],
  { toleratesBadImages = false } = {},
): Promise<Backend> {
  return findBackend({ ...backendOptionsOf(workspace, config, environments), toleratesBadImages });
}

export function backendOptionsOf(
  workspace: Workspace,
  config: Config,
  environments: readonly Environment[],
): BackendOptions {
  const { sandbox, dockerNetwork, guest: guests, provider, machines } = config;
  return {
    name: sandbox === "auto" ? undefined : sandbox,
    environments,
    workspace: workspace.folder,
    masked: taskPaths(config),
    dockerNetwork,
    guests,
    machines,
    python: formatOptionsOf(config).python,
    providerOptions: parsePairs(config, "providerOption"),
    provider: provider && existsSync(provider) && !isFolder(provider) ? resolve(provider) : provider,
    variables: variablesFor(workspace, ["RSI_GUEST_PASSWORD"]),
    kubernetes: settingsFrom(KUBERNETES_SETTINGS, config),
    acceptOpenNetwork: config.acceptOpenNetwork,
    async interruptible(work) {
      using interruption = new Interruption().listen();
      return await work(interruption.signal).finally(() => interruption.signal.aborted && process.exit(INTERRUPTED));
    },
    onWait: (reason) => remark(oneLine(reason, 400)),
  };
}

/** The embedder, the judge and the distiller. Either of the last two may be the default export of a module. */
export async function bankPartsOf(
  workspace: Workspace,
  config: Config,
): Promise<Pick<BankOptions, "judge" | "distiller"> & { embedder: Embedder | "lexical" }> {
  async function load(part: "judge" | "distiller") {
    const name = config[part] ?? "auto";
    if (name === "auto" || name === "model" || name === "rules") return name;
    const fix = `Give model, rules, or the path of a JavaScript module whose default export is the ${part}.`;
    const path = resolve(workspace.folder, name);
    if (!existsSync(path)) throw new UserError(`There is no ${part} "${name}".`, { fix });
    const module = await import(pathToFileURL(path).href).catch((cause) => {
      throw new UserError(`${path} could not be loaded: ${messageOf(cause)}`, { fix, cause });
    });
    if (typeof module.default !== "function") throw new UserError(`${path} exports no function by default.`, { fix });
    return module.default;
  }
  const embedder = openEmbedder(config.embedder, {
    embedderUrl: config.embedderUrl,
    variables: variablesFor(workspace),
  });
  return { embedder: embedder ?? "lexical", judge: await load("judge"), distiller: await load("distiller") };
}
