import { oneLine } from "../primitives/text.ts";
import { answerTool, askOnce, boundedText, type ReviewerContext } from "./loop/ask-once.ts";

const MAX_CORRECTIONS = 10;
const MAX_KNOWN_LENGTH = 16_000;

/** Has a model find, among the numbered follow-ups of an exchange, those that correct the agent. `known` are not to be proposed again. */
export async function findCorrections(
  context: ReviewerContext,
  { exchange, followUps, known }: { exchange: string; followUps: number; known: readonly string[] },
): Promise<{ statement: string; followUp: number }[]> {
  const { parameters: correction } = answerTool("", "", {
    followUp: { type: "integer", minimum: 1, maximum: followUps },
    statement: boundedText("What later agents are to be told.", 2000),
  });
  const answer = answerTool("corrections", "Hand in the corrections.", {
    corrections: { type: "array", maxItems: MAX_CORRECTIONS, items: correction },
  });
  const listed = known
    .map((text) => `- ${oneLine(text, 300)}`)
    .join("\n")
    .slice(-MAX_KNOWN_LENGTH);
  const request = context.prompts.fill("logs-corrections", {
    exchange,
    known: listed && `Leave out what these say already:\n${listed}`,
  });
  return (
    await askOnce<{ corrections: { statement: string; followUp: number }[] }>(context, {
      purpose: "corrections",
      system: "logs",
      request,
      answer,
    })
  ).corrections;
}
