import type { Task } from "../adapters/tasks/task.ts";
import { auditFiles, LIMITS } from "../audits/checks.ts";
import type { Hypothesis, Plan, Project } from "../audits/events.ts";
import type { TreeFile } from "../sandbox/archive.ts";
import type { Sandbox } from "../sandbox/contract.ts";
import { download } from "../sandbox/transfer.ts";
import { count } from "../text.ts";
import {
  describeHistory,
  describeHypotheses,
  describeOutcomes,
  describeTasks,
  type EpisodeNews,
  type History,
} from "./briefing.ts";
import type { RoleContext } from "./context.ts";
import { Conversation } from "./conversation.ts";
import { inventory, type Note } from "./inventory.ts";
import { type Judgement, work } from "./loop.ts";
import { planProblems } from "./plan-rules.ts";
import { LOOK, PLAN, RUN } from "./tools.ts";

const MIN_STEPS = 30;

type Named = Pick<Task, "name" | "instruction">;

/** What a Curriculum is for. It is given instructions, and never a whole task with its grader. */
export type Assignment = { goal: string; history: History } & (
  | { mode: "broad"; tasks: readonly Named[]; waveSize: number }
  | { mode: "deep"; target: Named; targets: readonly Named[] }
);

export interface Occasion {
  sandbox: Sandbox;
  notes: readonly Note[];
  /** The episodes since the last plan. */
  news: readonly EpisodeNews[];
  /** Projects in a broad exploration, and cycles in a deep one. */
  remaining: number;
  /** Every episode of this run so far. */
  episodes: readonly EpisodeNews[];
}

export interface BuiltPlan extends Plan {
  files: Map<string, TreeFile[]>;
}

/** One conversation that lasts over all the waves of a broad exploration, or all the cycles on one target. */
export class Curriculum {
  readonly #context: RoleContext;
  readonly #assignment: Assignment;
  readonly #hypotheses = new Map<string, Hypothesis>();
  #conversation?: Conversation;

  constructor(context: RoleContext, assignment: Assignment) {
    this.#context = context;
    this.#assignment = assignment;
  }

  /** Rejects if the Curriculum makes no plan. */
  async plan(occasion: Occasion): Promise<BuiltPlan> {
    const { prompts, limits, journal } = this.#context;
    const { sandbox, notes, news, remaining } = occasion;
    const maxSteps = Math.max(MIN_STEPS, limits.maxSteps);
    const request = prompts.fill("curriculum-plan", {
      outcomes: describeOutcomes(news, limits.contextTokens / 4),
      hypotheses: describeHypotheses([...this.#hypotheses.values()]),
      workdir: sandbox.workdir,
      inventory: inventory(notes),
      budget: `The budget allows ${count(remaining, this.#assignment.mode === "broad" ? "more project" : "more decision")}.`,
      steps: maxSteps,
    });
    this.#conversation?.instruct(request);
    this.#conversation ??= this.#open(request);

    const outcome = await work(this.#conversation, {
      sandbox,
      maxSteps,
      finish: (plan: Plan) => this.#judge(plan, occasion),
    });
    if (outcome.ending !== "done") throw new Error(`The Curriculum made no plan. ${outcome.reason}`);
    const { files: _files, ...plan } = outcome.value;
    journal.append({ type: "plan.made", conversation: this.#conversation.voice.conversation, plan });
    for (const hypothesis of plan.hypotheses) this.#hypotheses.set(hypothesis.id, hypothesis);
    return outcome.value;
  }

  #open(request: string): Conversation {
    const { kind, models, prompts, limits } = this.#context;
    const assignment = this.#assignment;
    const { goal } = assignment;
    const history = describeHistory(assignment.history, limits.contextTokens / 4);
    const opening =
      assignment.mode === "broad"
        ? prompts.fill("curriculum-broad", {
            goal: goal || "Get good at tasks like the practice tasks below.",
            wave: assignment.waveSize,
            tasks: describeTasks(assignment.tasks, limits.contextTokens / 2),
            history,
          })
        : prompts.fill("curriculum-deep", {
            instruction: assignment.target.instruction,
            goal: goal && `The wider goal: ${goal}`,
            history,
          });
    const conversation =
      assignment.mode === "broad" ? `${kind}/curriculum` : `${kind}/${assignment.target.name}.plans/curriculum`;
    const voice = { conversation, role: "curriculum", model: models.curriculum ?? models.actor } as const;
    return new Conversation(
      this.#context,
      { ...voice, system: prompts.fill("curriculum"), tools: [RUN, LOOK, PLAN] },
      opening,
      request,
    );
  }

  async #judge(offered: Plan, { sandbox, remaining, episodes }: Occasion): Promise<Judgement<BuiltPlan>> {
    const assignment = this.#assignment;
    const isBroad = assignment.mode === "broad";
    const plan = { ...offered, projects: offered.projects.slice(0, isBroad ? remaining : 1) };
    // An episode that ended in an error taught nothing, so its project may be set again.
    const judged = [...assignment.history.episodes, ...episodes].filter(({ verdict }) => verdict);
    const problems = planProblems(plan, {
      allowsTarget: !isBroad,
      environments: isBroad ? assignment.tasks.map(({ name }) => name) : [],
      takenIds: episodes.map(({ id }) => id),
      known: [
        ...(isBroad ? assignment.tasks : assignment.targets).map(({ name, instruction }) => ({
          name: `the ${isBroad ? "task" : "target"} ${name}`,
          instruction,
        })),
        ...judged.map(({ id, instruction }) => ({ name: `the earlier episode ${id}`, instruction })),
      ],
      hypotheses: [...this.#hypotheses.values()],
      episodes: judged.map(({ id }) => id),
    });

    const files = new Map<string, TreeFile[]>();
    for (const project of plan.projects) {
      const collected = await this.#collect(sandbox, project);
      files.set(project.id, collected.files);
      problems.push(...collected.findings.map((finding) => `Project ${project.id}: ${finding}`));
    }
    if (problems.length > 0)
      return { objection: ["The plan was sent back. Mend this, and call plan again.", ...problems].join("\n- ") };
    const isCut = plan.projects.length < offered.projects.length;
    return {
      value: { ...plan, files },
      remark: isCut ? `Accepted, but only the first ${count(plan.projects.length, "project")} can run.` : undefined,
    };
  }

  async #collect(sandbox: Sandbox, { id }: Project): Promise<{ files: TreeFile[]; findings: string[] }> {
    const folder = await download(sandbox, `/practice/${id}`, LIMITS.totalMb);
    if ("entries" in folder) return auditFiles(folder.entries, this.#context.journal.secrets);
    return {
      files: [],
      findings: [`its files are missing: ${folder.problem}. Make that folder, even if it stays empty.`],
    };
  }
}
