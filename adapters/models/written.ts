import { parseArguments, type Reply, type ToolCall } from "./model.ts";

/** A reply as it stands in a file, for `manual` and `replay`. */
export interface WrittenReply {
  text?: string;
  /** Arguments given as a string are passed on as written. */
  calls?: { name: string; arguments: object | string }[];
  stop?: Reply["stop"];
}

export const writtenReplySchema = {
  type: "object",
  properties: {
    text: { type: "string" },
    calls: {
      type: "array",
      items: {
        type: "object",
        properties: { name: { type: "string" }, arguments: { type: ["object", "string"] } },
        required: ["name", "arguments"],
      },
    },
    stop: { enum: ["complete", "cut-off", "refusal", "malformed"] },
  },
} as const;

export function fromWritten({ text = "", calls = [], stop = "complete" }: WrittenReply, turn: number): Reply {
  return {
    text,
    calls: calls.map((call, index) => ({
      id: `call_${turn}_${index + 1}`,
      name: call.name,
      arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments),
    })),
    stop,
    usage: null,
  };
}

export function toWritten({
  text,
  calls,
  stop,
}: {
  text: string;
  calls: ToolCall[];
  stop?: Reply["stop"];
}): WrittenReply {
  const written = calls.map((call) => {
    const parsed = parseArguments(call);
    return { name: call.name, arguments: parsed?.constructor === Object ? (parsed as object) : call.arguments };
  });
  return {
    ...(text && { text }),
    ...(calls.length > 0 && { calls: written }),
    ...(stop && stop !== "complete" && { stop }),
  };
}
