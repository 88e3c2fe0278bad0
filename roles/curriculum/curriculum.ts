import type { Model } from "../../adapters/models/model.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { Bookmark, Undoing } from "../../audits/journal/events.ts";
import { deepCurriculumId, type Hypothesis, type Plan, type Project } from "../../audits/journal/plan.ts";
import { auditFiles, LIMITS } from "../../audits/memory/checks.ts";
import type { TreeFile } from "../../primitives/files.ts";
import { count } from "../../primitives/text.ts";
import type { Sandbox } from "../../sandbox/contract.ts";
import { download, shell } from "../../sandbox/transfer.ts";
import { describeSecrets, type RoleContext, RoleError, windowOf } from "../context.ts";
import { inventory, type Note } from "../inventory.ts";
import { Conversation } from "../loop/conversation.ts";
import { type Acceptance, work } from "../loop/loop.ts";
import { LOOK, PLAN, RUN } from "../tools/specs.ts";
import {
  describeHistory,
  describeHypotheses,
  describeOutcomes,
  describeTasks,
  describeUndone,
  type EpisodeNews,
  type History,
  withGuide,
} from "./briefing.ts";
import { planProblems } from "./plan-rules.ts";

export const MIN_PLANNING_STEPS = 30;

/** Lists the files that the working directory had when the plan was begun. */
const BEGUN = "/scratch/.rsi-begun";

const LIST_FILES = "find . -maxdepth 3 -type f 2>/dev/null";

type Named = Pick<Task, "name" | "instruction">;

/** What a Curriculum is for. It is given instructions, and never a whole task with its grader. */
export type CurriculumInput = { goal: string; history: History } & (
  | { mode: "broad" | "generate"; tasks: readonly Named[]; waveSize: number }
  | { mode: "deep"; target: Named; targets: readonly Named[] }
);

export interface PlanInput {
  sandbox: Sandbox;
  /** That of the sandbox's environment. */
  guide?: string;
  /** Null if they are withheld. */
  notes: readonly Note[] | null;
  /** The episodes since the last plan. */
  news: readonly EpisodeNews[];
  /** What the gate has undone since then. */
  undone: readonly Undoing[];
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
  readonly id: string;
  readonly #context: RoleContext;
  readonly #assignment: CurriculumInput;
  readonly #hypotheses = new Map<string, Hypothesis>();
  /** Projects that are kept as tasks, and so never become episodes. */
  readonly #written: Project[] = [];
  readonly #model: Model;
  readonly #windowTokens: number;
  #conversation?: Conversation;
  #bookmark?: Bookmark;

  constructor(context: RoleContext, assignment: CurriculumInput) {
    this.#context = context;
    this.#assignment = assignment;
    this.#model = context.models.curriculum ?? context.models.actor;
    this.#windowTokens = windowOf(context, this.#model);
    this.id = assignment.mode === "deep" ? deepCurriculumId(assignment.target.name) : `${assignment.mode}/curriculum`;
  }

