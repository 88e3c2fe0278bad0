import type { Message } from "../adapters/models/model.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { Bookmark, Raised, RunKind, Submission } from "../audits/journal/events.ts";
import { decide, type Feedback } from "../audits/journal/feedback.ts";
import type { Question } from "../audits/journal/questions.ts";
import type { KeptTrajectory } from "../audits/journal/trajectory.ts";
import type { NoteReader } from "../audits/memory/note-usage.ts";
import type { Lesson } from "../memory-dir/bank/lesson.ts";
import type { Statement } from "../memory-dir/taught.ts";
import { abridge, count } from "../primitives/text.ts";
import type { Sandbox } from "../sandbox/contract.ts";
import { describeAttempts, describeLessons } from "./bank/briefs.ts";
import { describeSecrets, type RoleContext, windowOf } from "./context.ts";
import { withGuide } from "./curriculum/briefing.ts";
import { describeFeedback, describeQuestions, describeStatements } from "./feedback-text.ts";
import { describeUse, inventory, type Note } from "./inventory.ts";
import { Conversation } from "./loop/conversation.ts";
import { type Acceptance, type LoopEnd, work } from "./loop/loop.ts";
import { runProgram } from "./tools/run-program.ts";
import { DONE, type DoneArguments, LOOK, RUN } from "./tools/specs.ts";

/** Learning has steps of its own, so that a tight limit on attempts does not starve it. */
export const MIN_LEARNING_STEPS = 20;

export interface ActorSandbox {
  /** It changes when the Actor goes on in a fork. */
  sandbox(): Sandbox;
  /** Opens a protected view of the sandbox as it is now, for the checks. */
  openView(): Promise<Sandbox>;
}

export interface ActorInput {
  episode: string;
  task: Pick<Task, "instruction" | "timeoutMs">;
  guide?: string;
  notes: readonly Note[];
  lessons: readonly Lesson[];
  taught: readonly Statement[];
  /** Hears the questions of each `done` that is accepted. */
  raise(raised: Raised): void;
  workplace: ActorSandbox;
  /** The attempt of another agent, which this Actor is only to learn from, and whether the sandbox holds its work. */
  record?: { trajectory: KeptTrajectory; holdsWork: boolean };
  /** Where a resumed Actor had got to. */
  bookmark?: Bookmark;
}

export function actorConversation(kind: RunKind, episode: string): string {
  return `${kind}/${episode}/actor`;
}

/** One episode's Actor. Its attempt, its repairs and its learning are all one conversation. */
export class Actor {
  readonly #context: RoleContext;
  readonly #conversation: Conversation;
  readonly #workplace: ActorSandbox;
  readonly #raise: ActorInput["raise"];
  readonly #timeoutMs: number | undefined;

