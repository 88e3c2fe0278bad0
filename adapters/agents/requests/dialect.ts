import type { Row } from "../../logs/log-events.ts";
import type { ToolSpec } from "../../models/model.ts";

/** One message of an agent's request, in terms that do not depend on the protocol. */
export type Said =
  | { role: "user"; text: string }
  | { role: "assistant"; text: string; callIds: string[] }
  | { role: "tool"; callId: string; text: string; isError?: boolean };

export interface History {
  system: string;
  tools: ToolSpec[];
  said: Said[];
}

/** What the host decides for every call, whatever the agent asks. */
export interface Pins {
  model: string;
  maxOutputTokens: number;
  isOpenAi: boolean;
}

/** How the requests of one protocol are read and confined. Any field of a request may be absent or of another type. */
export interface Dialect {
  read(body: Row): History;
  /** The output limit that the request asks for. */
  askedTokens(body: Row): unknown;
  /** The request as the provider gets it. It has nothing that the provider would run, or would charge for at another price. */
  confine(body: Row, pins: Pins): Row;
}

/** A request that the gateway does not pass on. The agent is told why. */
export class RefusedRequest extends Error {
  override readonly name = "RefusedRequest";
}

export function rowsOf(value: unknown): Row[] {
  return Array.isArray(value) ? value.filter((one) => typeof one === "object" && one !== null) : [];
}

/** The schema is left out, since the same long ones would stand in the journal for every attempt. */
export function toolSpecOf({ name, type, description = "" }: Row): ToolSpec {
  return { name: `${name ?? type}`, description: `${description}`.slice(0, 200), parameters: { type: "object" } };
}
