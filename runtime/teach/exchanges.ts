import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { readTurns, type Turn } from "../../adapters/logs/turns.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { abridge, oneLine } from "../../primitives/text.ts";

/** A long session is asked about in parts. */
const FOLLOW_UPS_AT_ONCE = 20;
const STEPS_SHOWN = 5;
/** What one reading holds in memory. The rest waits for the next. */
const MAX_SENT_MB = 16;

/** A person's prompt to an agent, and what they said after it. */
export interface Exchange {
  file: string;
  prompt: string;
  followUps: string[];
  /** All that a model is sent of it. */
  sent: string;
  /** For each follow-up, by which it is known to have been read. */
  keys: string[];
}

interface Reading {
  secrets: Secrets;
  /** The keys of the follow-ups to leave out. */
  seen: ReadonlySet<string>;
  includeHeadless?: boolean;
}

/** The exchanges in a log, or in all the logs below a folder, newest file first. With `hasMore` there were too many for one reading. */
export async function readExchanges(
  path: string,
  reading: Reading,
): Promise<{ exchanges: Exchange[]; files: number; hasMore: boolean }> {
  const files = logsAt(path);
  const seen = new Set(reading.seen);
  const exchanges: Exchange[] = [];
  let length = 0;
  for (const file of files) {
    for await (const exchange of exchangesIn(file, { ...reading, seen })) {
      length += exchange.sent.length;
      if (length > MAX_SENT_MB << 20) return { exchanges, files: files.length, hasMore: true };
      exchanges.push(exchange);
      for (const key of exchange.keys) seen.add(key);
    }
  }
  return { exchanges, files: files.length, hasMore: false };
}

function logsAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found)
    throw new UserError(`${path} does not exist.`, {
      fix: "Name a session's log, or a folder of them such as ~/.claude/projects/PROJECT or ~/.codex/sessions.",
    });
  if (!found.isDirectory()) return [path];
  const logs = readdirSync(path, { recursive: true, withFileTypes: true }).filter(
    (entry) => entry.isFile() && entry.name.endsWith(".jsonl"),
  );
  const dated = logs
    .map(({ parentPath, name }) => join(parentPath, name))
    .map((file) => ({ file, time: statSync(file).mtimeMs }));
  return dated
    .sort((one, other) => other.time - one.time || one.file.localeCompare(other.file))
    .map(({ file }) => file);
}

async function* exchangesIn(file: string, { secrets, seen, includeHeadless }: Reading): AsyncGenerator<Exchange> {
  let exchange: Exchange | undefined;
  let [first, previous]: (Turn | undefined)[] = [];
  for await (const turn of readTurns(file, (text) => secrets.maskEagerly(text))) {
    first ??= turn;
    const key = sha256(`${turn.id} ${turn.prompt}`).slice(0, 16);
    if (previous && !seen.has(key) && (includeHeadless || !turn.isHeadless)) {
      exchange ??= {
        file,
        prompt: first.prompt,
        followUps: [],
        keys: [],
        sent: tagged("prompt", abridge(first.prompt, 4000)),
      };
      const number = exchange.followUps.push(turn.prompt);
      exchange.keys.push(key);
      exchange.sent += `\n\n${tagged("agent", describeWork(previous))}\n\n${tagged("follow-up", abridge(turn.prompt, 4000), ` number="${number}"`)}`;
    }
    previous = turn;
    if (exchange?.followUps.length !== FOLLOW_UPS_AT_ONCE) continue;
    yield exchange;
    exchange = undefined;
  }
  if (exchange) yield exchange;
}

/** What a follow-up replies to. The output of tools stays on this machine. */
function describeWork({ steps, reply, isInterrupted }: Turn): string {
  const actions = steps.slice(-STEPS_SHOWN).map(({ action }) => oneLine(action, 200));
  return (
    [...actions, abridge(reply, 800), isInterrupted && "(The person interrupted it.)"].filter(Boolean).join("\n") ||
    "(nothing)"
  );
}

function tagged(tag: string, text: string, attributes = ""): string {
  return `<${tag}${attributes}>\n${text.replace(/<\/(?=prompt|agent|follow-up)/gi, "<\\/")}\n</${tag}>`;
}
