import { createReadStream, statSync } from "node:fs";
import { pipeline } from "node:stream";
import split from "split2";
import { UserError } from "../../primitives/errors.ts";
import { parseJson } from "../../primitives/json.ts";
import { abridge } from "../../primitives/text.ts";
import { claudeCodeEvents } from "./claude-code.ts";
import { codexEvents } from "./codex.ts";
import { rowOf } from "./log-events.ts";

/** A longer row holds an image or a huge output, and is skipped. */
const SKIP_LONG_ROWS = { maxLength: 8 << 20, skipOverflow: true };
const MAX_PROMPT_LENGTH = 20_000;
const MAX_TEXT_LENGTH = 2000;
const MAX_STEPS = 500;

/** One prompt of a person, and what the agent did about it. */
export interface Turn {
  id: string;
  prompt: string;
  /** The last of them, if there were very many. */
  steps: { action: string; observation?: string; isError?: boolean }[];
  /** The agent's last words. */
  reply: string;
  isInterrupted: boolean;
  /** A program gave the prompt. */
  isHeadless: boolean;
}

/**
 * Streams the turns of a session log of Claude Code or Codex. Rows that it does not know are skipped, and a sub-agent's log has no turns.
 * `mask` comes before any cut, since a cut could go through a secret.
 */
export async function* readTurns(path: string, mask = (text: string): string => text): AsyncGenerator<Turn> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UserError(`There is no log at ${path}.`, { fix: "Name a session's .jsonl file." });
  const cut = (text: string, length = MAX_TEXT_LENGTH): string =>
    detached(
      abridge(
        text.length > 8 * length ? `${mask(text.slice(0, 4 * length))}${mask(text.slice(-4 * length))}` : mask(text),
        length,
      ),
    );
  let isHeadless = false;
  let turn: Omit<Turn, "steps"> | undefined;
  const steps = new Map<string, Turn["steps"][number]>();
  const lines: AsyncIterable<string> = pipeline(createReadStream(path), split(SKIP_LONG_ROWS), () => {});
  for await (const line of lines) {
    const row = rowOf(parseJson(line.replace(/^\ufeff/, "")));
    for (const event of "payload" in row ? codexEvents(row) : claudeCodeEvents(row)) {
      if (event.type === "session") {
        if (event.isSubAgent) return;
        isHeadless = event.isHeadless;
      } else if (event.type === "prompt") {
        if (turn) yield { ...turn, steps: [...steps.values()] };
        steps.clear();
        turn = {
          id: event.id,
          prompt: cut(event.text, MAX_PROMPT_LENGTH),
          reply: "",
          isInterrupted: false,
          isHeadless: event.isHeadless ?? isHeadless,
        };
      } else if (event.type === "call") {
        steps.set(event.id, { action: cut(event.action) });
        if (steps.size > MAX_STEPS) steps.delete(steps.keys().next().value as string);
      } else if (event.type === "result")
        Object.assign(steps.get(event.id) ?? {}, { observation: cut(event.text), isError: event.isError });
      else if (turn) Object.assign(turn, event.type === "reply" ? { reply: cut(event.text) } : { isInterrupted: true });
    }
  }
  if (turn) yield { ...turn, steps: [...steps.values()] };
}

/** A slice of a string keeps the whole of it in memory, and a copy does not. */
function detached(text: string): string {
  return Buffer.from(text).toString();
}
