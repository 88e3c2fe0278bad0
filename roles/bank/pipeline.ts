import { uniqBy } from "es-toolkit/array";
import { schemaProblem } from "../../adapters/input-files.ts";
import type { Secrets } from "../../audits/journal/secrets.ts";
import { ASSESSMENT_SCHEMA, type Assessment, type KeptTrajectory } from "../../audits/journal/trajectory.ts";
import type { Advice, Lesson, LessonOutcome } from "../../memory-dir/bank/lesson.ts";
import { MAX_QUERY_LENGTH, newLesson } from "../../memory-dir/bank/lesson.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { abridge, oneLine } from "../../primitives/text.ts";
import type { Assessed, Reviewer } from "./reviewer.ts";
import { distilByRules, judgeByRules, judgeByVerdict } from "./rules.ts";

export type Judge = (trajectory: KeptTrajectory) => Assessment | Promise<Assessment>;
export type Distiller = (trajectory: KeptTrajectory, assessment: Assessment) => Advice[] | Promise<Advice[]>;

/** How trajectories become lessons. */
export interface BankMethod {
  /** `auto` takes a verdict if there is one, then the rules for a stated outcome or reward, then a model if there is one. */
  judge?: "auto" | "model" | "rules" | Judge;
  /** `auto` is the model if there is one. */
  distiller?: "auto" | "model" | "rules" | Distiller;
  /** A success needs this score, and a failure needs 1 less its score to reach it. */
  distillationThreshold: number;
  /** False distils only successes. */
  learnFromFailures?: boolean;
}

const ADVICE = {
  type: "array",
  items: {
    type: "object",
    properties: { title: { type: "string" }, description: { type: "string" }, content: { type: "string" } },
    required: ["title", "description", "content"],
  },
};

async function checked<Value>(
  call: () => Value | Promise<Value>,
  schema: object,
  who: string,
  shape: string,
): Promise<Value> {
  const value = await (async () => call())().catch((cause) => {
    throw new UserError(`Your ${who} failed: ${messageOf(cause)}`, { fix: "Mend that function.", cause });
  });
  const problem = schemaProblem(schema, value);
  if (problem)
    throw new UserError(`The answer of your ${who} is not accepted: ${problem}.`, { fix: `Have it return ${shape}.` });
  return value;
}

/** No judge is asked about a trajectory that ended in an error. `judge` in the result says which one was. */
export async function assess(
  trajectory: KeptTrajectory,
  { judge = "auto" }: BankMethod,
  reviewer?: Reviewer,
): Promise<Assessment & { judge: string }> {
  const { outcome, reward, verdict } = trajectory;
  if (outcome === "error")
    return {
      score: 0,
      outcome,
      reasoning: "It ended in an error, which says nothing about the agent.",
      judge: "rules",
    };
  if (typeof judge === "function") {
    const { score, outcome, reasoning } = await checked(
      () => judge(trajectory),
      ASSESSMENT_SCHEMA,
      "judge",
      "{score, outcome, reasoning}",
    );
    return { score, outcome, reasoning, judge: "own" };
  }
  if (judge === "auto" && verdict) return { ...judgeByVerdict(trajectory), judge: "verdict" };
  const asksModel = judge === "model" || (judge === "auto" && outcome === undefined && reward === undefined);
  return asksModel && reviewer
    ? { ...(await reviewer.judge(trajectory)), judge: "model" }
    : { ...judgeByRules(trajectory), judge: "rules" };
}

function confidenceOf({ outcome, score }: Assessment): number {
  return Number((outcome === "success" ? score : 1 - score).toFixed(4));
}

function teaches(assessment: Assessment, { distillationThreshold, learnFromFailures = true }: BankMethod): boolean {
  const { outcome } = assessment;
  return (
    (outcome === "success" || (outcome === "failure" && learnFromFailures)) &&
    confidenceOf(assessment) >= distillationThreshold
  );
}

/** A key that two attempts share if they took the same actions with the same results. Thoughts and summaries do not count. */
export function routeOf({ actions }: KeptTrajectory): string {
  return JSON.stringify(
    actions.flatMap(({ action, observation }) => (action.startsWith("done: ") ? [] : [action, observation])),
  );
}

interface Origin {
  namespace: string;
  secrets: Secrets;
  reviewer?: Reviewer;
  digest?: string;
}

/** The lessons of one or more attempts at one task. A model contrasts those that differ, in the name of the first. */
export async function distil(
  attempts: readonly Assessed[],
  method: BankMethod,
  { namespace, secrets, reviewer, digest }: Origin,
): Promise<Lesson[]> {
  const { distiller = "auto" } = method;
  const teaching = uniqBy(
    attempts.filter(({ assessment }) => teaches(assessment, method)),
    ({ trajectory, assessment }) => assessment.outcome + routeOf(trajectory),
  );
  const [first] = teaching;
  const drafts: [Assessed, Advice[]][] = [];
  const byModel = reviewer && (distiller === "auto" || distiller === "model");
  if (first && byModel) drafts.push([first, await reviewer.distil(teaching)]);
  for (const one of byModel ? [] : uniqBy(teaching, ({ assessment }) => assessment.outcome)) {
    const { trajectory, assessment } = one;
    drafts.push([
      one,
      typeof distiller === "function"
        ? await checked(
            () => distiller(trajectory, assessment),
            ADVICE,
            "distiller",
            "a list of {title, description, content}",
          )
        : distilByRules(trajectory, assessment),
    ]);
  }
  return drafts.flatMap(([{ trajectory, assessment }, advice]) =>
    advice.map(({ title, description, content }, index) =>
      newLesson({
        namespace,
        title: oneLine(secrets.mask(title)),
        description: oneLine(secrets.mask(description)),
        content: secrets.mask(content),
        outcome: assessment.outcome as LessonOutcome,
        confidence: confidenceOf(assessment),
        task: trajectory.task ?? trajectory.id,
        query: abridge(trajectory.input, MAX_QUERY_LENGTH),
        digest,
        trajectory: trajectory.id,
        created: trajectory.timestamp ?? new Date().toISOString(),
        number: index + 1,
        byRules: (!byModel && typeof distiller !== "function") || undefined,
      }),
    ),
  );
}
