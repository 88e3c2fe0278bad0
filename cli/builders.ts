import { type Command, Option } from "commander";
import { flagFor } from "./flags.ts";
import { BUDGETS, SETTINGS, type SettingName, type Spec, spelled } from "./options.ts";

const MODELS: SettingName[] = [
  "model",
  "verifierModel",
  "curriculumModel",
  "visionModel",
  "bankModel",
  "baseUrl",
  "contextTokens",
  "maxOutputTokens",
  "prompts",
];
const EPISODES: SettingName[] = ["sandbox", "network", "secret", "passEnv", "dockerNetwork", "reset", "concurrency"];
const ROLES: SettingName[] = ["verifierView", "maxSteps", "stepTimeout", "evidenceRounds"];

const BENCHMARKS: SettingName[] = ["python", "site", "logins", "guest", "provider", "providerOption", "machines"];
const KUBERNETES: SettingName[] = [
  "kubeContext",
  "kubeNamespace",
  "podRequest",
  "podLimit",
  "nodeSelector",
  "pullSecret",
  "runtimeClass",
  "runAsUser",
  "registry",
  "defaultImage",
  "podDeadline",
  "scheduleTimeout",
  "acceptOpenNetwork",
];
export const GRADING: SettingName[] = ["reward", "rewardRange", "graderNetwork"];
export const SELECTION: SettingName[] = ["only", "limit", "split", "splitSeed", "part"];

export const RETRIEVAL: SettingName[] = [
  "namespace",
  "embedder",
  "embedderUrl",
  "retrievalK",
  "mmrLambda",
  "minRelevance",
];
export const DISTILLING: SettingName[] = ["judge", "distiller", "distillationThreshold"];

export const at = (): Option => new Option("--at <COMMIT>", "a commit or a snapshot, if not the latest memory");
export const branch = (): Option => new Option("--branch <NAME>", "the branch of the memory, if not main");

export function command(
  parent: Command,
  usage: string,
  description: string,
  settings: readonly SettingName[] = [],
): Command {
  const child = parent.command(usage).description(description);
  for (const name of settings) {
    const spec: Spec = SETTINGS[name];
    child.addOption(flagFor(name));
    if (spec.type === "switch" && spec.negation) child.option(`--no-${spelled(name, "-")}`, spec.negation);
  }
  return child.option("--json", "print the result as one JSON document");
}

/** A command that runs episodes. */
export function running(
  parent: Command,
  usage: string,
  description: string,
  settings: readonly SettingName[],
): Command {
  const child = command(parent, usage, description, settings);
  for (const name of MODELS) child.addOption(flagFor(name).helpGroup("Models:"));
  sandboxed(child);
  for (const name of ROLES) child.addOption(flagFor(name).helpGroup("Episodes:"));
  for (const name of BUDGETS) child.addOption(flagFor(name).helpGroup("Budgets:"));
  return child;
}

/** Adds the flags of a command that starts sandboxes. */
export function sandboxed(child: Command): Command {
  for (const name of EPISODES) child.addOption(flagFor(name).helpGroup("Episodes:"));
  for (const name of BENCHMARKS) child.addOption(flagFor(name).helpGroup("Benchmarks:"));
  for (const name of KUBERNETES) child.addOption(flagFor(name).helpGroup("Kubernetes:"));
  return child;
}

/** A command that starts one run. */
export function starting(
  parent: Command,
  usage: string,
  description: string,
  settings: readonly SettingName[],
): Command {
  return running(parent, usage, description, settings).option(
    "--dry-run",
    "print the plan and its ceiling, and run nothing",
  );
}

/** Adds the flags of a run that reads the memory, and these besides. */
export function remembering(child: Command, settings: readonly SettingName[]): Command {
  for (const name of ["memory", ...RETRIEVAL, ...settings] as const)
    child.addOption(flagFor(name).helpGroup("The reasoning bank:"));
  return child;
}
