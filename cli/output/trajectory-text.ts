import { readJournal } from "../../audits/journal/journal.ts";
import type { TrajectoryStep } from "../../audits/journal/trajectory.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { paint } from "./terminal.ts";

const MAX_STEPS = 30;

/** The steps of each episode that an outside agent attempted. */
export async function readAgentSteps(journal: string): Promise<Map<string, TrajectoryStep[]>> {
  const steps = new Map<string, TrajectoryStep[]>();
  for await (const { episode, actions } of readJournal(journal, ["attempt.ended"]))
    if (actions) steps.set(episode, actions);
  return steps;
}

export function describeAgentSteps(episode: string, steps: readonly TrajectoryStep[] | undefined): string[] {
  if (!steps) return [];
  const lines = steps
    .slice(0, MAX_STEPS)
    .flatMap(({ action, observation, isError }, index) => [
      `  ${index + 1}. ${oneLine(action, 110)}`,
      ...(observation ? [`     ${isError ? "failed: " : ""}${oneLine(observation, 100)}`] : []),
    ]);
  const rest =
    steps.length > MAX_STEPS ? [`  and ${count(steps.length - MAX_STEPS, "more step")}; --json has all`] : [];
  return [[paint("bold", oneLine(`The agent's steps in ${episode}`)), ...lines, ...rest].join("\n")];
}
