import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { openEmbedder } from "../adapters/models/embedders.ts";
import type { ModelSettings } from "../adapters/models/model.ts";
import { openModel, parseModelName } from "../adapters/models/registry.ts";
import { loadEnvironment } from "../adapters/tasks/environment.ts";
import { isFolder } from "../adapters/tasks/format.ts";
import type { RoleName } from "../audits/events.ts";
import type { Workspace } from "../audits/workspace.ts";
import { messageOf, UserError } from "../errors.ts";
import type { Embedder } from "../memory-dir/bank/space.ts";
import type { Models } from "../roles/context.ts";
import type { BankOptions } from "../runtime/bank/options.ts";
import type { BankSettings } from "../runtime/bank/settings.ts";
import type { Settings } from "../runtime/settings.ts";
import type { BackendOptions } from "../sandbox/choice.ts";
import { findBackend } from "../sandbox/choice.ts";
import type { Backend, Environment } from "../sandbox/contract.ts";
import type { KubernetesOptions } from "../sandbox/kubernetes/options.ts";
import { oneLine } from "../text.ts";
import { required } from "./config.ts";
import { invocationsIn, variablesFor } from "./host.ts";
import { INTERRUPTED, interruptible } from "./interruption.ts";
import type { Config } from "./options.ts";
import { outputFolders } from "./output-folder.ts";
import { formatOptionsOf, pairsOf, taskPaths } from "./task-sources.ts";
import { remark } from "./terminal.ts";

/** The environment may be a whole repository that also holds the workspace, whose keys, tasks and output stay out. */
export async function environmentOf(
  workspace: Workspace,
  config: Config,
  alsoWithout: readonly string[] = [],
): Promise<Environment> {
  const { environment: path, image, include } = config;
  if (!path) return loadEnvironment(undefined, image);
  const configs = [config, ...(await invocationsIn(workspace)).map((invocation) => invocation.config)];
  const without = [...configs.flatMap(taskPaths), ...(await outputFolders(workspace)), ...alsoWithout];
  return loadEnvironment({ path, without }, image, { workspace: workspace.folder, include });
}

/** Each role's model and what is said about it. A role's own table in rsi.toml beats the shared settings. */
export function castOf(config: Config): { role: RoleName; name: string; settings: ModelSettings }[] {
  const actor = required(config.model, "model", "--model MODEL, such as anthropic/claude-opus-5-5", "model");
  const named = {
    actor,
    verifier: config.verifierModel ?? actor,
    curriculum: config.curriculumModel ?? actor,
    vision: config.visionModel,
    bank: config.bankModel,
  };
  // The base URL is for one provider only, so that no other provider's key is sent there.
  const served = Object.values(named).some((name) => name?.startsWith("compat/"))
    ? "compat"
    : parseModelName(actor).prefix;
  return (Object.entries(named) as [RoleName, string | undefined][]).flatMap(([role, name]) => {
    if (!name) return [];
    const baseUrl = parseModelName(name).prefix === served ? config.baseUrl : undefined;
    return {
      role,
      name,
      settings: {
        baseUrl,
        maxOutputTokens: config.maxOutputTokens,
        price: config.prices?.[name],
        ...config.roles?.[role],
      },
    };
  });
}

export async function modelsOf(workspace: Workspace, config: Config): Promise<Models> {
  const variables = variablesFor(workspace);
  const models: Partial<Models> = {};
  for (const { role, name, settings } of castOf(config))
    models[role] = await openModel(name, { ...settings, variables });
  return models as Models;
}

export function backendFor(
  workspace: Workspace,
  config: Config,
  environments: readonly Environment[],
): Promise<Backend> {
  return findBackend(backendOptionsOf(workspace, config, environments));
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
    providerOptions: pairsOf(config, "providerOption"),
    provider: provider && existsSync(provider) && !isFolder(provider) ? resolve(provider) : provider,
    variables: variablesFor(workspace, ["RSI_GUEST_PASSWORD"]),
    kubernetes: kubernetesOf(config),
    acceptOpenNetwork: config.acceptOpenNetwork,
    interruptible: (work) =>
      interruptible((signal) => work(signal).finally(() => signal.aborted && process.exit(INTERRUPTED))),
    onWait: (reason) => remark(oneLine(reason, 400)),
  };
}

function kubernetesOf(config: Config): KubernetesOptions {
  const {
    kubeContext: context,
    kubeNamespace: namespace,
    pullSecret: pullSecrets,
    runtimeClass,
    runAsUser,
    registry,
    defaultImage,
  } = config;
  return {
    context,
    namespace,
    pullSecrets,
    runtimeClass,
    runAsUser,
    registry,
    defaultImage,
    requests: pairsOf(config, "podRequest"),
    limits: pairsOf(config, "podLimit"),
    nodeSelector: pairsOf(config, "nodeSelector"),
    deadlineMinutes: config.podDeadline,
    scheduleTimeoutSeconds: config.scheduleTimeout,
  };
}

export function settingsOf(config: Config): Partial<Settings> {
  const { concurrency, maxSteps, contextTokens, evidenceRounds, verifierView, network, memoryBudgetKb, onLeak } =
    config;
  const { stepTimeout: stepTimeoutSeconds, maxCost: maxCostUsd, maxTokens, maxCalls, maxMinutes } = config;
  return {
    concurrency,
    maxSteps,
    stepTimeoutSeconds,
    contextTokens,
    evidenceRounds,
    verifierView,
    network,
    ...bankSettingsOf(config),
    memory: config.memory,
    reward: config.reward,
    rewardRange: config.rewardRange as Settings["rewardRange"],
    graderNetwork: config.graderNetwork,
    sameTask: config.sameTask,
    memoryBudgetKb,
    onLeak,
    maxCostUsd,
    maxTokens,
    maxCalls,
    maxMinutes,
  };
}

export function bankSettingsOf({
  namespace,
  retrievalK,
  mmrLambda,
  minRelevance,
  distillationThreshold,
}: Config): Partial<BankSettings> {
  return { namespace, retrievalK, mmrLambda, minRelevance, distillationThreshold };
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
