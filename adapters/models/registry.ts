import { UserError } from "../../primitives/errors.ts";
import { suggestion } from "../input-files.ts";
import type { Endpoint, Model, ModelSettings, Protocol } from "./model.ts";

interface Provider {
  baseUrl?: string;
  baseUrlVariable?: string;
  keyVariable?: string;
  needsKey: boolean;
  /** Those in which an outside agent may call it, if not just Chat Completions. */
  protocols?: Protocol[];
  load(): Promise<(endpoint: Endpoint) => Model>;
}

const chat: Provider["load"] = async () => (await import("./chat.ts")).chatModel;

const PROVIDERS: Record<string, Provider> = {
  anthropic: {
    baseUrl: "https://api.anthropic.com",
    baseUrlVariable: "ANTHROPIC_BASE_URL",
    keyVariable: "ANTHROPIC_API_KEY",
    needsKey: true,
    protocols: ["messages"],
    load: async () => (await import("./anthropic.ts")).anthropicModel,
  },
  openai: {
    baseUrl: "https://api.openai.com/v1",
    baseUrlVariable: "OPENAI_BASE_URL",
    keyVariable: "OPENAI_API_KEY",
    needsKey: true,
    protocols: ["responses", "chat"],
    load: async () => (await import("./responses.ts")).responsesModel,
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyVariable: "OPENROUTER_API_KEY",
    needsKey: true,
    load: chat,
  },
  ollama: { baseUrl: "http://127.0.0.1:11434/v1", needsKey: false, load: chat },
  // A key of its own, so that a provider's key never goes to a stranger's server unasked.
  compat: { keyVariable: "COMPAT_API_KEY", needsKey: false, load: chat },
};

export const KEY_VARIABLES = Object.values(PROVIDERS).flatMap(({ keyVariable }) => keyVariable ?? []);
export const BASE_URL_VARIABLES = Object.values(PROVIDERS).flatMap(({ baseUrlVariable }) => baseUrlVariable ?? []);

export interface ModelOptions extends ModelSettings {
  /** Where keys are read, and `ANTHROPIC_BASE_URL` and `OPENAI_BASE_URL`. */
  variables?: Readonly<Record<string, string | undefined>>;
}

export function parseModelName(name: string): { prefix: string; id: string } {
  const [, prefix = name, id = ""] = /^([^/]*)\/(.*)$/s.exec(name) ?? [];
  const prefixes = [...Object.keys(PROVIDERS), "manual", "replay"];
  if (!prefixes.includes(prefix) || !id) {
    const fault = prefixes.includes(prefix)
      ? "has nothing after its prefix"
      : `has no known prefix${suggestion(prefix, prefixes)}`;
    throw new UserError(`The model "${name}" ${fault}.`, {
      fix: "Name it anthropic/ID, openai/ID, openrouter/ID, ollama/ID, compat/ID, manual/DIR or replay/FILE.",
    });
  }
  return { prefix, id };
}

/** Opens a model by a name such as `anthropic/claude-opus-5-5`, without calling it. */
export async function openModel(name: string, options: ModelOptions = {}): Promise<Model> {
  const { prefix, id } = parseModelName(name);
  if (prefix === "manual")
    return { ...(await import("./manual.ts")).manualModel(id), settings: { contextTokens: options.contextTokens } };
  if (prefix === "replay") return (await import("./replay.ts")).replayModel(id);

  const endpoint = endpointOf(name, options);
  return (await (PROVIDERS[prefix] as Provider).load())(endpoint);
}

/** Those in which an outside agent can call a model. None if it has no server. */
export function protocolsOf(name: string): Protocol[] {
  const provider = PROVIDERS[name.split("/")[0] ?? ""];
  return provider ? (provider.protocols ?? ["chat"]) : [];
}

/** The server of a model. Undefined if it has none, or none is given. */
export function baseUrlOf(name: string, { baseUrl, variables }: ModelOptions): string | undefined {
  const provider = PROVIDERS[parseModelName(name).prefix];
  return provider && (baseUrl || variables?.[provider.baseUrlVariable ?? ""] || provider.baseUrl);
}

/** The key that is sent to a model's server, if one is. */
export function keyOf(name: string, variables: ModelOptions["variables"]): string | undefined {
  return variables?.[PROVIDERS[name.split("/")[0] ?? ""]?.keyVariable ?? ""]?.trim() || undefined;
}

/** The variable that can give a model or an embedder of this name another server. */
export function baseUrlVariableOf(name: string): string | undefined {
  return PROVIDERS[name.split("/")[0] ?? ""]?.baseUrlVariable;
}

export function isLoopback(url: string): boolean {
  return URL.canParse(url) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}

/** The address and the key for a model of one of the providers. `flag` is the one that gives an address. */
export function endpointOf(name: string, options: ModelOptions, flag = "--base-url"): Endpoint {
  const { prefix, id } = parseModelName(name);
  const provider = PROVIDERS[prefix] as Provider;
  const baseUrl = baseUrlOf(name, options);
  if (!baseUrl || !/^https?:\/\//.test(baseUrl) || !URL.canParse(baseUrl) || new URL(baseUrl).password) {
    throw new UserError(
      baseUrl
        ? "The base URL is not an http or https URL without a password."
        : `${name} needs the address of its server.`,
      {
        fix: `Pass one such as ${flag} http://127.0.0.1:8080/v1.`,
      },
    );
  }
  const key = keyOf(name, options.variables);
  if (provider.needsKey && !key) {
    throw new UserError(`${name} needs a key, and ${provider.keyVariable} is not set.`, {
      fix: `Run \`export ${provider.keyVariable}=...\`, or put that line in a file .env in the workspace.`,
    });
  }
  const { variables: _variables, ...settings } = options;
  return { ...settings, name, id, baseUrl, key };
}
