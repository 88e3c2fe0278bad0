import { partition } from "es-toolkit/array";
import { defineTask } from "../../adapters/tasks/task.ts";
import type { RunKind } from "../../audits/journal/events.ts";
import { addFeedback } from "../../audits/journal/feedback.ts";
import { readQuestions } from "../../audits/journal/questions.ts";
import { ResumeState } from "../../audits/journal/resume-state.ts";
import type { EpisodeState } from "../../audits/journal/run-state.ts";
import { stepsOf, type TrajectoryStep } from "../../audits/journal/trajectory.ts";
import { practiceEpisode } from "../../audits/memory/teaching.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { namespacesAt } from "../../memory-dir/bank/tree.ts";
import { statementsAt } from "../../memory-dir/store.ts";
import type { Statement } from "../../memory-dir/taught.ts";
import { count } from "../../primitives/text.ts";
import { actorConversation } from "../../roles/actor.ts";
import { describeStatements } from "../../roles/feedback-text.ts";
import { transcriptId } from "../../roles/loop/conversation.ts";
import type { Environment } from "../../sandbox/contract.ts";
import { findTaskOf } from "../explore/earlier-runs.ts";
import { type LearningInput, learn } from "../learning/learner.ts";
import { type PlanOptions, type RunPlan, type RunResult, settingsIn } from "../run/run-plan.ts";

const NO_TASK = "There is no task to carry out this time. You are only to bring your notes up to date.";

interface MendRequest extends PlanOptions {
  /** The ids of the statements that the notes have not been mended for. */
  statements: readonly string[];
  /** Where the Actor works, unless a statement is about an episode whose task can still be found. */
  environment: Environment;
}

interface MendReport {
  /** The Actor's last commit, or why it has none. */
  mended: Partial<Pick<EpisodeState, "commit" | "refused" | "overwritten" | "error">>;
}

export type MendResult = RunResult & MendReport;

/** Has the Actor make the notes, the scripts and the lessons agree with what people have taught. */
export async function planMending(request: MendRequest): Promise<RunPlan<MendReport>> {
  const store = await request.workspace.requireMemory();
  const head = await store.head();
  const statements = (await statementsAt(store, head)).filter(({ id }) => request.statements.includes(id));
  // Each overruled attempt is learned from again by itself, and all other statements share one episode.
  const [overrulings, rules] = partition(statements, ({ verdict }) => Boolean(verdict));
  const groups = [...overrulings.map((one) => [one]), ...(rules.length > 0 ? [rules] : [])];
  const inputs = await Promise.all(
    groups.map((group, index) => inputFor(request, group, index ? `mend.${index + 1}` : "mend")),
  );
  const hasLessons = (await namespacesAt(store, head)).length > 0 || inputs.some((input) => input.hadLessons);

  return {
    kind: "teach",
    summary: `Mend the memory to agree with ${count(statements.length, "statement")}.`,
    settings: settingsIn(request, { memory: hasLessons ? "both" : "notes" }),
    size: { episodes: inputs.length },
    tasks: [],
    environments: inputs.map(({ task }) => task.environment),
    does: { usesModels: true, learns: true },
    recorded: { statements: request.statements },
    async perform(run) {
      for (const input of inputs) {
        const { fault } = await learn(run, { ...input, models: run.models, rules: { reconciles: false } });
        if (fault) return fault;
      }
      return undefined;
    },
    async report(_run, { ownEpisodes }) {
      const mended = {
        commit: ownEpisodes.findLast(({ commit }) => commit)?.commit ?? null,
        refused: ownEpisodes.flatMap(({ refused = [] }) => refused),
        overwritten: ownEpisodes.flatMap(({ overwritten = [] }) => overwritten),
        error: ownEpisodes.find(({ error }) => error)?.error,
      };
      return { mended };
    },
  };
}

async function inputFor(
  { workspace, environment: usual }: MendRequest,
  statements: readonly Statement[],
  id: string,
): Promise<Omit<LearningInput, "models"> & { hadLessons: boolean }> {
  const last = statements.at(-1) as Statement;
  const [question] = last.question ? (await readQuestions(workspace)).find(last.question) : [];
  const name = last.episode ?? (question && `${question.run}/${question.episode}`);
  // The statement may have come with a cloned memory, whose runs are elsewhere.
  const about =
    name && workspace.runs().some((run) => name.startsWith(`${run}/`))
      ? await practiceEpisode(workspace, name)
      : undefined;
  const { environment = usual } = (about && (await findTaskOf(workspace, about))) ?? {};
  const overruled = last.verdict && about;
  const idle = await defineTask({ name: "mend", instruction: NO_TASK, environment });
  const task = overruled
    ? { ...idle, name: overruled.task, digest: overruled.digest, instruction: overruled.instruction }
    : idle;
  const actions = overruled ? await stepsOfEpisode(workspace, overruled) : [];
  const report = describeStatements(statements);
  return {
    id,
    task,
    trajectory: { id: last.episode ?? id, task: task.name, input: task.instruction, actions },
    feedback: addFeedback(overruled?.feedback ?? [], { source: "person", verdict: last.verdict ?? "fail", report }),
    isRule: !overruled,
    follows: statements.map((statement) => statement.id),
    hadLessons: Boolean(overruled && overruled.start.settings.memory !== "notes"),
  };
}

/** What the Actor of an earlier episode did, up to its last submission. */
async function stepsOfEpisode(
  workspace: Workspace,
  { run, id }: { run: string; id: string },
): Promise<TrajectoryStep[]> {
  const recorded = await ResumeState.read(workspace.journalOf(run), { keep: id });
  const { bookmark, actions = [] } = recorded.episodes.get(id)?.rounds.at(-1)?.submission ?? {};
  if (!bookmark) return actions;
  const conversation = transcriptId(actorConversation(recorded.state.start?.kind as RunKind, id), bookmark.transcripts);
  return stepsOf(recorded.messages(conversation, bookmark.messages));
}
