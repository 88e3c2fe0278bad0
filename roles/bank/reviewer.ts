import type { ToolSpec } from "../../adapters/models/model.ts";
import type { Assessment, KeptTrajectory } from "../../audits/journal/trajectory.ts";
import type { Advice, Lesson } from "../../memory-dir/bank/lesson.ts";
import { type RoleContext, windowOf } from "../context.ts";
import { answerTool, askOnce, boundedText, type ReviewerContext } from "../loop/ask-once.ts";
import { describeAttempts, describeLessons, describeTask } from "./briefs.ts";

const MOST_LESSONS = { one: 3, several: 5 };

export interface Assessed {
  trajectory: KeptTrajectory;
  assessment: Assessment;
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
    const answer = answerTool("judgement", "Give your finding.", {
      reasoning: boundedText("For each requirement, what in the record shows it met or not.", 8000),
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
    const { parameters: lesson } = answerTool("", "", {
      title: boundedText("The situation, in a few words.", 200),
      description: boundedText("One sentence on when it applies.", 600),
      content: boundedText("A few sentences on what to do, and why.", 3000),
    });
    const answer = answerTool("lessons", "Hand in the lessons.", {
      lessons: { type: "array", maxItems: most, items: lesson },
    });
    const prompt = `bank-${attempts.length > 1 ? "contrast" : attempts[0]?.assessment.outcome}`;

    return (await this.#ask<{ lessons: Advice[] }>("lessons", prompt, attempts, answer, most)).lessons;
  }

  async choose(trajectories: readonly KeptTrajectory[]): Promise<{ chosen: KeptTrajectory; reasoning: string }> {
    const answer = answerTool("choice", "Name the attempt to hand in.", {
      reasoning: boundedText("How the attempts differ, and what decides.", 8000),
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

  /** Those of `lessons` that go against what a person has said. */
  async findDisagreeing(statement: string, lessons: readonly Lesson[]): Promise<Lesson[]> {
    const answer = answerTool("disagreements", "Name the lessons that go against the person's word.", {
      reasoning: boundedText("For each, where it disagrees.", 8000),
      lessons: { type: "array", items: { type: "integer", minimum: 1, maximum: lessons.length } },
    });
    const context = await this.#open();
    const share = Math.floor(Math.min(context.windowTokens, 100_000) / lessons.length);
    const listed = lessons
      .map((lesson, index) => `Lesson ${index + 1}:\n${describeLessons([lesson], share)}`)
      .join("\n\n");
    const request = context.prompts.fill("bank-retract", { statement, lessons: listed });
    const found = await askOnce<{ lessons: number[] }>(context, {
      purpose: "retract",
      system: "bank",
      request,
      answer,
    });
    return lessons.filter((_, index) => found.lessons.includes(index + 1));
  }

  async #ask<Answer>(
    purpose: string,
    prompt: string,
    attempts: Parameters<typeof describeAttempts>[0],
    answer: ToolSpec,
    most = 0,
  ): Promise<Answer> {
    const context = await this.#open();
    const { prompts, windowTokens } = context;
    // A token has about three characters, so this leaves half of the window free.
    const room = Math.min(windowTokens, 100_000);
    const task = describeTask(attempts[0]?.trajectory as KeptTrajectory, room / 4);
    const request = prompts.fill(prompt, {
      task,
      attempts: describeAttempts(attempts, room),
      rules: prompts.fill("bank-lessons", { most }),
    });
    return askOnce(context, { purpose, system: "bank", request, answer });
  }
}
