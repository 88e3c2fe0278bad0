import { omitBy, pickBy } from "es-toolkit/object";
import { isNull, isPlainObject } from "es-toolkit/predicate";
import { distance } from "fastest-levenshtein";
import type { FromSchema } from "json-schema-to-ts";
import { schemaProblem } from "../../adapters/input-files.ts";
import { type Message, parseArguments, type ToolEnding } from "../../adapters/models/model.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { sha256 } from "../../primitives/files.ts";
import type { Secrets } from "./secrets.ts";

const MAX_TRAJECTORY_MB = 16;

/** What an agent did on one task. Without an `id`, a hash of the rest serves. Only the rules and a judge of your own see `reward`. */
export interface Trajectory extends Omit<FromSchema<typeof TRAJECTORY_SCHEMA>, "actions" | "timestamp"> {
  actions: readonly (string | TrajectoryStep)[];
  timestamp?: Date | string | number;
}

/** A trajectory that has been checked, masked and given one form. */
export interface KeptTrajectory extends Trajectory {
  id: string;
  actions: TrajectoryStep[];
  timestamp?: string;
}

export const ASSESSMENT_SCHEMA = {
  type: "object",
  properties: {
    score: { type: "number", minimum: 0, maximum: 1 },
    outcome: { type: "string", enum: ["success", "failure", "partial", "error"] },
    reasoning: { type: "string" },
  },
  required: ["score", "outcome", "reasoning"],
} as const;

/** A judge's finding. Its score says how well the task was done, so a failure with 0 is as clear as a success with 1. */
export type Assessment = FromSchema<typeof ASSESSMENT_SCHEMA & { additionalProperties: false }>;

const text = { type: "string" } as const;
export const STEP_SCHEMA = {
  type: "object",
  properties: { action: text, thought: text, observation: text, isError: { type: "boolean" } },
  required: ["action"],
  additionalProperties: false,
} as const;

export type TrajectoryStep = FromSchema<typeof STEP_SCHEMA>;

export const TRAJECTORY_SCHEMA = {
  type: "object",
  properties: {
    id: { type: "string", minLength: 1, maxLength: 500, description: "A name for this attempt." },
    input: { type: "string", pattern: "\\S", description: "The task, as it was set." },
    task: { type: "string", maxLength: 500, description: "A name for the task." },
    actions: {
      type: "array",
      description: "What was done, in order.",
      items: { ...STEP_SCHEMA, type: ["string", "object"] },
    },
    outcome: {
      type: "string",
      enum: ["success", "failure", "partial", "error"],
      description: "Give error if a fault of the infrastructure ended it.",
    },
    reward: { type: "number", minimum: 0, maximum: 1 },
    verdict: {
      type: "string",
      enum: ["pass", "fail", "unverified"],
      description: "That of an independent check, if there was one.",
    },
    report: { ...text, description: "What that check found." },
    metadata: { type: "object" },
    timestamp: { type: ["string", "number"] },
  },
  required: ["input", "actions"],
  additionalProperties: false,
} as const;

/**
 * Parts an object's keys into the schema's and the others, and leaves out those with `null`, which stands for "unknown".
 * A key that is one letter from a missing one stays with the schema's, to be refused as a slip.
 */
function parted(given: Record<string, unknown>, { properties }: { properties: object }) {
  const set = omitBy(given, isNull);
  const isOurs = (key: string): boolean =>
    Object.keys(properties).some((known) => known === key || (!(known in given) && distance(known, key) === 1));
  return { ours: pickBy(set, (_, key) => isOurs(key)), others: omitBy(set, (_, key) => isOurs(key)) };
}

/** A trajectory as other programs write it, with the keys that rsi does not know moved into `metadata`. */
function tidied(given: unknown): unknown {
  if (!isPlainObject(given)) return given;
  const { ours, others } = parted(given, TRAJECTORY_SCHEMA);
  if (!Array.isArray(ours.actions)) return ours;
  const steps = ours.actions.map((step) =>
    isPlainObject(step) ? parted(step, STEP_SCHEMA) : { ours: step, others: {} },
  );
  const ofSteps = steps.map((step) => step.others);
  const extras = { ...others, ...(ofSteps.some((keys) => Object.keys(keys).length > 0) && { actions: ofSteps }) };
  const metadata = Object.keys(extras).length > 0 ? { ...extras, ...(ours.metadata as object) } : ours.metadata;
  return { ...ours, actions: steps.map((step) => step.ours), metadata };
}

/** Throws `UserError` for what is no trajectory. `place` names it in the message. */
export function keepTrajectory(given: Trajectory, secrets: Secrets, place = "The trajectory"): KeptTrajectory {
  const refuse = (problem: string): never => {
    throw new UserError(`${place} is not accepted: ${problem}.`, {
      fix: 'A trajectory is {"input": TASK, "actions": [...], "outcome": "success"}; docs/hooks-and-mcp.md has the rest.',
    });
  };
  let json: string;
  try {
    json = JSON.stringify(given) ?? "null";
  } catch (error) {
    return refuse(`it is not JSON (${messageOf(error).split("\n")[0]})`);
  }
  if (json.length > MAX_TRAJECTORY_MB << 20) refuse(`it is larger than ${MAX_TRAJECTORY_MB} MB`);
  const problem = schemaProblem(TRAJECTORY_SCHEMA, tidied(JSON.parse(json)));
  if (problem) refuse(secrets.mask(problem));
  const { actions, timestamp, ...rest } = tidied(JSON.parse(secrets.toJson(given))) as Trajectory;
  const time = timestamp === undefined ? undefined : new Date(timestamp);
  // A time in seconds would otherwise make a lesson that is due for pruning.
  if (time && !(time.getUTCFullYear() >= 2000 && time.getUTCFullYear() < 10_000))
    refuse('"timestamp" is not an ISO date, or milliseconds since 1970');
  return {
    id: sha256(json).slice(0, 16),
    ...rest,
    actions: actions.map((step) => (typeof step === "string" ? { action: step } : step)),
    timestamp: time?.toISOString(),
  };
}

/** Marks the step at which an agent was told something, such as to check its work again. */
export const TOLD = "(was told)";

/** Whether a tool call that ended so went wrong. One that was sent back or not run is no step of its own. */
function isFailure(ending: ToolEnding | undefined): boolean {
  return (
    ending !== undefined &&
    !["exit 0", "image", "no image", "accepted", "sent back", "not run", "result"].includes(ending)
  );
}

/** The steps of a conversation, after its opening. */
export function stepsOf(messages: readonly Message[]): TrajectoryStep[] {
  const results = new Map(messages.flatMap((message) => (message.role === "tool" ? [[message.callId, message]] : [])));
  return messages.slice(1).flatMap((message): TrajectoryStep[] => {
    if (message.role === "user") return [{ action: TOLD, observation: message.text }];
    if (message.role === "tool") return [];
    return message.calls.map((call, index) => {
      const { code, summary } = (parseArguments(call) ?? {}) as Record<string, unknown>;
      const { text: observation = "", ending } = results.get(call.id) ?? {};
      return {
        action: call.name === "run" && code ? `${code}` : `${call.name}: ${summary ?? call.arguments}`,
        thought: (index === 0 && message.text) || undefined,
        observation,
        isError: isFailure(ending),
      };
    });
  });
}
