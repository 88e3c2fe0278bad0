import { readQuestions } from "../../audits/journal/questions.ts";
import { count } from "../../primitives/text.ts";
import { describeQuestion, howToAnswer } from "../output/question-text.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";
export async function questions(flags: OutputFlags & BranchFlag): Promise<void> {
  const { all, open } = await readQuestions(workspaceFor(flags));
  const sorted = [...open, ...all.filter(({ answer }) => answer !== null)];
  const closing =
    open.length > 0
      ? `${open.length} of ${count(all.length, "question")} open. ${howToAnswer(open)}`
      : "No question is open.";
  present(flags, { questions: sorted }, () =>
    [...sorted.map((one) => describeQuestion(one, { full: true })), closing].join("\n\n"),
  );
}