  constructor(
    context: RoleContext,
    { episode, task, guide, notes, lessons, taught, raise, workplace, record, bookmark }: ActorInput,
  ) {
    const { kind, models, prompts, limits } = context;
    const config = {
      conversation: actorConversation(kind, episode),
      role: "actor",
      episode,
      model: models.actor,
    } as const;
    const brief = prompts.fill("actor-task", {
      instruction: task.instruction,
      workdir: workplace.sandbox().workdir,
      steps: limits.maxSteps,
      secrets: describeSecrets(context),
      inventory: inventory(notes),
    });
    // Prompts of their own, so that a replaced `actor-task` cannot leave them out.
    const advice = lessons.length > 0 ? [prompts.fill("actor-lessons", { lessons: describeLessons(lessons) })] : [];
    const statements =
      taught.length > 0 ? [prompts.fill("actor-taught", { statements: describeStatements(taught) })] : [];
    const attempts = record && describeAttempts([record], windowOf(context, models.actor));
    const earlier = attempts ? [prompts.fill(record.holdsWork ? "actor-successor" : "actor-record", { attempts })] : [];
    const opening = [withGuide(prompts, brief, guide), ...advice, ...statements, ...earlier].join("\n\n");
    this.#context = context;
    this.#conversation = new Conversation(
      context,
      { ...config, system: prompts.fill("actor"), tools: [RUN, LOOK, DONE] },
      { opening, bookmark },
    );
    this.#workplace = workplace;
    this.#raise = raise;
    this.#timeoutMs = task.timeoutMs;
  }

  bookmark(): Bookmark {
    return this.#conversation.bookmark();
  }

  get messages(): readonly Message[] {
    return this.#conversation.messages;
  }

  async attempt(): Promise<Submission> {
    const outcome: LoopEnd<DoneArguments> = await work(this.#conversation, {
      sandbox: this.#workplace.sandbox(),
      timeoutMs: this.#timeoutMs,
      finish: (args: DoneArguments) => this.#runChecks(args),
    });
    if (outcome.ending !== "done") return { ending: outcome.ending, summary: outcome.reason, checks: [] };
    this.#raise({ questions: outcome.value.questions });
    return { ending: "done", summary: outcome.value.summary, checks: outcome.value.checks ?? [] };
  }

  recheck(place: { isFork: boolean }): Promise<Submission> {
    return this.#goOn(this.#context.prompts.fill("actor-recheck"), place);
  }

  /** Goes back to work: to repair after `fail`, or to give evidence after `unverified`. */
  answer({ verdict, report }: Feedback, place: { isFork: boolean }): Promise<Submission> {
    const prompt = verdict === "fail" ? "actor-repair" : "actor-evidence";
    return this.#goOn(this.#context.prompts.fill(prompt, { report }), place);
  }

  /** `questions` are those that wait for a person. */
  distil(
    sandbox: Sandbox,
    {
      feedback,
      notes,
      questions,
    }: { feedback: readonly Feedback[]; notes: readonly Note[]; questions: readonly Question[] },
  ): Promise<LoopEnd<string>> {
    const { prompts } = this.#context;
    const { source, verdict } = decide(feedback) as Feedback;
    const additions = [
      source !== "person" && feedback.some((one) => one.source !== "verifier") && prompts.fill("distil-sources"),
      questions.length > 0 && prompts.fill("distil-questions", { questions: describeQuestions(questions) }),
    ];
    const values = { verdict, report: describeFeedback(feedback), inventory: inventory(notes) };
    return this.#learn(
      sandbox,
      source === "person" ? "teach" : "distil",
      values,
      additions.filter((text) => text !== false),
    );
  }

  reconcile(
    sandbox: Sandbox,
    notes: readonly Note[],
    { budgetBytes, practice }: { budgetBytes: number; practice: readonly NoteReader[] },
  ): Promise<LoopEnd<string>> {
    return this.#learn(sandbox, "reconcile", {
      inventory: inventory(notes),
      usage: describeUse(notes, practice),
      budget: count(budgetBytes, "byte"),
    });
  }

  diagnose(sandbox: Sandbox): Promise<LoopEnd<string>> {
    return this.#learn(sandbox, "diagnose", {});
  }

  mend(sandbox: Sandbox, findings: readonly string[]): Promise<LoopEnd<string>> {
    return this.#learn(sandbox, "mend", { findings: findings.map((finding) => `- ${finding}`).join("\n") });
  }

  #goOn(request: string, { isFork }: { isFork: boolean }): Promise<Submission> {
    this.#conversation.instruct(isFork ? `${request}\n\n${this.#context.prompts.fill("actor-fork")}` : request);
    return this.attempt();
  }

  #learn(
    sandbox: Sandbox,
    prompt: string,
    values: Record<string, string>,
    additions: readonly string[] = [],
  ): Promise<LoopEnd<string>> {
    this.#conversation.instruct([this.#context.prompts.fill(prompt, values), ...additions].join("\n\n"));
    return work(this.#conversation, {
      sandbox,
      maxSteps: Math.max(MIN_LEARNING_STEPS, this.#context.limits.maxSteps),
      finish: async ({ summary, questions, duplicates }: DoneArguments) => {
        this.#raise({ questions, duplicates });
        return { value: abridge(summary, 8000) };
      },
    });
  }

  async #runChecks(args: DoneArguments): Promise<Acceptance<DoneArguments>> {
    const { checks = [] } = args;
    if (checks.length === 0) return { value: args };
    const { signal, limits, journal } = this.#context;
    const maxOutputBytes = Math.max(200, Math.floor(this.#conversation.maxOutputBytes / checks.length));
    const failures: string[] = [];
    await using view = await this.#workplace.openView();
    for (const { description, code } of checks) {
      const result = await runProgram(
        view,
        {
          language: "bash",
          code,
          timeoutMs: limits.stepTimeoutMs,
          maxOutputBytes,
          signal,
        },
        journal.secrets,
      );
      // The file that held a long output goes with the view.
      if (result.ending !== "exit 0")
        failures.push(`Failed: ${description}\n${result.text.replace(/; the whole output is in \S+/, "")}`);
    }
    if (failures.length === 0) return { value: args, remark: "Accepted. Every check passed." };
    const advice = "Mend the work, or the check if that is what is wrong, and call done again.";
    return {
      objection: [`${failures.length} of ${count(checks.length, "check")} failed.`, ...failures, advice].join("\n\n"),
    };
  }
}
