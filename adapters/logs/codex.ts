import { type LogEvent, type Row, rowOf, textOf } from "./log-events.ts";
/** The events in one row of `~/.codex/sessions/YYYY/MM/DD/rollout-*.jsonl`. The model's own view of a turn is left out, since it mixes in AGENTS.md. */
export function codexEvents(row: Row): LogEvent[] {
  const payload = rowOf(row.payload);
  if (row.type === "session_meta")
    return [
      {
        type: "session",
        isHeadless: payload.source === "exec",
        isSubAgent: Boolean(payload.parent_thread_id) || payload.thread_source === "subagent",
      },
    ];
  if (row.type !== "event_msg") return [];
  if (payload.type === "turn_aborted") return [{ type: "interruption" }];
  if (payload.type !== "item_completed") return [];
  const item = rowOf(payload.item);
  const id = `${item.id ?? row.timestamp}`;
  const step = (action: string, text: unknown, isError: boolean): LogEvent[] => [
    { type: "call", id, action },
    { type: "result", id, text: textOf(text), isError },
  ];
  switch (item.type) {
    case "UserMessage":
      return textOf(item.content).trim() ? [{ type: "prompt", text: textOf(item.content), id }] : [];
    case "AgentMessage":
      return [{ type: "reply", text: textOf(item.content) }];
    case "CommandExecution":
      return step(
        `Bash: ${[item.command]
          .flat()
          .join(" ")
          .replace(/^\S*sh -l?c /, "")}`,
        item.aggregated_output,
        item.exit_code !== 0,
      );
    case "McpToolCall":
      return step(
        `${item.tool}: ${JSON.stringify(item.arguments)}`,
        rowOf(item.result).content,
        item.status === "failed",
      );
    case "FileChange":
      return step(`Edit: ${Object.keys(rowOf(item.changes)).join(", ")}`, "", item.status === "failed");
    default:
      return [];
  }
}
