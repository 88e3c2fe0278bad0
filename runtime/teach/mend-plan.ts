import { defineTask } from "../../adapters/tasks/task.ts";
import type { RunKind } from "../../audits/journal/events.ts";
import { addFeedback } from "../../audits/journal/feedback.ts";
import { readQuestions } from "../../audits/journal/questions.ts";
import { ResumeState } from "../../audits/journal/resume-state.ts";
import type { EpisodeState } from "../../audits/journal/run-state.ts";
import { stepsOf, type TrajectoryStep } from "../../audits/journal/trajectory.ts";
import { MENDING_EPISODE, practiceEpisode } from "../../audits/memory/teaching.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { namespacesAt } from "../../memory-dir/bank/tree.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import { count } from "../../primitives/text.ts";
import { actorConversation } from "../../roles/actor.ts";
import { describeStatements } from "../../roles/feedback-text.ts";
import { transcriptId } from "../../roles/loop/conversation.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { findTaskOf } from "../explore/earlier-runs.ts";
import { learn } from "../learning/learner.ts";
import type { Fault } from "../run/faults.ts";
import type { Run } from "../run/run.ts";
import { type PlanOptions, type RunPlan, type RunResult, settingsIn } from "../run/run-plan.ts";

const NO_TASK = "There is no task to carry out this time. You are only to bring your notes up to date.";

interface MendRequest extends PlanOptions {
  /** The ids of the statements that are new. */
  statements: readonly string[];
  /** Where the Actor works, unless a statement is about an episode whose task can still be found. */
  environment: Environment;
}

interface MendReport {
  /** The Actor's commit, or why it has none. */
  mended: Partial<Pick<EpisodeState, "commit" | "refused" | "overwritten" | "error">>;
}

export type MendResult = RunResult & MendReport;

/** Has the Actor make the notes, the scripts and the lessons agree with what a person has just taught. */
export async function planMending(request: MendRequest): Promise<RunPlan<MendReport>> {
  const { workspace } = request;
  const store = await workspace.requireMemory();
  const head = await store.head();
  const statements = (await statementsAt(store, head)).filter(({ id }) => request.statements.includes(id));
  const [first] = statements;
  const [question] = first?.question ? (await readQuestions(workspace)).find(first.question) : [];
  const name = first?.episode ?? (question && `${question.run}/${question.episode}`);
  const about = name ? await practiceEpisode(workspace, name) : undefined;
  const { environment = request.environment } = (about && (await findTaskOf(workspace, about))) ?? {};
  const overruled = first?.verdict && about;
  const hasLessons =
    (await namespacesAt(store, head)).length > 0 || Boolean(overruled && overruled.start.settings.memory !== "notes");

  async function perform(run: Run): Promise<Fault | undefined> {
    if (!first) return undefined;
    const idle = await defineTask({ name: MENDING_EPISODE, instruction: NO_TASK, environment });
    const task = overruled
      ? { ...idle, name: overruled.task, digest: overruled.digest, instruction: overruled.instruction }
      : idle;
    const actions = overruled ? await stepsOfEpisode(workspace, overruled) : [];
    const trajectory = { id: first.episode ?? run.id, task: task.name, input: task.instruction, actions };
    const heard = overruled?.feedback.filter(({ source }) => source !== "person") ?? [];
    const feedback = addFeedback(heard, {
      source: "person",
      verdict: first.verdict ?? "fail",
      report: describeStatements(statements),
    });
    const input = {
      id: MENDING_EPISODE,
      task,
      trajectory,
      feedback,
      models: run.models,
      isRule: !overruled,
      rules: { reconciles: false },
    };
    return (await learn(run, input)).fault;
  }

  return {
    kind: "teach",
    summary: `Mend the memory to agree with ${count(statements.length, "statement")}.`,
    settings: settingsIn(request, { memory: hasLessons ? "both" : "notes" }),
    size: { episodes: 1 },
    tasks: [],
    environments: [environment],
    does: { usesModels: true, learns: true },
    recorded: { statements: request.statements },
    perform,
    async report(_run, { episodes }) {
      const { commit = null, refused, overwritten, error } = episodes.get(MENDING_EPISODE) ?? {};
      return { mended: { commit, refused, overwritten, error } };
    },
  };
}

/** What the Actor of an earlier episode did, up to its last submission. */
async function stepsOfEpisode(
  workspace: Workspace,
  { run, id }: { run: string; id: string },
): Promise<TrajectoryStep[]> {
  const recorded = await ResumeState.read(workspace.journalOf(run), { keep: id });
  const bookmark = recorded.episodes.get(id)?.rounds.at(-1)?.submission.bookmark;
  if (!bookmark) return [];
  const conversation = transcriptId(actorConversation(recorded.state.start?.kind as RunKind, id), bookmark.transcripts);
  return stepsOf(recorded.messages(conversation, bookmark.messages));
}
