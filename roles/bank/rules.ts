import { type Assessment, type KeptTrajectory, TOLD, type TrajectoryStep } from "../../audits/journal/trajectory.ts";
import type { Advice } from "../../memory-dir/bank/lesson.ts";
import { count, oneLine } from "../../primitives/text.ts";

const MAX_STEPS_SHOWN = 12;

export function judgeByVerdict({ verdict, report }: KeptTrajectory): Assessment {
  const [outcome, score] = ({ pass: ["success", 1], fail: ["failure", 0], unverified: ["partial", 0.5] } as const)[
    verdict ?? "unverified"
  ];
  return { score, outcome, reasoning: report ?? `The verdict was ${verdict}.` };
}

/**
 * Goes by the verdict, or else by the stated outcome and reward. Failed steps lower the score of a success.
 * The steps alone decide nothing, since a command that deletes the failing test succeeds too.
 */
export function judgeByRules(trajectory: KeptTrajectory): Assessment {
  const { verdict, actions } = trajectory;
  // An independent check beats what the agent says of itself.
  const [stated, reward] = verdict ? [judgeByVerdict(trajectory).outcome] : [trajectory.outcome, trajectory.reward];
  const failed = actions.filter(({ isError }) => isError).length;
  if (stated === undefined && reward === undefined)
    return {
      score: 0.5,
      outcome: "partial",
      reasoning: "It has no verdict, outcome or reward, and no model judged it.",
    };
  const quality = reward ?? { success: 1, failure: 0, partial: 0.5, error: 0 }[stated ?? "partial"];
  const outcome = stated ?? (quality > 0.5 ? "success" : quality < 0.5 ? "failure" : "partial");
  const facts = [stated && `The stated outcome is ${stated}.`, reward !== undefined && `The reward is ${reward}.`];
  return {
    score: outcome === "success" ? quality * (1 - (0.3 * failed) / Math.max(1, actions.length)) : quality,
    outcome,
    reasoning: [...facts.filter(Boolean), `${failed} of ${count(actions.length, "step")} failed.`].join(" "),
  };
}

/** Rules cannot tell why something worked. They keep the steps, what broke on the way, and what a re-check changed. */
export function distilByRules({ input, actions, report }: KeptTrajectory, { outcome }: Assessment): Advice[] {
  const isOwn = ({ action }: TrajectoryStep): boolean => action !== TOLD && !action.startsWith("done: ");
  const isSuccess = outcome === "success";
  const listed = (steps: readonly TrajectoryStep[], mark?: string): string[] => {
    const lines = steps
      .filter(isOwn)
      .map(
        ({ action, observation, isError }, index) =>
          `${mark ?? `${index + 1}.`} ${oneLine(action, 200)}${isError && observation ? ` (failed: ${oneLine(observation, 160)})` : ""}`,
      );
    const half = MAX_STEPS_SHOWN / 2;
    return lines.length > MAX_STEPS_SHOWN ? [...lines.slice(0, half), "...", ...lines.slice(-half)] : lines;
  };
  const section = (heading: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [[heading, ...lines].join("\n")] : [];
  const steps = listed(actions.filter(({ isError }) => !(isSuccess && isError)));
  if (steps.length === 0) return [];
  const told = actions.findIndex(({ action }) => action === TOLD);
  const content = [
    ...section(isSuccess ? "These steps worked:" : "These steps did not work:", steps),
    ...section(
      "These failed on the way:",
      isSuccess
        ? listed(
            actions.filter(({ isError }) => isError),
            "-",
          )
        : [],
    ),
    ...section("These came only when the work was checked again:", told >= 0 ? listed(actions.slice(told), "-") : []),
    ...section("The check reported:", !isSuccess && report ? [oneLine(report, 600)] : []),
  ];
  return [
    {
      title: `${isSuccess ? "What worked" : "What failed"}: ${oneLine(input, 80)}`,
      description: `The steps of an attempt at a similar task, which ${isSuccess ? "succeeded" : "failed"}.`,
      content: content.join("\n\n"),
    },
  ];
}
