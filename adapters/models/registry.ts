import { UserError } from "../../primitives/errors.ts";
import { suggestion } from "../input-files.ts";
import { readHeaders, variablesInHeaders } from "./headers.ts";
import type { Endpoint, Model, ModelSettings, Protocol } from "./model.ts";
import { PROVIDERS, type Provider, type Route, type Variables } from "./providers.ts";

const CLIENTS: Record<Protocol, () => Promise<(endpoint: Endpoint) => Model>> = {
  messages: async () => (await import("./anthropic.ts")).anthropicModel,
  responses: async () => (await import("./responses.ts")).responsesModel,
  chat: async () => (await import("./chat.ts")).chatModel,
};

export interface ModelOptions extends ModelSettings {
  /** Where keys are read, and the variables that name a provider's server. */
  variables?: Variables;
}

export function parseModelName(name: string): { prefix: string; id: string } {
  const [, prefix = name, id = ""] = /^([^/]*)\/(.*)$/s.exec(name) ?? [];
  const prefixes = [...Object.keys(PROVIDERS), "manual", "replay"];
  if (!prefixes.includes(prefix) || !id) {
    const fault = prefixes.includes(prefix)
      ? "has nothing after its prefix"
      : `has no known prefix${suggestion(prefix, prefixes)}`;
    throw new UserError(`The model "${name}" ${fault}.`, {
      fix: `Name it ${Object.keys(PROVIDERS).join("/ID, ")}/ID, manual/DIR or replay/FILE.`,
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
  return (await CLIENTS[(routeOf(name) as Route).protocol]())(endpoint);
}

function routeOf(name: string, variables: Variables = {}): Route | undefined {
  const [prefix = "", ...id] = name.split("/");
  return PROVIDERS[prefix]?.route(id.join("/"), variables);
}

/** Those in which an outside agent can call a model. None if it has no server. */
export function protocolsOf(name: string): Protocol[] {
  const route = routeOf(name);
  return route ? [route.protocol, ...(route.alsoServes ?? [])] : [];
}

/** The server of a model. Undefined if it has none, or none is given. */
export function baseUrlOf(name: string, { baseUrl, variables }: ModelOptions): string | undefined {
  const route = routeOf(name, variables);
  const url = route && (baseUrl || variables?.[baseUrlVariableOf(name) ?? ""] || route.baseUrl);
  return route?.path && url && /^\w+:\/\/[^/]+\/?$/.test(url) ? url.replace(/\/?$/, route.path) : url;
}

/** The key that is sent to a model's server, if one is. */
export function keyOf(name: string, variables?: Variables): string | undefined {
  return variables?.[PROVIDERS[name.split("/")[0] ?? ""]?.keyVariable ?? ""]?.trim() || undefined;
}

/** The variable that can give a model or an embedder of this name another server. */
export function baseUrlVariableOf(name: string): string | undefined {
  return PROVIDERS[name.split("/")[0] ?? ""]?.baseUrlVariable;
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
        fix: (!baseUrl && provider.addressHint) || `Pass one such as ${flag} http://127.0.0.1:8080/v1.`,
      },
    );
  }
  const key = keyOf(name, options.variables);
  if (provider.needsKey && !key) {
    throw new UserError(`${name} needs a key, and ${provider.keyVariable} is not set.`, {
      fix: `Run \`export ${provider.keyVariable}=...\`, or put that line in a file .env in the workspace.`,
    });
  }
  const { variables = {}, ...settings } = options;
  const { keyHeader } = routeOf(name) as Route;
  const credentials = key && (keyHeader ? { [keyHeader]: key } : { authorization: `Bearer ${key}` });
  return {
    ...settings,
    name,
    id,
    baseUrl,
    sentHeaders: { ...credentials, ...readHeaders(settings.headers ?? [], variables) },
    secrets: [key, ...variablesInHeaders(settings.headers).map((one) => variables[one]?.trim())].flatMap(
      (one) => one ?? [],
    ),
  };
}
