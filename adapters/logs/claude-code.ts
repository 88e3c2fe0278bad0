import { blocksOf, type LogEvent, type Row, rowOf, textOf } from "./log-events.ts";

/** A skill or a saved prompt that a person called by its name. The program's own commands begin with the name. */
const CALLED_SKILL =
  /^\s*<command-message>.*?<command-name>(.*?)<\/command-name>(?:\s*<command-args>(.*)<\/command-args>)?/s;
/** The program writes these in the person's name: its own slash commands and their output, a shell escape, and notices. */
const NOT_TYPED = /^\s*(<(command-|local-command-|bash-|task-notification|system-reminder)|\[Request interrupted)/;
/** What a person typed when refusing a tool call comes at the end of that call's result. */
const WORDS_OF_REFUSAL = /the user said:\s*(.+)$/is;

/** The events in one row of `~/.claude/projects/SLUG/SESSION.jsonl`. */
export function claudeCodeEvents(row: Row): LogEvent[] {
  if (row.isSidechain || row.isMeta || row.isCompactSummary || row.isApiErrorMessage) return [];
  const blocks = blocksOf(rowOf(row.message).content);
  if (row.type === "assistant") return blocks.flatMap(assistantEvents);
  if (row.type !== "user") return [];
  const isHeadless = `${row.entrypoint}`.startsWith("sdk-");
  const prompt = (text: string): LogEvent => ({ type: "prompt", text, id: `${row.uuid ?? row.timestamp}`, isHeadless });

  const results = blocks.filter(({ type }) => type === "tool_result");
  if (results.length > 0) {
    return results.flatMap(({ tool_use_id: id, content, is_error: isError }): LogEvent[] => {
      const text = textOf(content);
      const words = row.toolDenialKind === "user-rejected" ? WORDS_OF_REFUSAL.exec(text)?.[1] : undefined;
      return [
        { type: "result", id: `${id}`, text, isError: Boolean(isError) },
        ...(words ? [{ type: "interruption" } as const, prompt(words)] : []),
      ];
    });
  }
  if (row.interruptedByCancel) return [{ type: "interruption" }];
  if (row.promptSource === "system" || rowOf(row.origin).kind === "task-notification") return [];
  const called = CALLED_SKILL.exec(textOf(blocks));
  if (called) return [prompt(called.slice(1).join(" ").trim())];
  const typed = textOf(blocks.filter(({ text }) => !NOT_TYPED.test(`${text}`)));
  return typed.trim() ? [prompt(typed)] : [];
}

function assistantEvents({ type, text, id, name, input }: Row): LogEvent[] {
  if (type === "text" && typeof text === "string") return [{ type: "reply", text }];
  return type === "tool_use"
    ? [{ type: "call", id: `${id}`, action: `${name}: ${rowOf(input).command ?? JSON.stringify(input)}` }]
    : [];
}
