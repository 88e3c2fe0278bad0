import type { Question } from "../../audits/journal/questions.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { indent, paint } from "./terminal.ts";

const MAX_SHOWN_AFTER_RUN = 5;

export function describeQuestion(
  { id, text, run, episode, times, also, answer }: Question,
  { full = false } = {},
): string {
  const origin = oneLine(`from ${full ? `${run}/` : ""}${episode}${times > 1 ? `, raised ${times} times` : ""}`);
  return [
    `${paint("yellow", id)} ${paint("dim", origin)}`,
    indent(text),
    ...(full ? also.map((other) => indent(`Also asked as: ${oneLine(other, 200)}`)) : []),
    ...(answer === null ? [] : [indent(`Answer: ${answer}`)]),
  ].join("\n");
}

export function howToAnswer([first]: readonly Question[]): string {
  return `Answer with \`rsi teach "ANSWER" --question ${first?.id}\`.`;
}

/** For the end of a run. */
export function describeOpenQuestions(questions: readonly Question[] = []): string[] {
  if (questions.length === 0) return [];
  const more = questions.length > MAX_SHOWN_AFTER_RUN ? " `rsi questions` lists them all." : "";
  return [
    paint("bold", `${count(questions.length, "question")} that only a person can settle`),
    ...questions.slice(0, MAX_SHOWN_AFTER_RUN).map((question) => describeQuestion(question)),
    `${howToAnswer(questions)}${more}`,
  ];
}
