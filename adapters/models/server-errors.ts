import { messageOf } from "../../primitives/errors.ts";
import { ModelError, type ModelFault } from "./model.ts";

/** What the SDKs tell of a failed request. `error` is the body, or for Anthropic has it under a second `error`. */
interface SdkError {
  status?: number;
  code?: unknown;
  type?: unknown;
  headers?: Headers;
  error?: { message?: unknown; error?: { message?: unknown } };
}

const CODES: Record<string, ModelFault | "malformed"> = {
  context_length_exceeded: "overflow",
  exceed_context_size_error: "overflow",
  insufficient_quota: "fatal",
  billing_error: "fatal",
  billing_not_active: "fatal",
  billing_hard_limit_reached: "fatal",
  tool_use_failed: "malformed",
};

// Some servers tell these apart from other errors by their words alone. A message may go on to quote the request, so
// what would stop a whole run has to stand at its start.
const NO_FUNDS = /^(your credit balance is too low|you exceeded your current quota|insufficient_quota)/i;
const UNREADABLE_CALL = /^error parsing tool call/i;
const OVERFLOW =
  /context_length_exceeded|maximum context length|context window|(prompt|input) is too long|exceed_context_size|context size|token count.*exceeds/i;
const HISTORY =
  /different conversation|signature|thinking.*block|reasoning_(content|details)|'reasoning' item|encrypted.content|tool_use.? ids/i;

/** `malformed` is no fault: the model wrote a tool call that the server could not read. */
export function classify(error: unknown): ModelFault | "malformed" {
  if (error instanceof ModelError) return error.kind;
  const { status: header, code, type, error: body } = error as SdkError;
  const byCode = [code, type].find((name) => Object.hasOwn(CODES, `${name}`));
  if (byCode) return CODES[`${byCode}`] as ModelFault;
  // An error inside a stream has no status, though some servers put one in its code.
  const status = header ?? (typeof code === "number" ? code : undefined);
  const words = `${body?.error?.message ?? body?.message ?? messageOf(error)}`;
  if (NO_FUNDS.test(words)) return "fatal";
  if (UNREADABLE_CALL.test(words)) return "malformed";
  if (status === 403 && /moderation|flagged/i.test(words)) return "rejected";
  if ([401, 402, 403, 404].includes(status ?? 0)) return "fatal";
  if (status === 413 || (status !== 429 && OVERFLOW.test(words))) return "overflow";
  if (status === undefined) return /invalid_request|invalid_prompt/.test(`${code} ${type}`) ? "rejected" : "transient";
  if (status >= 500 || [408, 409, 429].includes(status)) return "transient";
  return HISTORY.test(words) ? "history" : "rejected";
}

export function isUnreachable(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return ["ECONNREFUSED", "ENOTFOUND"].includes(`${(error as SdkError).code}`) || isUnreachable(error.cause);
}

/** A server that refuses with a status, or is never reached, has done no work. */
export function mayBeBilled(error: unknown): boolean {
  return (error as SdkError).status === undefined && !isUnreachable(error) && classify(error) === "transient";
}

/** How long the server asks to be left alone. NaN if it does not say. */
export function retryAfterMs(error: unknown): number {
  const asked = (error as SdkError).headers?.get?.("retry-after") ?? "";
  return Math.max(0, /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now());
}
