import type { TokenUsage } from "./model.ts";

/** Prefixes whose model ids mean the same in the price table. A private server's price is not known. */
const PRICED = ["anthropic", "openai", "openrouter"];

/** Null when the usage or the price is unknown. */
export async function costUsd(model: string, usage: TokenUsage | null): Promise<number | null> {
  const [providerId = "", ...id] = model.split("/");
  if (!usage || !PRICED.includes(providerId)) return null;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const tokens = {
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cache_read_tokens: usage.cacheReadTokens,
    cache_write_tokens: usage.cacheWriteTokens,
  };
  try {
    return calcPrice(tokens, id.join("/"), { providerId })?.total_price ?? null;
  } catch {
    // The table refuses counts that do not add up, and a paid reply must not be lost over that.
    return null;
  }
}
