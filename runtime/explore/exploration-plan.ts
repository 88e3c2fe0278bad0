import { pick } from "es-toolkit/object";
import { codeOf } from "../../adapters/tasks/environment.ts";
import { environmentsOf, type Task } from "../../adapters/tasks/task.ts";
import type { GateCheck, Leak, Undoing } from "../../audits/journal/events.ts";
import { countOverruled, failedCheckIn } from "../../audits/journal/feedback.ts";
import type { EpisodeState, RunState } from "../../audits/journal/run-state.ts";
import { sumOf, type Usage } from "../../audits/journal/spending.ts";
import { isNewBranch, startBranch } from "../../memory-dir/branches.ts";
import { MAIN } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, short } from "../../primitives/text.ts";
import type { History } from "../../roles/curriculum/briefing.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { planFeedback, requireRoomToLearn } from "../learning/feedback-plan.ts";
import { commitBefore, describeCodeNews, isAnsweredAt } from "../repository/code-news.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { type PlanOptions, type RunPlan, type RunResult, workingAgentIn } from "../run/run-plan.ts";
import { withDefaults } from "../run/settings.ts";
import { newsOf, readEarlier } from "./earlier-runs.ts";
import { Exploration } from "./exploration.ts";
export interface ExploreRequest extends PlanOptions {
  goal?: string;
  /** Tasks whose words are looked for in notes and projects. No role sees them. */
  heldOut?: readonly Task[];
  /** Starts the workspace's branch from this snapshot, or from `empty`. */
  from?: string;
  /** Set in their order, in place of the Curriculum's projects. */
  fixedProjects?: readonly Task[];
}

export interface ExploreReport {
  branch: string;
  /** The memory's commit when the run ended. */
  memory: string;
  episodes: (Pick<
    EpisodeState,
    "id" | "task" | "verdict" | "source" | "commit" | "refused" | "overwritten" | "undone" | "error" | "suspended"
  > & {
    failedCheck?: string;
    usage: Usage;
  })[];
  /** The reason that the Curriculum gave, if its last decision was to stop. */
  stopReason?: string;
  /** Null unless a grader or a check had a say. */
  agreement: ReturnType<typeof countOverruled> | null;
  leaks: Leak[];
  /** Null if it was off. Its usage is a part of the run's. */
  gate: {
    rounds: number;
    /** The run stopped within the last round. */
    isOpen: boolean;
    attempts: number;
    checks: (GateCheck & { round: number })[];
    undoings: Undoing[];
    errors: { id: string; error: string }[];
    usage: Usage;
  } | null;
}

export type ExploreResult = RunResult & ExploreReport;

/** What a broad and a deep exploration each plan in their own way. */
interface Design extends Pick<RunPlan, "summary" | "settings" | "size" | "tasks" | "environments"> {
  kind: "broad" | "deep";
  explore(run: Run, exploration: Exploration, history: History): Promise<Fault | undefined>;
}

