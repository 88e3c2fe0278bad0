import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Server } from "node:http";
import type { Duplex } from "node:stream";
import { admit } from "../../adapters/agents/requests/admission.ts";
import { type History, RefusedRequest } from "../../adapters/agents/requests/dialect.ts";
import { type Model, ModelError, type Reply, type Retry } from "../../adapters/models/model.ts";
import { protocolsOf } from "../../adapters/models/registry.ts";
import type { Ending } from "../../audits/journal/events.ts";
import { UserError } from "../../primitives/errors.ts";
import type { RoleContext } from "../context.ts";
import { callModel } from "../loop/model-call.ts";
import { type AgentRequest, createGatewayServer } from "./server.ts";
import type { Threads } from "./threads.ts";

const CLOCK_MS = 200;
/** How long a call that is in flight at the agent's end may go on, so that its usage is known. */
const GRACE_MS = 10_000;
const APIS = { messages: "Anthropic's Messages API", responses: "OpenAI's Responses API", chat: "Chat Completions" };

/** The agent has used up its steps or its time. That ends its work, and is no fault. */
export class LimitReached extends Error {
  override readonly name = "LimitReached";
  readonly ending: Ending;

  constructor(ending: Ending, message: string) {
    super(message);
    this.ending = ending;
  }
}

export interface GatewayOptions {
  /** Absent for a command that is given no model. */
  model?: Model;
  threads: Threads;
  /** The task's own limit. Without one, the agent's programs together get the time of all its steps. */
  timeoutMs?: number;
  onRequest(history: History): void;
}

/** Stands between one start of an outside agent and its model. It holds the key, and keeps the limits and the journal. */
export class Gateway implements AsyncDisposable {
  readonly token = `rsi-${randomBytes(16).toString("hex")}`;
  readonly modelId: string;
  /** The calls that it has taken on, and how the latest of them to end did so. */
  calls = 0;
  last?: Reply | ModelError;
  readonly #context: RoleContext;
  readonly #options: GatewayOptions;
  readonly #server: Server;
  readonly #halt = new AbortController();
  /** Ends the calls in flight. */
  readonly #cancel = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #clock = setInterval(() => this.#inFlight.size === 0 && this.#checkTime(), CLOCK_MS);
  readonly #startedAt = Date.now();
  /** The time that does not count towards the limit, and up to when that has been added. */
  #creditMs = 0;
  #creditedUntil = 0;
  readonly #onRunStop = (): void => this.#cancel.abort(this.#context.signal.reason);

  constructor(context: RoleContext, options: GatewayOptions) {
    this.#context = context;
    this.#options = options;
    this.modelId = options.model?.name.replace(/^[^/]*\//, "") ?? "";
    this.#server = createGatewayServer({
      token: this.token,
      modelId: this.modelId,
      call: (request) => this.#take(request),
      onRefusal: (message, wasCall) => {
        // Agents probe for paths that they can do without.
        if (wasCall || !this.last) this.last = new ModelError("rejected", `The gateway refused a request. ${message}`);
      },
    });
    setMaxListeners(0, this.#cancel.signal);
    context.signal.addEventListener("abort", this.#onRunStop);
  }

  /** Aborted once the agent has to stop, with a `LimitReached`, a `BudgetSpent` or a fault. */
  get halted(): AbortSignal {
    return this.#halt.signal;
  }

  halt(reason: unknown): void {
    this.#halt.abort(reason);
  }

  accept(socket: Duplex): void {
    this.#server.emit("connection", socket);
  }

  /** From here on its token serves no call. */
  async [Symbol.asyncDispose](): Promise<void> {
    const reason = new Error("The attempt has ended.");
    clearInterval(this.#clock);
    this.halt(reason);
    const timer = setTimeout(() => this.#cancel.abort(reason), GRACE_MS);
    await Promise.allSettled(this.#inFlight);
    clearTimeout(timer);
    this.#context.signal.removeEventListener("abort", this.#onRunStop);
  }

  async #take(request: AgentRequest): Promise<void> {
    this.halted.throwIfAborted();
    const call = this.#call(request);
    this.#inFlight.add(call);
    try {
      await call;
    } catch (error) {
      if (error instanceof ModelError) this.last = error;
      else if (!(error instanceof RefusedRequest)) this.halt(error);
      throw error;
    } finally {
      this.#inFlight.delete(call);
    }
  }

  async #call(request: AgentRequest): Promise<void> {
    const { threads, timeoutMs, onRequest } = this.#options;
    const { journal, limits } = this.#context;
    const model = this.#modelFor(request);
    const { body, history, maxOutputTokens } = admit(request.protocol, request.body, model, (text) =>
      journal.secrets.maskKnown(text),
    );
    const thread = threads.take(history);
    const since = Date.now();
    let reply: Reply | undefined;
    try {
      onRequest(history);
      this.#checkTime();
      this.halted.throwIfAborted();
      if (this.calls >= limits.maxSteps)
        throw new LimitReached("step-limit", `The limit of ${limits.maxSteps} steps was reached.`);
      this.calls++;
      const { signal } = this.#cancel;
      const send = async (onRetry: (retry: Retry) => Promise<void>): Promise<Reply> => {
        const forwarded = await (model as Required<Model>).forward({ ...request, body, onRetry }, signal);
        // The agent keeps its own history, so the provider's form of the reply is of no use to the journal.
        return { ...forwarded, raw: undefined };
      };
      ({ reply } = await callModel(
        { ...this.#context, signal },
        {
          model,
          caller: thread.ref,
          turn: ++thread.turns,
          maxOutputTokens,
          inputTokens: thread.sizes.bound(body),
          send,
          onWait: (ms) => {
            if (timeoutMs) this.#creditMs += ms;
          },
        },
      ));
      thread.sizes.measure(reply);
      this.last = reply;
    } finally {
      threads.release(thread, reply);
      if (!timeoutMs) this.#creditCall(since);
    }
  }

  /** A command that calls in another protocol would do so in every attempt, so that stops the run. */
  #modelFor({ protocol }: AgentRequest): Model {
    const { model } = this.#options;
    if (model?.forward && protocolsOf(model.name).includes(protocol)) return model;
    const lack = model ? `the model ${model.name} does not serve that` : "no model is given";
    const error = new UserError(`The agent called ${APIS[protocol]}, and ${lack}.`, {
      fix: "Start a new run with a model that does: anthropic/ID for Messages, openai/ID for Responses, or compat/ID for Chat Completions.",
    });
    this.#context.stop(error);
    throw error;
  }

  /** Leaves the time of a call out of the limit. Parallel calls count once. */
  #creditCall(since: number): void {
    const now = Date.now();
    this.#creditMs += now - Math.max(since, this.#creditedUntil);
    this.#creditedUntil = now;
  }

  #checkTime(): void {
    const { maxSteps, stepTimeoutMs } = this.#context.limits;
    const { timeoutMs = maxSteps * stepTimeoutMs } = this.#options;
    if (Date.now() - this.#startedAt - this.#creditMs >= timeoutMs)
      this.halt(new LimitReached("timeout", `The time limit of ${timeoutMs / 1000} s was reached.`));
  }
}
