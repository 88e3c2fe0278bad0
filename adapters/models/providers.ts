import type { Protocol } from "./model.ts";

export type Variables = Readonly<Record<string, string | undefined>>;

/** How one model of a provider is reached. */
export interface Route {
  protocol: Protocol;
  /** Others in which an outside agent may call it. */
  alsoServes?: Protocol[];
  /** Its server, unless the user names another. */
  baseUrl?: string;
  /** Added to an address that has no path of its own. */
  path?: string;
  /** The header that takes the key as it is. Without one, the key is a bearer token. */
  keyHeader?: string;
}

export interface Provider {
  keyVariable?: string;
  needsKey: boolean;
  baseUrlVariable?: string;
  /** Its id in the table of prices. A private server's price is not known. */
  pricedAs?: string;
  /** How to give it an address, for a provider that may lack one. */
  addressHint?: string;
  route(id: string, variables: Variables): Route;
}

/** They choose among a provider's own servers, so a key goes nowhere new. */
export const REGION_VARIABLES = ["AWS_REGION", "AWS_DEFAULT_REGION"];

function bedrockRoute(id: string, variables: Variables): Route {
  const region = REGION_VARIABLES.map((name) => variables[name]).find((value) => /^[a-z0-9-]+$/.test(value ?? ""));
  if (/(^|\.)anthropic\./.test(id))
    return { protocol: "messages", baseUrl: region && `https://bedrock-mantle.${region}.api.aws/anthropic` };
  const baseUrl = region && `https://bedrock-runtime.${region}.amazonaws.com/openai/v1`;
  return /openai\.gpt-\d/.test(id)
    ? { protocol: "responses", alsoServes: ["chat"], baseUrl }
    : { protocol: "chat", baseUrl };
}

export const PROVIDERS: Record<string, Provider> = {
  anthropic: {
    keyVariable: "ANTHROPIC_API_KEY",
    needsKey: true,
    baseUrlVariable: "ANTHROPIC_BASE_URL",
    pricedAs: "anthropic",
    route: () => ({ protocol: "messages", baseUrl: "https://api.anthropic.com" }),
  },
  openai: {
    keyVariable: "OPENAI_API_KEY",
    needsKey: true,
    baseUrlVariable: "OPENAI_BASE_URL",
    pricedAs: "openai",
    route: () => ({ protocol: "responses", alsoServes: ["chat"], baseUrl: "https://api.openai.com/v1" }),
  },
  gemini: {
    keyVariable: "GEMINI_API_KEY",
    needsKey: true,
    pricedAs: "google",
    route: () => ({ protocol: "chat", baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai" }),
  },
  azure: {
    keyVariable: "AZURE_OPENAI_API_KEY",
    needsKey: true,
    baseUrlVariable: "AZURE_OPENAI_ENDPOINT",
    pricedAs: "azure",
    addressHint: "Set AZURE_OPENAI_ENDPOINT to your resource's, such as https://NAME.openai.azure.com.",
    route: (id) =>
      id.includes("claude")
        ? { protocol: "messages", path: "/anthropic", keyHeader: "x-api-key" }
        : { protocol: "responses", alsoServes: ["chat"], path: "/openai/v1", keyHeader: "api-key" },
  },
  bedrock: {
    keyVariable: "AWS_BEARER_TOKEN_BEDROCK",
    needsKey: true,
    pricedAs: "aws",
    addressHint: "Set AWS_REGION, such as us-east-1.",
    route: bedrockRoute,
  },
  openrouter: {
    keyVariable: "OPENROUTER_API_KEY",
    needsKey: true,
    pricedAs: "openrouter",
    route: () => ({ protocol: "chat", baseUrl: "https://openrouter.ai/api/v1" }),
  },
  ollama: { needsKey: false, route: () => ({ protocol: "chat", baseUrl: "http://127.0.0.1:11434/v1" }) },
  // A key of its own, so that a provider's key never goes to a stranger's server unasked.
  compat: { keyVariable: "COMPAT_API_KEY", needsKey: false, route: () => ({ protocol: "chat" }) },
};

export const KEY_VARIABLES = Object.values(PROVIDERS).flatMap(({ keyVariable }) => keyVariable ?? []);
export const BASE_URL_VARIABLES = Object.values(PROVIDERS).flatMap(({ baseUrlVariable }) => baseUrlVariable ?? []);

export function isLoopback(url: string): boolean {
  return URL.canParse(url) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}
