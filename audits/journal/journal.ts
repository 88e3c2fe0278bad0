import {
  appendFileSync,
  closeSync,
  createReadStream,
  existsSync,
  mkdirSync,
  openSync,
  readSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import split from "split2";
import type { Image } from "../../adapters/models/model.ts";
import { requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import { parseJson } from "../../primitives/json.ts";
import type { EventOf, JournalEvent, Recorded } from "./events.ts";
import type { Secrets } from "./secrets.ts";

const JOURNAL_FORMAT = 1;

/** These end a step that was paid for, or announce a commit, so they are forced to the disk with all before them. */
const DURABLE = new Set<JournalEvent["type"]>([
  "run.started",
  "plan.made",
  "attempt.ended",
  "reward.given",
  "verdict.given",
  "logs.read",
  "choice.made",
  "memory.committing",
  "snapshot.frozen",
  "run.ended",
]);

export interface JournalListener {
  onEvent?(event: Recorded): void;
  /** Hears of a write that failed, as on a full disk, before the error is thrown. */
  onFailure?(error: unknown): void;
}

/** An append-only file of events, one JSON object to a line. An event is in the file before `append` returns. */
export class Journal {
  readonly secrets: Secrets;
  readonly #path: string;
  readonly #listener: JournalListener;
  /** What has to come before the next line: the header, or the end of a line that may have been torn. */
  #lead: string;

  constructor(path: string, secrets: Secrets, listener: JournalListener = {}) {
    this.secrets = secrets;
    this.#path = path;
    this.#listener = listener;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const last = lastByteOf(path);
    this.#lead =
      last === undefined
        ? `${JSON.stringify({ type: "journal", version: JOURNAL_FORMAT })}\n`
        : last === 0x0a
          ? ""
          : "\n";
  }

  append({ type, ...fields }: JournalEvent): void {
    const event = this.secrets.maskFreeText({ type, at: new Date().toISOString(), ...fields }) as Recorded;
    try {
      appendFileSync(this.#path, `${this.#lead}${JSON.stringify(event)}\n`, { mode: 0o600, flush: DURABLE.has(type) });
      this.#lead = "";
    } catch (error) {
      this.#lead ||= "\n";
      this.#listener.onFailure?.(error);
      throw error;
    }
    this.#listener.onEvent?.(event);
  }

  /** Stores an image beside the journal, and returns its path from there. */
  keep({ mediaType, base64 }: Image): string {
    const path = `images/${sha256(base64).slice(0, 24)}.${mediaType.slice("image/".length)}`;
    mkdirSync(join(dirname(this.#path), "images"), { recursive: true });
    writeFileSync(join(dirname(this.#path), path), base64, "base64");
    return path;
  }
}

/** The events of a journal, or only those of some types. It may still be growing, and torn lines are skipped. */
export async function* readJournal<Type extends JournalEvent["type"] = JournalEvent["type"]>(
  path: string,
  types?: readonly Type[],
  { except = [] }: { except?: readonly JournalEvent["type"][] } = {},
): AsyncGenerator<EventOf<Type>> {
  if (!existsSync(path)) return;
  let isFirst = true;
  // Node's own readline also ends a line at U+2028, which JSON leaves unescaped. The loop hears of any error.
  const lines: AsyncIterable<string> = pipeline(createReadStream(path), split(), () => {});
  for await (const line of lines) {
    if (isFirst) requireHeader(path, parseJson(line) as object);
    // The type leads each line, so that the others need not be parsed.
    const isOfType = (type: string): boolean => line.startsWith(`{"type":"${type}"`);
    const isWanted = !isFirst && (types?.some(isOfType) ?? true) && !except.some(isOfType);
    const event = isWanted ? parseJson(line) : undefined;
    if (event) yield event as EventOf<Type>;
    isFirst = false;
  }
}

/** Undefined for a run that was killed before it began. */
export async function readStart(path: string): Promise<EventOf<"run.started"> | undefined> {
  for await (const event of readJournal(path, ["run.started"])) return event;
  return undefined;
}

function lastByteOf(path: string): number | undefined {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (!size) return undefined;
  const [file, byte] = [openSync(path, "r"), Buffer.alloc(1)];
  readSync(file, byte, 0, 1, size - 1);
  closeSync(file);
  return byte[0];
}

function requireHeader(path: string, header: { type?: unknown; version?: unknown } | undefined): void {
  if (header?.type !== "journal") {
    throw new UserError(`${path} does not start as a journal does.`, {
      fix: "Restore it from a copy, or move its folder away.",
    });
  }
  requireKnownVersion(`The journal ${path}`, header.version, JOURNAL_FORMAT);
}
