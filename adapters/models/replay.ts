import { messageOf, requireKnownVersion, UserError } from "../../primitives/errors.ts";
import { readText, schemaProblem } from "../input-files.ts";
import { type Model, ModelError, type ModelFault } from "./model.ts";
import { fromWritten, type WrittenReply, writtenReplySchema } from "./written.ts";

export const RECORDING_FORMAT = 1;

export interface RecordedTurn extends WrittenReply {
  /** In place of a reply: the provider refused the conversation in this way. */
  fault?: ModelFault;
  workLog?: true;
  /** How each call ended, such as `exit 0`, so that a replay can tell when it ends otherwise. */
  endings?: string[];
}

export interface Recording {
  version: number;
  /** The turns of each conversation, by its id. No prompt is part of the key. */
  conversations: Record<string, RecordedTurn[]>;
  /** The reward of each graded episode, by the id that its conversations start with. */
  rewards?: Record<string, number>;
  /** What the runs printed with `--json`, and the text notes that they ended with. For reading only. */
  results?: Record<string, unknown>;
  notes?: Record<string, string>;
}

const SCHEMA = {
  type: "object",
  properties: {
    conversations: { type: "object", additionalProperties: { type: "array", items: writtenReplySchema } },
    rewards: { type: "object", additionalProperties: { type: "number" } },
  },
  required: ["conversations"],
};

export function readRecording(path: string): Recording {
  const fix = "Make a recording with `rsi runs RUN --export recording --out FILE`.";
  const text = readText(path, 256);
  let recording: Recording;
  try {
    recording = JSON.parse(text);
  } catch (cause) {
    throw new UserError(`${path} is not JSON: ${messageOf(cause)}.`, { fix, cause });
  }
  if (recording?.version !== undefined)
    requireKnownVersion(`The recording ${path}`, recording.version, RECORDING_FORMAT);
  const problem = schemaProblem(SCHEMA, recording);
  if (problem) throw new UserError(`${path} is not a recording: ${problem}.`, { fix });
  return recording;
}

export function replayModel(path: string): Model {
  const { conversations } = readRecording(path);
  return {
    name: `replay/${path}`,
    isWorkLogTurn: (conversation, turn) => conversations[conversation]?.[turn - 1]?.workLog ?? false,
    async complete({ conversation, turn }) {
      const recorded = conversations[conversation]?.[turn - 1];
      if (!recorded)
        throw new ModelError("rejected", `The recording has no turn ${turn} of the conversation ${conversation}.`);
      if (recorded.fault) throw new ModelError(recorded.fault, `The recorded call failed (${recorded.fault}).`);
      return fromWritten(recorded, turn);
    },
  };
}
