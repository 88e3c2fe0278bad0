import type { FromSchema } from "json-schema-to-ts";
import { PLAN_SCHEMA } from "../../audits/journal/plan.ts";

const text = (description: string) => ({ type: "string", description }) as const;
const pixels = { type: "integer", minimum: 0 } as const;

const questions = {
  type: "array",
  maxItems: 5,
  items: { type: "string", minLength: 1, maxLength: 2000 },
  description:
    "Judgement calls that only a person can settle, one to an item. Each stands by itself, names the readings, and gives a concrete example on which they differ.",
} as const;

export const RUN = {
  name: "run",
  description: "Run a program as a fresh process in the working directory, and get its exit code and output.",
  parameters: {
    type: "object",
    properties: { language: { type: "string", enum: ["bash", "python"] }, code: text("The whole program.") },
    required: ["language", "code"],
    additionalProperties: false,
  },
} as const;

export const LOOK = {
  name: "look",
  description: "See an image file or the screen. Large images are scaled down; give a region to see a part in detail.",
  parameters: {
    type: "object",
    properties: {
      path: text('The path of an image file, or "screen".'),
      region: {
        type: "object",
        description: "The part to show, in pixels of the original, from its top left corner.",
        properties: { x: pixels, y: pixels, width: { ...pixels, minimum: 1 }, height: { ...pixels, minimum: 1 } },
        required: ["x", "y", "width", "height"],
        additionalProperties: false,
      },
    },
    required: ["path"],
    additionalProperties: false,
  },
} as const;

export const DONE = {
  name: "done",
  description: "End what you were last asked to do.",
  parameters: {
    type: "object",
    properties: {
      summary: text("What you did and found, and what is unfinished."),
      checks: {
        type: "array",
        maxItems: 20,
        items: {
          type: "object",
          properties: {
            description: text("The requirement that it checks."),
            code: text("Bash that exits with 0 if it is met."),
          },
          required: ["description", "code"],
          additionalProperties: false,
        },
      },
      questions,
      duplicates: {
        type: "array",
        maxItems: 20,
        items: { type: "array", items: { type: "string" } },
        description: "Only when you were shown the open questions: each group of ids that ask the same thing.",
      },
    },
    required: ["summary"],
    additionalProperties: false,
  },
} as const;

export const VERDICT = {
  name: "verdict",
  description: "Give your finding, and end your work.",
  parameters: {
    type: "object",
    properties: {
      verdict: { type: "string", enum: ["pass", "fail", "unverified"] },
      report: text("For each requirement, what you expected and what you found."),
      evidence: { type: "array", items: { type: "integer" }, description: "The numbers of the probes that show it." },
      questions,
    },
    required: ["verdict", "report", "evidence"],
    additionalProperties: false,
  },
} as const;

export const PLAN = {
  name: "plan",
  description: "Decide what happens next. Make each project's folder before you call this.",
  parameters: PLAN_SCHEMA,
} as const;

export type RunArguments = FromSchema<typeof RUN.parameters>;
export type LookArguments = FromSchema<typeof LOOK.parameters>;
export type DoneArguments = FromSchema<typeof DONE.parameters>;
export type VerdictArguments = FromSchema<typeof VERDICT.parameters>;
export type Check = NonNullable<DoneArguments["checks"]>[number];