export async function planExploration(options: ExploreRequest, design: Design): Promise<RunPlan<ExploreReport>> {
  const { workspace, goal = "", heldOut = [], from, fixedProjects } = options;
  const { kind, size, environments } = design;
  const isNew = await isNewBranch(
    await workspace.on(MAIN).findMemory(),
    workspace.branch,
    options.resume ? undefined : from,
  );
  const { gate, gateSample } = withDefaults(design.settings);
  const gating = ` The gate attempts ${count(gateSample, "earlier project")} each time, and more to confirm a drop.`;
  const fixedEnvironments = fixedProjects?.map(({ environment }) => environment) ?? [];
  const tasks = [...design.tasks, ...(fixedProjects ?? [])];
  const practised = kind === "broad" && fixedProjects ? fixedEnvironments : [...environments, ...fixedEnvironments];
  const feedback = planFeedback(design.settings, { tasks, environments: practised, resume: options.resume });
  requireUnanswered(heldOut, practised);
  const graded = feedback.byGrader ? tasks : [];
  return {
    kind,
    summary: `${design.summary}${feedback.byGrader ? " A task's grader decides its verdict." : ""}${gate ? gating : ""}`,
    settings: { memory: "notes", ...feedback.settings },
    size: { ...size, checks: gate ? size.episodes * gateSample : 0 },
    tasks,
    environments: [...practised, ...graded.flatMap((task) => environmentsOf(task, true).slice(1))],
    attempters: [{ agent: workingAgentIn(options, "an exploration") }],
    does: { usesModels: true, verifies: true, grades: feedback.byGrader, learns: true },
    recorded: { goal, from, fixedProjects: fixedProjects?.length, standard: feedback.standard },
    async prepare(host) {
      requireRoomToLearn(host, graded, "Pass --feedback verifier.");
      await feedback.prepare(host);
      if (isNew) await startBranch(await workspace.on(MAIN).createMemory(), workspace.branch, from as string);
    },
    async perform(run) {
      const earlier = await readEarlier(run, heldOut);
      const diagnoses = kind === "deep" && !fixedProjects;
      await using exploration = new Exploration(run, {
        earlier,
        diagnoses,
        heldOut: { tasks: heldOut, goal, environments },
      });
      const fault = await design.explore(run, exploration, {
        episodes: earlier.episodes.map(newsOf),
        hypotheses: earlier.hypotheses,
        codeNews: fixedProjects ? undefined : await describeCodeNews(run, environments),
      });
      if (!fault) await exploration.gateWhatIsLeft();
      return fault;
    },
    report,
  };
}

function requireUnanswered(heldOut: readonly Task[], environments: readonly Environment[]): void {
  const commits = [...new Set(environments.flatMap((environment) => codeOf(environment)?.commit ?? []))];
  const answered = heldOut.find((task) => commits.some((commit) => isAnsweredAt(task, commit)));
  if (answered)
    throw new UserError(`The code to practise on holds the answer to the held-out task ${answered.name}.`, {
      fix: `Practise on code from before it: leave out --ref, or give --ref ${short(commitBefore(heldOut) ?? null)}. Split tasks from history with \`rsi tasks from-git --split\`.`,
    });
}

async function report({ memory, settings }: Run, state: RunState): Promise<ExploreReport> {
  const episodes = state.ownEpisodes.map((episode) => ({
    ...pick(episode, [
      "id",
      "task",
      "verdict",
      "source",
      "commit",
      "refused",
      "overwritten",
      "undone",
      "error",
      "suspended",
    ]),
    failedCheck: failedCheckIn(episode.feedback),
    usage: state.spending.of(episode.id),
  }));
  const lastPlan = state.plans.at(-1);
  return {
    branch: memory.branch,
    memory: await memory.head(),
    episodes,
    stopReason: lastPlan?.decision === "stop" ? lastPlan.rationale : undefined,
    agreement: state.ownEpisodes.some(({ feedback }) => feedback.some(({ source }) => source !== "verifier"))
      ? countOverruled(state.ownEpisodes)
      : null,
    leaks: state.leaks,
    gate: settings.gate ? reportGate(state) : null,
  };
}

function reportGate({ episodes, gates, spending }: RunState): ExploreReport["gate"] {
  const attempts = [...episodes.values()].filter(({ gate }) => gate !== undefined);
  return {
    rounds: gates.size,
    isOpen: [...gates.values()].some(({ checks }) => !checks),
    attempts: attempts.length,
    checks: [...gates].flatMap(([round, { checks = [] }]) => checks.map((check) => ({ round, ...check }))),
    undoings: [...gates.values()].flatMap(({ undoings }) => undoings),
    errors: attempts.flatMap(({ id, error }) => (error ? { id, error } : [])),
    usage: sumOf(attempts.map(({ id }) => spending.of(id))),
  };
}
