import type { Feedback } from "../audits/journal/feedback.ts";
import type { Question } from "../audits/journal/questions.ts";
import type { Statement } from "../memory-dir/taught.ts";

const MAX_QUESTIONS_SHOWN = 30;

/** Keeps a text from closing the tag that it stands in. */
function tagged(tag: string, attributes: string, text: string): string {
  return `<${tag}${attributes}>\n${text.replace(/<\/(?=feedback|statement|question)/gi, "<\\/")}\n</${tag}>`;
}

export function describeFeedback(feedback: readonly Feedback[]): string {
  return feedback
    .map(({ source, verdict, report }) => tagged("feedback", ` source="${source}" verdict="${verdict}"`, report))
    .join("\n\n");
}

export function describeStatements(statements: readonly Statement[]): string {
  return statements
    .map(({ context, text, isReworded }) => {
      const lead = isReworded ? "The model's wording, which the person's own words beat" : "The person said";
      return tagged("statement", "", context ? `${context}\n\n${lead}: ${text}` : text);
    })
    .join("\n\n");
}

export function describeQuestions(questions: readonly Question[]): string {
  return questions
    .slice(-MAX_QUESTIONS_SHOWN)
    .map(({ id, text }) => tagged("question", ` id="${id}"`, text))
    .join("\n");
}
