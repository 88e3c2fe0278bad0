import { setTimeout as sleep } from "node:timers/promises";
import pRetry, { type RetryContext } from "p-retry";
import { withImageFallback } from "./blindness.ts";
import { forwarderFor, type ReplyReaders } from "./forward.ts";
import {
  type Endpoint,
  type Model,
  ModelError,
  type ModelFault,
  type ModelRequest,
  type Reply,
  withoutSecrets,
} from "./model.ts";
import { classify, connectionFix, describeError, mayBeBilled, retryAfterMs } from "./server-errors.ts";

const MAX_TRIES = 7;
const FIRST_DELAY_MS = 1000;
const MAX_DELAY_MS = 600_000;

function delayMs(error: unknown, tries: number): number {
  const askedMs = retryAfterMs(error);
  const backoffMs = FIRST_DELAY_MS * 2 ** (tries - 1) * (0.75 + Math.random() / 2);
  return Math.min(Number.isNaN(askedMs) ? backoffMs : askedMs, MAX_DELAY_MS);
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

/** One try of a call. `canRepeat` is asked after it has failed. */
interface Call extends Pick<ModelRequest, "onRetry"> {
  send(signal: AbortSignal): Promise<Reply>;
  canRepeat?(): boolean;
}

/** Gives a provider's model its retries, and turns its errors into `ModelError`. The SDKs' own retries are turned off. */
export function withRetries(endpoint: Endpoint, complete: Model["complete"], readers: ReplyReaders): Model {
  let hasAnswered = false;
  const { name, id: _id, sentHeaders: _headers, secrets: _secrets, ...settings } = endpoint;

  function callWithRetries(call: Call, signal: AbortSignal): Promise<Reply> {
    let failure: { error: unknown; spentMs: number };
    async function tryOnce(): Promise<Reply> {
      const since = Date.now();
      try {
        const reply = await withOwnSignal(signal, call.send);
        hasAnswered = true;
        return reply;
      } catch (error) {
        signal.throwIfAborted();
        const fix = !hasAnswered && connectionFix(error);
        if (fix) throw explained(endpoint, "fatal", error, ` The server is ${endpoint.baseUrl}. ${fix}`);
        const kind = classify(error);
        if (kind === "malformed") return { text: "", calls: [], stop: kind, usage: null };
        failure = { error, spentMs: Date.now() - since };
        throw explained(endpoint, kind, error);
      }
    }
    // The wait is made here, since the server may say how long it has to be.
    async function onFailedAttempt({ error, attemptNumber, retriesLeft }: RetryContext): Promise<void> {
      if (!(error instanceof ModelError) || error.kind !== "transient" || call.canRepeat?.() === false) throw error;
      // An outage would spoil every episode, so it stops the run, which can be resumed.
      if (retriesLeft === 0) throw explained(endpoint, "fatal", failure.error, " It was tried seven times.");
      const { message, mayBeBilled } = error;
      const retry = { message, mayBeBilled, spentMs: failure.spentMs, delayMs: delayMs(failure.error, attemptNumber) };
      await call.onRetry?.(retry);
      await sleep(retry.delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
    return pRetry(tryOnce, { retries: MAX_TRIES - 1, minTimeout: 0, onFailedAttempt });
  }
  const forward = forwarderFor(endpoint, readers);
  return {
    name,
    settings,
    complete: withImageFallback((request, signal) =>
      callWithRetries({ ...request, send: (own) => complete(request, own) }, signal),
    ),
    forward(request, signal) {
      let isUntouched = true;
      function onData(bytes: Buffer, contentType: string): void {
        isUntouched = false;
        request.onData(bytes, contentType);
      }
      const send = (own: AbortSignal): Promise<Reply> => forward({ ...request, onData }, own);
      return callWithRetries({ ...request, send, canRepeat: () => isUntouched }, signal);
    },
  };
}

/** Leaves out the cause, which may hold the key. */
function explained(endpoint: Endpoint, kind: ModelFault, error: unknown, remark?: string): ModelError {
  const said = withoutSecrets(endpoint, describeError(error));
  const advice =
    remark ??
    (kind === "fatal"
      ? " Check the key, the account's credit and the model's id."
      : kind === "overflow"
        ? " Set --context-tokens to the model's window."
        : "");
  return new ModelError(kind, `${endpoint.name}: ${said.slice(0, 1000).replace(/\.?$/, ".")}${advice}`, {
    mayBeBilled: mayBeBilled(error),
  });
}
