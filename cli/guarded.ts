import { BASE_URL_VARIABLES, baseUrlVariableOf, isLoopback, keyOf } from "../adapters/models/registry.ts";
import { runsCode } from "../adapters/tasks/load.ts";
import type { Workspace } from "../audits/workspace.ts";
import { readDotEnv, variablesFor } from "./host.ts";
import { type Config, type SettingName, spelled } from "./options.ts";
import { TASK_SETTINGS } from "./task-sources.ts";
import { castOf } from "./wiring.ts";

/** The parts of `rsi` that act on settings. A command asks for trust only in the settings of the parts that it uses. */
export type Part = "tasks" | "models" | "bank" | "sandboxes";

/** A value from a file that can do harm, since the file may have come with a clone. */
export interface Guarded {
  file: "rsi.toml" | ".env";
  key: string;
  value: string;
  /** What it does, to follow the value in a sentence. */
  effect: string;
  parts: Part[];
  /** As things are, it gets no key and nothing leaves this machine, or it is not used at all. */
  isHarmless?: boolean;
}

const RUNS_CODE = "runs code on this machine";
const HANDS_OUT = "hands this variable to sandboxes";
const REDIRECTS = "receives the model's key and requests";

const EFFECTS: Partial<Record<SettingName, [effect: string, ...parts: Part[]]>> = {
  reset: [RUNS_CODE, "sandboxes"],
  python: [RUNS_CODE, "tasks", "sandboxes"],
  provider: [RUNS_CODE, "sandboxes"],
  providerOption: ["goes to the provider's code on this machine", "sandboxes"],
  guest: ["receives the guest's password, the secrets and the notes", "sandboxes"],
  registry: ["receives the images of environments", "sandboxes"],
  secret: [HANDS_OUT, "sandboxes"],
  passEnv: [HANDS_OUT, "sandboxes"],
  judge: [RUNS_CODE, "bank"],
  distiller: [RUNS_CODE, "bank"],
  embedderUrl: ["receives the embedder's key and requests", "bank"],
  baseUrl: [REDIRECTS, "models"],
  ...Object.fromEntries(TASK_SETTINGS.map((name) => [name, [RUNS_CODE, "tasks"]])),
};

/** The guarded values of `config` that the user has not typed as `flags`, and those of the workspace's .env. */
export async function guardedIn(workspace: Workspace, config: Config, flags: Config = {}): Promise<Guarded[]> {
  const variables = variablesFor(workspace);
  const cast = config.model || config.bankModel ? castOf({ ...config, model: config.model ?? config.bankModel }) : [];
  const clients = [
    ...cast.map(({ name, settings }) => ({ name, url: settings.baseUrl })),
    { name: config.embedder ?? "", url: config.embedderUrl },
  ];
  const isHarmless = (address: string): boolean =>
    clients.every(({ name, url }) => url !== address || (isLoopback(address) && !keyOf(name, variables)));

  const guarded: Guarded[] = [];
  for (const [name, [effect, ...parts]] of Object.entries(EFFECTS) as [SettingName, [string, ...Part[]]][]) {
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
        effect,
        parts,
        isHarmless: isAddress && isHarmless(value),
      });
    }
  }
  for (const [role, { baseUrl: value }] of Object.entries(config.roles ?? {})) {
    if (!value) continue;
    const key = `${role}.base_url`;
    guarded.push({ file: "rsi.toml", key, value, effect: REDIRECTS, parts: ["models"], isHarmless: isHarmless(value) });
  }
  const stored = readDotEnv(workspace);
  for (const key of BASE_URL_VARIABLES.filter((name) => stored[name])) {
    const isAskedFor = clients.some(({ name, url }) => !url && baseUrlVariableOf(name) === key);
    const isPassed = [config.passEnv, config.secret].flat().includes(key);
    const isUsed = !process.env[key] && (isAskedFor || isPassed);
    const parts: Part[] = ["models", "bank", "sandboxes"];
    guarded.push({ file: ".env", key, value: `${stored[key]}`, effect: REDIRECTS, parts, isHarmless: !isUsed });
  }
  return guarded;
}
