import { readText } from "../../adapters/input-files.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { UserError } from "../../primitives/errors.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { requirePassingChecks } from "../attempt/team-checks.ts";
import type { SandboxHost } from "../run/run.ts";
import type { Settings } from "../run/settings.ts";

const MAX_STANDARD_KB = 64;

interface FeedbackPlan {
  /** The user's, with the source of feedback decided. */
  settings: Partial<Settings>;
  /** Whether some practice task is judged by its grader. */
  byGrader: boolean;
  standard?: string;
  prepare(host: SandboxHost): Promise<void>;
}

/** Who judges those of these tasks that have a grader. */
export function sourceFor({ feedback }: Partial<Settings>, tasks: readonly Task[]): "verifier" | "grader" {
  return feedback ?? (tasks.some(({ grader }) => grader?.isOfficial) ? "verifier" : "grader");
}

/** Decides what a run's learning will rest on. `environments` are those in which it practises. */
export function planFeedback(
  given: Partial<Settings>,
  { tasks, environments, resume }: { tasks: readonly Task[]; environments: readonly Environment[]; resume?: string },
): FeedbackPlan {
  const feedback = sourceFor(given, tasks);
  // A resumed run keeps the standard that it began with.
  const standard = given.rules && !resume ? readStandard(given.rules) : undefined;
  return {
    settings: { ...given, feedback },
    byGrader: feedback === "grader" && tasks.some(({ grade }) => grade),
    standard,
    prepare: async (host) => (resume ? undefined : requirePassingChecks(host, environments)),
  };
}

/** The Actor writes its notes where it worked, and no role may enter a machine that has held a grader. */
export function requireRoomToLearn({ backend }: SandboxHost, graded: readonly Task[], fix: string): void {
  const sealed = !backend.capabilities.canFork && graded.find(({ grade, grader }) => grade && !grader?.staysOutside);
  if (sealed)
    throw new UserError(`The Actor would write its notes on a machine that has held the grader of ${sealed.name}.`, {
      fix,
    });
}

function readStandard(path: string): string {
  const text = readText(path).trim();
  if (text && Buffer.byteLength(text) <= MAX_STANDARD_KB << 10) return text;
  throw new UserError(`The rules in ${path} ${text ? `are longer than ${MAX_STANDARD_KB} KB` : "are empty"}.`, {
    fix: "Give --rules a text file with the points that a review has to check.",
  });
}