  bookmark(): Bookmark {
    return (this.#conversation as Conversation).bookmark();
  }

  /** Takes in a plan that has been journalled, in this process or before a resume. */
  recall(plan: Plan, bookmark: Bookmark): void {
    this.#bookmark = bookmark;
    if (this.#assignment.mode === "generate") this.#written.push(...plan.projects);
    for (const hypothesis of plan.hypotheses) this.#hypotheses.set(hypothesis.id, hypothesis);
  }

  /** Rejects if the Curriculum makes no plan. */
  async plan(input: PlanInput): Promise<BuiltPlan> {
    const { prompts, limits } = this.#context;
    const { sandbox, notes, news, undone, remaining } = input;
    const maxSteps = Math.max(MIN_PLANNING_STEPS, limits.maxSteps);
    await shell(sandbox, `${LIST_FILES} >${BEGUN}`);
    const request = prompts.fill("curriculum-plan", {
      outcomes: [describeOutcomes(news, this.#windowTokens / 4), ...describeUndone(undone)].join("\n\n"),
      hypotheses: describeHypotheses([...this.#hypotheses.values()]),
      workdir: sandbox.workdir,
      inventory: notes ? inventory(notes) : "The Actor's notes are withheld from you, so /memory is empty.",
      budget: `The budget allows ${count(remaining, this.#assignment.mode === "deep" ? "more decision" : "more project")}.`,
      steps: maxSteps,
      secrets: describeSecrets(this.#context),
    });
    this.#conversation ??= this.#open(request, input.guide);
    if (this.#bookmark) this.#conversation.instruct(request);

    const outcome = await work(this.#conversation, {
      sandbox,
      maxSteps,
      finish: (plan: Plan) => this.#judge(plan, input),
    });
    if (outcome.ending !== "done") throw new RoleError(`The Curriculum made no plan. ${outcome.reason}`);
    return outcome.value;
  }

  #open(request: string, guide: string | undefined): Conversation {
    const { prompts } = this.#context;
    const assignment = this.#assignment;
    const { goal } = assignment;
    const history = describeHistory(assignment.history, this.#windowTokens / 4);
    const opening =
      assignment.mode !== "deep"
        ? prompts.fill(assignment.mode === "broad" ? "curriculum-broad" : "curriculum-held-out", {
            goal: goal || "Get good at tasks like the practice tasks below.",
            wave: assignment.waveSize,
            tasks: describeTasks(assignment.tasks, this.#windowTokens / 2),
            history,
          })
        : prompts.fill("curriculum-deep", {
            instruction: assignment.target.instruction,
            goal: goal && `The wider goal: ${goal}`,
            history,
          });
    const config = { conversation: this.id, role: "curriculum", model: this.#model } as const;
    return new Conversation(
      this.#context,
      { ...config, system: prompts.fill("curriculum"), tools: [RUN, LOOK, PLAN] },
      { opening: withGuide(prompts, opening, guide), request, bookmark: this.#bookmark },
    );
  }

  async #judge(offered: Plan, { sandbox, remaining, episodes }: PlanInput): Promise<Acceptance<BuiltPlan>> {
    const assignment = this.#assignment;
    const isBroad = assignment.mode !== "deep";
    const plan = { ...offered, projects: offered.projects.slice(0, isBroad ? remaining : 1) };
    // An episode that ended in an error taught nothing, so its project may be set again.
    const judged = [...assignment.history.episodes, ...episodes].filter(({ verdict }) => verdict);
    // On code that has changed, an earlier exploration's project is worth doing again.
    const unrepeatable = assignment.history.codeNews ? episodes.filter(({ verdict }) => verdict) : judged;
    const problems = planProblems(plan, {
      allowsTarget: !isBroad,
      environments: isBroad ? assignment.tasks.map(({ name }) => name) : [],
      takenIds: [...episodes, ...this.#written].map(({ id }) => id),
      known: [
        ...(isBroad ? assignment.tasks : assignment.targets).map(({ name, instruction }) => ({
          name: `the ${isBroad ? "task" : "target"} ${name}`,
          instruction,
        })),
        ...this.#written.map(({ id, instruction }) => ({ name: `the project ${id}`, instruction })),
        ...unrepeatable.map(({ id, instruction }) => ({ name: `the earlier episode ${id}`, instruction })),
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

  async #collect(sandbox: Sandbox, { id, instruction }: Project): Promise<{ files: TreeFile[]; findings: string[] }> {
    const folder = await download(sandbox, `/practice/${id}`, LIMITS.totalMb);
    const stray = "entries" in folder && folder.entries.length === 0 && (await strayFile(sandbox, instruction));
    if (stray) {
      const fix = `Move it to /practice/${id}/ or, if the Actor is to make it, delete it.`;
      return {
        files: [],
        findings: [
          `its files are missing: you made ${stray} in your own working directory, which the Actor does not get. ${fix}`,
        ],
      };
    }
    if ("entries" in folder) return auditFiles(folder.entries, this.#context.journal.secrets);
    return {
      files: [],
      findings: [`its files are missing: ${folder.problem}. Make that folder, even if it stays empty.`],
    };
  }
}

/** A file that the instruction names, and that was made in the working directory during this plan. */
async function strayFile(sandbox: Sandbox, instruction: string): Promise<string | undefined> {
  const list = async (code: string): Promise<string[]> =>
    (await shell(sandbox, code, 1 << 22)).output.toString().split("\n");
  const before = new Set(await list(`cat ${BEGUN}`));
  const named = new Set(instruction.match(/[\w.-]*\w/g));
  return (await list(LIST_FILES)).find((path) => !before.has(path) && named.has(path.split("/").at(-1) ?? ""));
}
