import type { Assessment, KeptTrajectory } from "../../audits/journal/trajectory.ts";
import { adviceText, type Lesson } from "../../memory-dir/bank/lesson.ts";
import { abridge } from "../../primitives/text.ts";

/** Keeps a text from closing the tag that it stands in. */
function enclosed(text: string): string {
  return text.replace(/<\/(?=lesson|attempt|task)/gi, "<\\/");
}

/** For an agent's prompt. */
export function describeLessons(lessons: readonly Lesson[], maxLength = 4000): string {
  const origins = { success: ' from="a success"', failure: ' from="a failure"', unknown: "" };
  return lessons
    .map(
      (lesson) => `<lesson${origins[lesson.outcome]}>\n${enclosed(abridge(adviceText(lesson), maxLength))}\n</lesson>`,
    )
    .join("\n\n");
}

/** Never with the reward or the metadata. `outcome` is shown only if it is given here. */
export function describeAttempts(
  attempts: readonly { trajectory: KeptTrajectory; assessment?: Assessment }[],
  maxLength: number,
): string {
  const share = maxLength / attempts.length;
  const described = attempts.map(({ trajectory: { actions, report }, assessment }, index) => {
    const room = Math.max(200, Math.floor(share / Math.max(1, actions.length) / 2));
    const steps = actions.map(({ action, thought, observation, isError }, step) =>
      [
        `Step ${step + 1}: ${abridge(action, room)}`,
        thought && `Thought: ${abridge(thought, room / 2)}`,
        (observation || isError) && `${isError ? "Failed" : "Result"}: ${abridge(observation ?? "", room)}`,
      ]
        .filter(Boolean)
        .join("\n"),
    );
    const finding = report
      ? `An independent check reported: ${report}`
      : assessment && `The judge said: ${assessment.reasoning}`;
    const text = [abridge(steps.join("\n\n") || "(no steps)", share), finding && abridge(finding, share / 4)]
      .filter(Boolean)
      .join("\n\n");
    return `<attempt number="${index + 1}"${assessment ? ` outcome="${assessment.outcome}"` : ""}>\n${enclosed(text)}\n</attempt>`;
  });
  return described.join("\n\n");
}

export function describeTask({ input }: KeptTrajectory, maxLength: number): string {
  return enclosed(abridge(input, maxLength));
}
