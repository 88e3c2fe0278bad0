import { type Model, outputLimitOf, type ToolSpec } from "../../adapters/models/model.ts";
import { readArguments } from "../../adapters/models/tool-arguments.ts";
import { RoleError } from "../context.ts";
import type { Prompts } from "../prompts.ts";
import { Transcript, type TranscriptContext } from "./transcript.ts";
export const REVIEW_TRIES = 3;

export const boundedText = (description: string, maxLength: number) =>
  ({ type: "string", description, minLength: 1, maxLength }) as const;

export function answerTool(name: string, description: string, properties: Record<string, object>): ToolSpec {
  return {
    name,
    description,
    parameters: { type: "object", properties, required: Object.keys(properties), additionalProperties: false },
  };
}

export interface ReviewerContext extends TranscriptContext {
  model: Model;
  prompts: Prompts;
  windowTokens: number;
  /** Starts the id of each conversation. */
  conversation: string;
  /** Whose spending it is. */
  episode?: string;
}

/** Asks a model one thing, which it answers by calling a tool. `system` names a prompt. Rejects if no usable answer comes. */
export async function askOnce<Answer>(
  context: ReviewerContext,
  { purpose, system, request, answer }: { purpose: string; system: string; request: string; answer: ToolSpec },
): Promise<Answer> {
  const { model, prompts, windowTokens, conversation, episode } = context;
  const config = { conversation: `${conversation}/${purpose}`, role: "bank", episode, model } as const;
  const transcript = new Transcript(context, { ...config, system: prompts.fill(system), tools: [answer] });
  transcript.say(request);
  let problem: string | undefined;
  for (let tries = 0; tries < REVIEW_TRIES; tries++) {
    const { calls, stop } = await transcript.ask(outputLimitOf(model, windowTokens));
    if (stop === "refusal") throw new RoleError(`${model.name} refused to give its ${answer.name}.`);
    problem = stop === "cut-off" ? "the reply was cut off" : "no tool was called";
    for (const call of calls) {
      const read = readArguments(answer, call);
      problem = call.name === answer.name ? read.problem : "there is no such tool";
      transcript.answer(
        call.id,
        problem
          ? { text: `Not accepted: ${problem}.`, ending: "malformed" }
          : { text: "Accepted.", ending: "accepted" },
      );
      if (!problem) return read.args as Answer;
    }
    transcript.say(`Answer by calling \`${answer.name}\`.`);
  }
  throw new RoleError(`${model.name} gave no usable ${answer.name} in ${REVIEW_TRIES} replies: ${problem}.`);
}
