import { abridge, oneLine } from "../primitives/text.ts";
import { answerTool, askOnce, boundedText, type ReviewerContext } from "./loop/ask-once.ts";

const TRIES = 2;
/** A shorter line is a name or a commonplace, which a request may need. */
const MIN_TELLING_LENGTH = 20;
/** These lines are the interface or its description, and not the way to do it. */
const DECLARATION =
  /^(?:(?:export|pub|async|public|static|default)\s+)*(?:def|class|function|func|fn|interface|type|import|from)\b|^(?:#|\/\/|\/?\*|"""|@)/;

interface ChangeTexts {
  message: string;
  /** As patches. */
  change: string;
  tests: string;
}

/** A line of code that the change adds, and that the request quotes. */
function quotedLine(request: string, { message, change }: ChangeTexts): string | undefined {
  const squeezed = (text: string): string => text.replace(/\s+/g, "");
  const [said, known] = [squeezed(request), squeezed(message)];
  return [...change.matchAll(/^\+(?!\+\+ )(.*)$/gm)]
    .map(([, line = ""]) => line.trim())
    .filter((line) => line.length >= MIN_TELLING_LENGTH && /[=(]|^return /.test(line) && !DECLARATION.test(line))
    .find((line) => said.includes(squeezed(line)) && !known.includes(squeezed(line)));
}

/** Has a model word a past change as a request. Undefined if it keeps quoting the change. */
export async function writeRequest(context: ReviewerContext, texts: ChangeTexts): Promise<string | undefined> {
  const answer = answerTool("request", "Hand in the request.", {
    request: boundedText("As the developer is to read it.", 8000),
  });
  const shown = (text: string): string =>
    abridge(text.replace(/<\/(?=message|change|tests)/gi, "<\\/"), Math.min(context.windowTokens, 60_000));
  let objection = "";
  for (let tries = 1; tries <= TRIES; tries++) {
    const filled = context.prompts.fill("request-change", {
      message: shown(texts.message),
      change: shown(texts.change),
      tests: shown(texts.tests),
      objection,
    });
    const { request } = await askOnce<{ request: string }>(context, {
      purpose: `request-${tries}`,
      system: "request",
      request: filled,
      answer,
    });
    const line = quotedLine(request, texts);
    if (!line) return request.trim() || undefined;
    objection = `An earlier request was refused, since it gave away this line of the change: ${oneLine(line, 300)}`;
  }
  return undefined;
}
