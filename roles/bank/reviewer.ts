import { schemaProblem } from "../../adapters/input-files.ts";
import { type Model, parseArguments, type ToolSpec } from "../../adapters/models/model.ts";
import type { Assessment, KeptTrajectory } from "../../audits/journal/trajectory.ts";
import type { Advice } from "../../memory-dir/bank/lesson.ts";
import { type RoleContext, RoleError, windowOf } from "../context.ts";
import { Transcript, type TranscriptContext } from "../loop/transcript.ts";
import type { Prompts } from "../prompts.ts";
import { describeAttempts, describeTask } from "./briefs.ts";

export const REVIEW_TRIES = 3;
const MAX_REPLY_TOKENS = 8192;
const MOST_LESSONS = { one: 3, several: 5 };

const text = (description: string, maxLength: number) =>
  ({ type: "string", description, minLength: 1, maxLength }) as const;

function tool(name: string, description: string, properties: Record<string, object>): ToolSpec {
  return {
    name,
    description,
    parameters: { type: "object", properties, required: Object.keys(properties), additionalProperties: false },
  };
}

export interface Assessed {
  trajectory: KeptTrajectory;
  assessment: Assessment;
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

/** The reviewer of an episode in a run. Its calls are the spending of `account`. */
export function reviewerFor(context: RoleContext, episode: string, account = episode): Reviewer {
  const model = context.models.bank ?? context.models.actor;
  const conversation = `${context.kind}/${episode}`;
  return new Reviewer(async () => ({
    ...context,
    model,
    windowTokens: windowOf(context, model),
    conversation,
    episode: account,
  }));
}

/** A model that reads trajectories. Each question has a conversation of its own, and none shows a reward. */
export class Reviewer {
  readonly #open: () => Promise<ReviewerContext>;

  /** `open` is called at each question, so that no model is loaded before one is asked. */
  constructor(open: () => Promise<ReviewerContext>) {
    this.#open = open;
  }

  async judge(trajectory: KeptTrajectory): Promise<Assessment> {
    const answer = tool("judgement", "Give your finding.", {
      reasoning: text("For each requirement, what in the record shows it met or not.", 8000),
      outcome: { type: "string", enum: ["success", "failure", "error"] },
      confidence: {
        type: "number",
        minimum: 0.5,
        maximum: 1,
        description: "How likely it is that this outcome is right.",
      },
    });
    const { reasoning, outcome, confidence } = await this.#ask<Omit<Assessment, "score"> & { confidence: number }>(
      "judge",
      "bank-judge",
      [{ trajectory }],
      answer,
    );
    return { score: outcome === "success" ? confidence : 1 - confidence, outcome, reasoning };
  }

  /** Several attempts are contrasted. */
  async distil(attempts: readonly Assessed[]): Promise<Advice[]> {
    const most = attempts.length > 1 ? MOST_LESSONS.several : MOST_LESSONS.one;
    const { parameters: lesson } = tool("", "", {
      title: text("The situation, in a few words.", 200),
      description: text("One sentence on when it applies.", 600),
      content: text("A few sentences on what to do, and why.", 3000),
    });
    const answer = tool("lessons", "Hand in the lessons.", {
      lessons: { type: "array", maxItems: most, items: lesson },
    });
    const prompt = `bank-${attempts.length > 1 ? "contrast" : attempts[0]?.assessment.outcome}`;

    return (await this.#ask<{ lessons: Advice[] }>("lessons", prompt, attempts, answer, most)).lessons;
  }

  async choose(trajectories: readonly KeptTrajectory[]): Promise<{ chosen: KeptTrajectory; reasoning: string }> {
    const answer = tool("choice", "Name the attempt to hand in.", {
      reasoning: text("How the attempts differ, and what decides.", 8000),
      attempt: { type: "integer", minimum: 1, maximum: trajectories.length },
    });
    const { attempt, reasoning } = await this.#ask<{ attempt: number; reasoning: string }>(
      "choice",
      "bank-choice",
      trajectories.map((trajectory) => ({ trajectory })),
      answer,
    );
    return { chosen: trajectories[attempt - 1] as KeptTrajectory, reasoning };
  }

  /** Rejects if no usable answer comes, since that says nothing about the trajectory. */
  async #ask<Answer>(
    purpose: string,
    prompt: string,
    attempts: Parameters<typeof describeAttempts>[0],
    answer: ToolSpec,
    most = 0,
  ): Promise<Answer> {
    const context = await this.#open();
    const { model, prompts, windowTokens, conversation, episode } = context;
    const config = { conversation: `${conversation}/${purpose}`, role: "bank", episode, model } as const;
    const transcript = new Transcript(context, { ...config, system: prompts.fill("bank"), tools: [answer] });
    // A token has about three characters, so this leaves half of the window free.
    const room = Math.min(windowTokens, 100_000);
    const task = describeTask(attempts[0]?.trajectory as KeptTrajectory, room / 4);
    transcript.say(
      prompts.fill(prompt, {
        task,
        attempts: describeAttempts(attempts, room),
        rules: prompts.fill("bank-lessons", { most }),
      }),
    );
    let problem: string | undefined;
    for (let tries = 0; tries < REVIEW_TRIES; tries++) {
      const { calls, stop } = await transcript.ask(
        model.settings?.maxOutputTokens ?? Math.min(MAX_REPLY_TOKENS, Math.floor(windowTokens / 4)),
      );
      if (stop === "refusal") throw new RoleError(`${model.name} refused to give its ${answer.name}.`);
      problem = stop === "cut-off" ? "the reply was cut off" : "no tool was called";
      for (const call of calls) {
        problem =
          call.name === answer.name ? schemaProblem(answer.parameters, parseArguments(call)) : "there is no such tool";
        transcript.answer(
          call.id,
          problem
            ? { text: `Not accepted: ${problem}.`, ending: "malformed" }
            : { text: "Accepted.", ending: "accepted" },
        );
        if (!problem) return parseArguments(call) as Answer;
      }
      transcript.say(`Answer by calling \`${answer.name}\`.`);
    }
    throw new RoleError(`${model.name} gave no usable ${answer.name} in ${REVIEW_TRIES} replies: ${problem}.`);
  }
}
