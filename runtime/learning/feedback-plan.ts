import { resolve } from "node:path";
import { readText } from "../../adapters/input-files.ts";
import { type Task, withoutGrader } from "../../adapters/tasks/task.ts";
import { UserError } from "../../primitives/errors.ts";
import { isWithin } from "../../primitives/files.ts";
import { type Environment, foldersOf } from "../../sandbox/contract.ts";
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

/** A task that is also held out is practised without its grader, whose output would give the answers away. */
export function withoutHeldOutGraders(tasks: readonly Task[], heldOut: readonly Task[] = []): Task[] {
  const digests = new Set(heldOut.map(({ digest }) => digest));
  return tasks.map((task) => (digests.has(task.digest) ? withoutGrader(task) : task));
}

/** Decides what a run's learning will rest on. `environments` are those in which it practises. */
export function planFeedback(
  given: Partial<Settings>,
  { tasks, environments, resume }: { tasks: readonly Task[]; environments: readonly Environment[]; resume?: string },
): FeedbackPlan {
  const feedback = sourceFor(given, tasks);
  // A resumed run keeps the standard that it began with.
  if (given.rules) requireOutside(given.rules, environments);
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

function requireOutside(rules: string, environments: readonly Environment[]): void {
  const holder = environments
    .flatMap(foldersOf)
    .find(
      ({ path, without = [] }) =>
        isWithin(resolve(rules), path) && !without.some((one) => isWithin(resolve(rules), one)),
    );
  if (holder)
    throw new UserError(`The rules are for the Verifier alone, and the Actor could read them in ${holder.path}.`, {
      fix: `Move ${rules} out of that folder.`,
    });
}

function readStandard(path: string): string {
  const text = readText(path).trim();
  if (text && Buffer.byteLength(text) <= MAX_STANDARD_KB << 10) return text;
  throw new UserError(`The rules in ${path} ${text ? `are longer than ${MAX_STANDARD_KB} KB` : "are empty"}.`, {
    fix: "Give --rules a text file with the points that a review has to check.",
  });
}
