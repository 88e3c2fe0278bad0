import type { Hypothesis, Plan } from "../../audits/journal/plan.ts";
import { wordRuns } from "../../audits/memory/passages.ts";

/** The share of three-word runs that two instructions must have in common to count as one. */
const SAME = 0.9;

export interface PlanRules {
  allowsTarget: boolean;
  /** The names that a project's `environment` chooses among. Empty if there is no choice. */
  environments: readonly string[];
  /** Ids that this run's episodes have taken. */
  takenIds: readonly string[];
  /** Targets and earlier projects, which may not be set again. */
  known: readonly { name: string; instruction: string }[];
  hypotheses: readonly Hypothesis[];
  /** The ids of the episodes, of any run, that a hypothesis may cite. */
  episodes: readonly string[];
}

/** Why a plan is sent back. Its projects' files are checked apart. */
export function planProblems(plan: Plan, rules: PlanRules): string[] {
  const { decision, projects } = plan;
  if (decision === "target" && !rules.allowsTarget) return ["This exploration has no target. Decide practice or stop."];
  if (decision === "practice" && projects.length === 0) return ["The decision practice needs a project."];
  if (decision !== "practice" && projects.length > 0) return [`The decision ${decision} takes no projects.`];
  return [...projectProblems(plan, rules), ...hypothesisProblems(plan, rules)];
}

function projectProblems({ projects, hypotheses }: Plan, rules: PlanRules): string[] {
  const taken = new Set(rules.takenIds.map((id) => id.toLowerCase()));
  const known = rules.known.map(({ name, instruction }) => ({ name, runs: runsOf(instruction) }));
  return projects.flatMap(({ id, instruction, environment, tests = [] }) => {
    const runs = runsOf(instruction);
    const twin = known.find((other) => overlap(runs, other.runs) >= SAME);
    const untestable = tests.find((tested) => ![...hypotheses, ...rules.hypotheses].some((one) => one.id === tested));
    const isEnvironmentKnown = environment ? rules.environments.includes(environment) : rules.environments.length === 1;
    const problems = [
      taken.has(id.toLowerCase()) && "its id is taken; choose a new one",
      !instruction.trim() && "its instruction is empty",
      /(?<![\w/.-])\/practice\//.test(instruction) &&
        "its instruction names /practice, which the Actor does not have; its files arrive in the working directory",
      twin && `it repeats ${twin.name}; set something new`,
      untestable && `it tests ${untestable}, which is not a hypothesis`,
      rules.environments.length > 0 &&
        !isEnvironmentKnown &&
        `its environment must be one of: ${rules.environments.join(", ")}`,
    ];
    taken.add(id.toLowerCase());
    known.push({ name: `the project ${id}`, runs });
    return problems.filter(Boolean).map((problem) => `Project ${id}: ${problem}.`);
  });
}

function hypothesisProblems({ hypotheses }: Plan, rules: PlanRules): string[] {
  const ids = hypotheses.map(({ id }) => id);
  const forgotten = rules.hypotheses.filter(({ id, status }) => status !== "refuted" && !ids.includes(id));
  const untied = hypotheses.filter(
    ({ status, evidence }) =>
      status !== "open" && !evidence.some((text) => rules.episodes.some((id) => mentions(text, id))),
  );
  const citable =
    rules.episodes.length > 0
      ? `name one of these episodes in its evidence (${rules.episodes.slice(-20).join(", ")}), or leave it open`
      : "leave it open, as there has been no episode yet";
  return [
    ...ids.filter((id, index) => ids.indexOf(id) !== index).map((id) => `Hypothesis ${id} is listed twice.`),
    ...forgotten.map(({ id }) => `Hypothesis ${id} was not revisited; list it with its status now.`),
    ...untied.map(({ id, status }) => `Hypothesis ${id} is ${status} by no episode; ${citable}.`),
  ];
}

function mentions(text: string, id: string): boolean {
  return new RegExp(`(?<![\\w-])${id.replace(/[^\w]/g, "\\$&")}(?![\\w-])`).test(text);
}

function runsOf(instruction: string): Set<string> {
  const runs = new Set(wordRuns(instruction, 3));
  return runs.size > 0 ? runs : new Set([instruction.trim().toLowerCase()]);
}

function overlap(one: Set<string>, other: Set<string>): number {
  const shared = [...one].filter((run) => other.has(run)).length;
  return shared / (one.size + other.size - shared);
}
