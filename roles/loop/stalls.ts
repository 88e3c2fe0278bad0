import type { ToolCall } from "../../adapters/models/model.ts";
import { sha256 } from "../../primitives/files.ts";
import type { ToolResult } from "./transcript.ts";

const RECENT_CALLS = 8;
const REPEATS = 3;
const STRIKES = 3;

/** Ways for a reply to get nowhere, with what the model is told and what the record says. */
export const STALLS = {
  silent: {
    nudge: "Your reply called no tool, so nothing happened. Go on by calling one.",
    reason: "replies with no tool call",
  },
  "cut-off": {
    nudge: "Your reply was cut off, so none of it ran. Send a shorter one.",
    reason: "replies that were cut off",
  },
  malformed: { nudge: "No call of that reply could run. Mend the call as its result says.", reason: "malformed calls" },
  unreadable: {
    nudge: "The server could not read your tool call, so nothing ran. Send it again, with its arguments as valid JSON.",
    reason: "tool calls that the server could not read",
  },
  repeated: {
    nudge: "You have made the same call several times, with the same result. Try something different, or finish.",
    reason: "the same call repeated with the same result",
  },
} as const;

export type Stall = keyof typeof STALLS;

/** Decides what follows replies that get nowhere: nudges, then one fresh start, then the end. */
export class StallWatch {
  #recent: string[] = [];
  #strikes = 0;
  #hasRestarted = false;

  /** A program that sleeps is waiting for something, and may well see the same thing again. */
  isRepeat(call: ToolCall, result: ToolResult): boolean {
    if (/\bsleep\b/.test(call.arguments) && result.ending !== "timeout") return false;
    // The file that holds a long output has a new name each time.
    const output = result.text.replace(/\/\.rsi\/\d+/g, "");
    const key = sha256(JSON.stringify([call.name, call.arguments, output, result.image?.base64]));
    this.#recent = [...this.#recent.slice(1 - RECENT_CALLS), key];
    return this.#recent.filter((seen) => seen === key).length >= REPEATS;
  }

  after(stall: Stall | undefined): "go-on" | "nudge" | "restart" | "end" {
    this.#strikes = stall ? this.#strikes + 1 : 0;
    if (this.#strikes < STRIKES) return stall ? "nudge" : "go-on";
    if (this.#hasRestarted) return "end";
    this.#hasRestarted = true;
    this.#strikes = 0;
    return "restart";
  }
}
