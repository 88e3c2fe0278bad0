import type { Model, TokenUsage } from "./model.ts";
import { PROVIDERS } from "./providers.ts";

type Priced = Pick<Model, "name" | "settings">;

/** Null when the usage or the price is unknown. */
export async function costUsd({ name, settings }: Priced, usage: TokenUsage | null): Promise<number | null> {
  if (!usage) return null;
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  if (settings?.price) {
    const { input, output, cacheRead = input, cacheWrite = input } = settings.price;
    const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens);
    return (fresh * input + cacheReadTokens * cacheRead + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
  }
  const [prefix = "", ...id] = name.split("/");
  const providerId = PROVIDERS[prefix]?.pricedAs;
  if (!providerId) return null;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const tokens = {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cache_read_tokens: cacheReadTokens,
    cache_write_tokens: cacheWriteTokens,
  };
  try {
    return calcPrice(tokens, id.join("/"), { providerId })?.total_price ?? null;
  } catch {
    // The table refuses counts that do not add up, and a paid reply must not be lost over that.
    return null;
  }
}

/** The most that a call can cost: no token is read from the cache, and all may be written to it. */
export async function maxCostUsd(model: Priced, inputTokens: number, outputTokens: number): Promise<number | null> {
  const usage = { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const plain = await costUsd(model, usage);
  return plain && Math.max(plain, (await costUsd(model, { ...usage, cacheWriteTokens: inputTokens })) ?? 0);
}
