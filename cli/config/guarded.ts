import { BASE_URL_VARIABLES, isLoopback } from "../../adapters/models/providers.ts";
import { baseUrlVariableOf, keyOf } from "../../adapters/models/registry.ts";
import { runsCode } from "../../adapters/tasks/load.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { readDotEnv, variablesFor } from "../wiring/host.ts";
import { armModels, roleModels } from "../wiring/openers.ts";
import { TASK_SETTINGS } from "../wiring/task-sources.ts";
import { type Config, SETTING_NAMES, SETTINGS, spelled } from "./config.ts";
import { REDIRECTS, type Risk, type Subsystem } from "./host-settings.ts";

/** A value from a file that can do harm, since the file may have come with a clone. */
export interface Guarded extends Risk {
  file: "rsi.toml" | ".env";
  key: string;
  value: string;
  /** As things are, it gets no key and nothing leaves this machine, or it is not used at all. */
  isHarmless?: boolean;
}

/** The guarded values of `config` that the user has not typed as `flags`, and those of the workspace's .env. */
export async function guardedIn(workspace: Workspace, config: Config, flags: Config = {}): Promise<Guarded[]> {
  const variables = variablesFor(workspace);
  const models =
    config.model || config.bankModel ? roleModels({ ...config, model: config.model ?? config.bankModel }) : [];
  const clients = [
    ...[...models, ...armModels(config)].map(({ name, settings }) => ({ name, url: settings.baseUrl })),
    { name: config.embedder ?? "", url: config.embedderUrl },
  ];
  const isHarmless = (address: string): boolean =>
    clients.every(({ name, url }) => url !== address || (isLoopback(address) && !keyOf(name, variables)));

  const guarded: Guarded[] = [];
  for (const name of SETTING_NAMES) {
    const { risk } = SETTINGS[name];
    if (!risk) continue;
    const typed = [flags[name]].flat();
    for (const value of [config[name] ?? []]
      .flat()
      .filter((one) => !typed.includes(one))
      .map(String)) {
      const isBuiltIn = (name === "judge" || name === "distiller") && ["auto", "model", "rules"].includes(value);
      const isData = TASK_SETTINGS.some((one) => one === name) && !(await runsCode(value));
      if (isBuiltIn || isData) continue;
      const isAddress = name === "baseUrl" || name === "embedderUrl";
      guarded.push({
        file: "rsi.toml",
        key: spelled(name, "_"),
        value,
        ...risk,
        isHarmless: isAddress && isHarmless(value),
      });
    }
  }
  for (const [role, { baseUrl: value }] of Object.entries(config.roles ?? {})) {
    if (!value) continue;
    const key = `${role}.base_url`;
    guarded.push({ file: "rsi.toml", key, value, ...REDIRECTS, isHarmless: isHarmless(value) });
  }
  const stored = readDotEnv(workspace);
  for (const key of BASE_URL_VARIABLES.filter((name) => stored[name])) {
    const isAskedFor = clients.some(({ name, url }) => !url && baseUrlVariableOf(name) === key);
    const isPassed = [config.passEnv, config.secret].flat().includes(key);
    const isUsed = !process.env[key] && (isAskedFor || isPassed);
    const parts: Subsystem[] = ["models", "bank", "sandboxes"];
    guarded.push({ file: ".env", key, value: `${stored[key]}`, ...REDIRECTS, parts, isHarmless: !isUsed });
  }
  return guarded;
}
