import type { FromSchema } from "json-schema-to-ts";

const text = (description: string) => ({ type: "string", description }) as const;
const id = { type: "string", pattern: "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$" } as const;

/** A decision of the Curriculum: the arguments of its tool `plan`, and what the journal keeps. */
export const PLAN_SCHEMA = {
  type: "object",
  properties: {
    decision: { type: "string", enum: ["practice", "target", "stop"] },
    rationale: text("Why this is the best use of the budget."),
    projects: {
      type: "array",
      description: "Empty unless the decision is practice.",
      items: {
        type: "object",
        properties: {
          id: { ...id, description: "A new short name. The project's files are in /practice/<id>/." },
          instruction: { ...text("All that the Actor and the Verifier are told."), maxLength: 50_000 },
          environment: text("Only if practice tasks were listed: the one whose environment the project uses."),
          tests: {
            type: "array",
            items: { type: "string" },
            description: "The ids of the hypotheses that it tests.",
          },
        },
        required: ["id", "instruction"],
        additionalProperties: false,
      },
    },
    hypotheses: {
      type: "array",
      items: {
        type: "object",
        properties: {
          id,
          claim: text("What holds the Actor back."),
          status: { type: "string", enum: ["open", "supported", "refuted"] },
          evidence: { type: "array", items: text("An episode's id, and what it showed.") },
        },
        required: ["id", "claim", "status", "evidence"],
        additionalProperties: false,
      },
    },
  },
  required: ["decision", "rationale", "projects", "hypotheses"],
  additionalProperties: false,
} as const;

export type Plan = FromSchema<typeof PLAN_SCHEMA>;
export type Project = Plan["projects"][number];
export type Hypothesis = Plan["hypotheses"][number];

/** The conversation of the Curriculum that works on one target. */
export function deepCurriculumId(target: string): string {
  return `deep/${target}.plans/curriculum`;
}
