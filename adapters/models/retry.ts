import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../errors.ts";
import { type Endpoint, type FaultKind, type Model, ModelError } from "./model.ts";

const MAX_TRIES = 7;
const FIRST_DELAY_MS = 1000;
const MAX_DELAY_MS = 600_000;

const OVERFLOW =
  /context_length_exceeded|maximum context length|context window|prompt is too long|exceed_context_size|context size|token count.*exceeds/i;
const NO_FUNDS = /insufficient_quota|credit balance|billing/i;
const HISTORY =
  /different conversation|signature|thinking.*block|reasoning_(content|details)|'reasoning' item|encrypted.content|tool_use.? ids/i;

interface SdkError {
  status?: number;
  code?: unknown;
  type?: unknown;
  headers?: Headers;
}

function kindOf(error: unknown): FaultKind {
  if (error instanceof ModelError) return error.kind;
  const { status: header, code, type } = error as SdkError;
  // An error inside a stream has no status, though some servers put one in its code.
  const status = header ?? (typeof code === "number" ? code : undefined);
  const text = `${code} ${type} ${messageOf(error)}`;
  if (status === 413 || (status !== 429 && OVERFLOW.test(text))) return "overflow";
  if (status === 403 && /moderation|flagged/i.test(text)) return "rejected";
  if ([401, 402, 403, 404].includes(status ?? 0)) return "fatal";
  if (status === 429) return /insufficient_quota/.test(text) ? "fatal" : "transient";
  if (NO_FUNDS.test(text)) return "fatal";
  if (status === undefined && /invalid_request|invalid_prompt/.test(text)) return "rejected";
  if (status === undefined || status >= 500 || status === 408 || status === 409) return "transient";
  return HISTORY.test(text) ? "history" : "rejected";
}

function isUnreachable(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return /^(ECONNREFUSED|ENOTFOUND)$/.test(`${(error as SdkError).code}`) || isUnreachable(error.cause);
}

/** A server that refuses with a status, or is never reached, has done no work. */
function mayBeBilled(error: unknown): boolean {
  return (error as SdkError).status === undefined && !isUnreachable(error) && kindOf(error) === "transient";
}

function isOutage(error: unknown): boolean {
  return (
    isUnreachable(error) ||
    [429, 502, 503, 529].includes((error as SdkError).status ?? 0) ||
    /overloaded|Connection error/i.test(messageOf(error))
  );
}

function delayMs(error: unknown, tries: number): number {
  const asked = (error as SdkError).headers?.get?.("retry-after") ?? "";
  const askedMs = /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
  const backoffMs = FIRST_DELAY_MS * 2 ** (tries - 1) * (0.75 + Math.random() / 2);
  return Math.min(Number.isNaN(askedMs) ? backoffMs : Math.max(askedMs, 0), MAX_DELAY_MS);
}

/** One listener serves all the calls under a signal, since each new one is compared with all the others. */
const IN_FLIGHT = new WeakMap<AbortSignal, Set<AbortController>>();

/** An SDK leaves listeners, which hold its request, on the signal that it is given. `AbortSignal.any` would keep those alive. */
async function withOwnSignal<Result>(
  signal: AbortSignal,
  work: (own: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  const own = new AbortController();
  const inFlight = IN_FLIGHT.get(signal) ?? new Set();
  if (!IN_FLIGHT.has(signal))
    signal.addEventListener("abort", () => {
      for (const one of inFlight) one.abort(signal.reason);
    });
  IN_FLIGHT.set(signal, inFlight.add(own));
  return work(own.signal).finally(() => inFlight.delete(own));
}

/** The one retry loop for every provider. Their SDKs' own loops are turned off. */
export function withRetries(endpoint: Endpoint, complete: Model["complete"]): Model {
  let hasAnswered = false;
  const { name, id: _id, key: _key, ...settings } = endpoint;
  return {
    name,
    settings,
    async complete(request, signal) {
      for (let tries = 1; ; tries++) {
        const since = Date.now();
        try {
          const reply = await withOwnSignal(signal, (own) => complete(request, own));
          hasAnswered = true;
          return reply;
        } catch (error) {
          signal.throwIfAborted();
          if (isUnreachable(error) && !hasAnswered) {
            throw new ModelError(
              "fatal",
              `Nothing answers at ${endpoint.baseUrl}. Start the server, or check --base-url and your network.`,
            );
          }
          const kind = kindOf(error);
          if (kind !== "transient") throw explained(endpoint, kind, error);
          // An outage would turn every episode into an error, so it stops the run, which can be resumed.
          if (tries === MAX_TRIES)
            throw explained(endpoint, isOutage(error) ? "fatal" : kind, error, " It was tried seven times.");
          const retry = {
            message: explained(endpoint, kind, error).message,
            spentMs: Date.now() - since,
            delayMs: delayMs(error, tries),
            mayBeBilled: mayBeBilled(error),
          };
          await request.onRetry?.(retry);
          await sleep(retry.delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
        }
      }
    },
  };
}

/** The SDKs word every fault of the network alike, and keep the reason as its cause. */
function withReason(error: unknown): string {
  let reason = error;
  while (reason instanceof Error && reason.cause) reason = reason.cause;
  const [said, why] = [messageOf(error), messageOf(reason)];
  return said.includes(why) ? said : `${said.replace(/\.$/, "")} (${why})`;
}

/** Leaves out the cause, which may hold the key. */
function explained({ name, key }: Endpoint, kind: FaultKind, error: unknown, remark?: string): ModelError {
  const said = key ? withReason(error).replaceAll(key, "[masked]") : withReason(error);
  const advice =
    remark ??
    (kind === "fatal"
      ? " Check the key, the account's credit and the model's id."
      : kind === "overflow"
        ? " Set --context-tokens to the model's window."
        : "");
  return new ModelError(kind, `${name}: ${said.slice(0, 1000).replace(/\.?$/, ".")}${advice}`, {
    mayBeBilled: mayBeBilled(error),
  });
}
