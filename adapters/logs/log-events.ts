/** What one row of an agent's log says, in terms that do not depend on the agent. */
export type LogEvent =
  | { type: "session"; isHeadless: boolean; isSubAgent: boolean }
  /** `id` is the same wherever the row has been copied to, as in a forked session. */
  | { type: "prompt"; text: string; id: string; isHeadless?: boolean }
  | { type: "reply"; text: string }
  | { type: "call"; id: string; action: string }
  | { type: "result"; id: string; text: string; isError: boolean }
  | { type: "interruption" };

/** The programs change their logs often, so every field of a row may be absent or of another type. */
export type Row = Record<string, unknown>;

export function rowOf(value: unknown): Row {
  return typeof value === "object" && value !== null ? (value as Row) : {};
}

/** A message's content is a text, or a list of blocks. */
export function blocksOf(content: unknown): Row[] {
  return Array.isArray(content) ? content.map(rowOf) : [{ type: "text", text: content }];
}

export function textOf(content: unknown): string {
  return blocksOf(content)
    .flatMap(({ text }) => (typeof text === "string" ? text : []))
    .join("\n");
}
