import { messageOf } from "../../primitives/errors.ts";
import { parseJson } from "../../primitives/json.ts";
import { ModelError, type ModelFault } from "./model.ts";

/** The `error` of a response. Anthropic's SDK keeps it under a second `error`. */
interface ErrorBody {
  message?: unknown;
  code?: unknown;
  type?: unknown;
  details?: { error_code?: unknown } | { reason?: unknown }[];
  /** OpenRouter's, with the answer of the provider behind it. */
  metadata?: { raw?: unknown };
  error?: ErrorBody;
}

/** What the SDKs tell of a failed request. */
interface SdkError extends Pick<ErrorBody, "code" | "type" | "error"> {
  status?: number;
  headers?: Headers;
}

const CODES: [RegExp, ModelFault | "malformed"][] = [
  [/^(context_length_exceeded|exceed_context_size_error)$/, "overflow"],
  [/^(insufficient_quota|billing_\w+|linked_\w+|\w+_spend_limit_reached)$/, "fatal"],
  [/^(model_not_found|DeploymentNotFound|invalid_api_key|API_KEY_INVALID)$/, "fatal"],
  [/^(organization_(on_hold|type_not_supported)|(inference_geo|parent_organization)_required)$/, "fatal"],
  [/^cmek_(key_disabled|key_network_blocked|not_approved)$/, "fatal"],
  [/^invalid_encrypted_content$/, "history"],
  [/^tool_use_failed$/, "malformed"],
];

// Some servers tell these apart from other errors by their words alone. A message may go on to quote the request, so
// what would stop a whole run has to stand at its start.
const NO_SERVICE =
  /^(your credit balance is too low|you exceeded your current quota|insufficient_quota|you have reached your specified( workspace)? API usage limits|\S+ is not a valid model ID|API key (not valid|expired)|please pass a valid API key|the provided model identifier is invalid)/i;
const UNREADABLE_CALL = /^error parsing tool call/i;
const NO_IMAGES =
  /^(no endpoints found that support image input|image input is not supported|.{0,60}(missing data required for image input|not support multimodal))/i;
const LOST_ITEM = /^item with id .* not found|items are not persisted/i;
const OVERFLOW =
  /context_length_exceeded|maximum context length|context window|(prompt|input) is too long|exceed_context_size|context size|token count.*exceeds/i;
const HISTORY =
  /different conversation|signature|thinking.*block|reasoning_(content|details)|'reasoning' item|encrypted.content|tool_use.? ids/i;

/** The error's own body, and then that of the provider behind a router. */
function bodiesOf({ error: outer }: SdkError): ErrorBody[] {
  const body = outer?.error ?? outer;
  const raw = body?.metadata?.raw;
  if (!body || !raw) return body ? [body] : [];
  const [answer] = [typeof raw === "string" ? parseJson(raw) : raw].flat() as (ErrorBody | undefined)[];
  const upstream = answer?.error ?? answer;
  return [body, upstream?.message ? upstream : { message: raw }];
}

/** `malformed` is no fault: the model wrote a tool call that the server could not read. */
export function classify(error: unknown): ModelFault | "malformed" {
  if (error instanceof ModelError) return error.kind;
  const { status: header, code, type } = error as SdkError;
  const bodies = bodiesOf(error as SdkError);
  const details = bodies.flatMap((body) => Object.values({ ...[body.details].flat()[0] }));
  const names = [code, type, ...bodies.flatMap((body) => [body.code, body.type]), ...details].map(String);
  const [, byCode] = CODES.find(([pattern]) => names.some((name) => pattern.test(name))) ?? [];
  if (byCode) return byCode;
  // An error inside a stream has no status, though some servers put one in its code.
  const status = header ?? (typeof code === "number" ? code : undefined);
  const words = `${bodies.at(-1)?.message ?? messageOf(error)}`;
  if (NO_SERVICE.test(words)) return "fatal";
  if (UNREADABLE_CALL.test(words)) return "malformed";
  if (LOST_ITEM.test(words)) return "history";
  if (NO_IMAGES.test(words) || (status === 403 && /moderation|flagged/i.test(words))) return "rejected";
  if ([401, 402, 403, 404, 407].includes(status ?? 0)) return "fatal";
  if (status === 413 || (status !== 429 && OVERFLOW.test(words))) return "overflow";
  if (status === undefined) return /invalid_request|invalid_prompt/.test(`${code} ${type}`) ? "rejected" : "transient";
  if (status >= 500 || [408, 409, 429].includes(status)) return "transient";
  return HISTORY.test(words) ? "history" : "rejected";
}

/** The SDKs word every fault of the network alike, and keep the reason as its cause. */
function causesOf(error: unknown): (Error & { code?: unknown })[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}

/** An error's message with its real reason, which the SDK or a router may have kept apart. */
export function describeError(error: unknown): string {
  const said = messageOf(error);
  const why = `${bodiesOf(error as SdkError)[1]?.message ?? causesOf(error).at(-1)?.message ?? ""}`;
  return said.includes(why) ? said : `${said.replace(/\.$/, "")} (${why})`;
}

/** What to mend, if a request never reached its server for a reason that does not pass by itself. */
export function connectionFix(error: unknown): string | undefined {
  const reasons = causesOf(error).flatMap(({ code, message }) => [`${code}`, message]);
  const isSeen = (pattern: RegExp): boolean => reasons.some((reason) => pattern.test(reason));
  if ((error as SdkError).status !== undefined) return undefined;
  if (isSeen(/^[A-Z_]*(CERT|UNABLE_TO_VERIFY)[A-Z_]*$/))
    return "If a private authority signed its certificate, set NODE_EXTRA_CA_CERTS to that authority's PEM file.";
  if (isSeen(/^Proxy response \(4\d\d\)/)) return "Check HTTPS_PROXY and its login, or add this server to NO_PROXY.";
  if (isSeen(/^(ECONNREFUSED|ENOTFOUND)$/))
    return "Nothing answers there. Start the server, or check --base-url, HTTPS_PROXY and your network.";
  return undefined;
}

/** A server that refuses with a status, or is never reached, has done no work. */
export function mayBeBilled(error: unknown): boolean {
  return (error as SdkError).status === undefined && !connectionFix(error) && classify(error) === "transient";
}

/** How long the server asks to be left alone. NaN if it does not say. */
export function retryAfterMs(error: unknown): number {
  const asked = (error as SdkError).headers?.get?.("retry-after") ?? "";
  return Math.max(0, /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now());
}
