import { rm } from "node:fs/promises";
import { saveProject } from "../adapters/tasks/harbor/project.ts";
import { loadTask } from "../adapters/tasks/harbor/task.ts";
import type { Task } from "../adapters/tasks/task.ts";
import { episodeFor } from "../audits/attempts.ts";
import type { Bookmark, EventOf, Plan, Project } from "../audits/events.ts";
import type { EpisodeState } from "../audits/tally.ts";
import { messageOf } from "../errors.ts";
import { attachMemory } from "../memory-dir/attachment.ts";
import type { Curriculum } from "../roles/curriculum.ts";
import { notesOf } from "../roles/inventory.ts";
import { packFolder } from "../sandbox/archive.ts";
import type { Environment, Sandbox } from "../sandbox/contract.ts";
import { startFresh } from "../sandbox/lifecycle.ts";
import { upload } from "../sandbox/transfer.ts";
import { environmentFor, withNetwork } from "./candidate.ts";
import { newsOf } from "./history.ts";
import { type Run, release } from "./run.ts";
import { usesNotes } from "./run-bank.ts";

export interface PlanRequest {
  remaining: number;
  /** The episodes since the last plan. */
  since: readonly string[];
}

/** The next plan: from the journal if it is there, and otherwise made now. A project's name is its id. */
export type Planner = (request: PlanRequest) => Promise<{ decision: Plan["decision"]; projects: Task[] }>;

export interface Surroundings {
  /** That of a project, or with none that of the Curriculum's own sandbox. */
  environmentOf(project?: Project): Environment;
  /** The practice tasks, whose plain files the Curriculum may look at. */
  tasks?: readonly Task[];
  seesMemory: boolean;
}

export function byCurriculum(run: Run, curriculum: Curriculum, surroundings: Surroundings): Planner {
  return async (request) => {
    const made = run.past.nextPlan(curriculum.id) ?? (await consult(run, curriculum, { ...surroundings, ...request }));
    if (made.type === "plan.failed") throw new Error(made.error);
    const { decision, projects } = made.plan;
    curriculum.recall(made.plan, made.bookmark as Bookmark);
    return {
      decision,
      projects: await Promise.all(projects.map(({ id }) => loadTask(run.workspace.projectFolder(run.id, id)))),
    };
  };
}

/** Sets these projects in their order, at most `size` at a time, and then stops. */
export function byList({ kind, past, journal, signal, budget }: Run, tasks: readonly Task[], size: number): Planner {
  const conversation = `${kind}/projects`;
  const waiting = [...tasks];
  return async ({ remaining }) => {
    const recalled = past.nextPlan(conversation);
    const projects = waiting.splice(
      0,
      recalled?.type === "plan.made" ? recalled.plan.projects.length : Math.min(size, remaining),
    );
    const decision = projects.length > 0 ? "practice" : "stop";
    if (!recalled) {
      signal.throwIfAborted();
      budget.requireRoomToStart();
      const listed = projects.map(({ name, instruction }) => ({ id: name, instruction }));
      journal.append({
        type: "plan.made",
        conversation,
        plan: { decision, rationale: "The projects are fixed.", projects: listed, hypotheses: [] },
      });
    }
    return { decision, projects };
  };
}

/** The projects are saved before the plan is journalled, so that a resume finds them. */
async function consult(
  run: Run,
  curriculum: Curriculum,
  { remaining, since, environmentOf, tasks = [], seesMemory }: PlanRequest & Surroundings,
): Promise<Omit<EventOf<"plan.made">, "at">> {
  const { kind, models, workspace, backend, memory, journal, tally, signal, budget, health } = run;
  signal.throwIfAborted();
  budget.requireRoomToStart();
  let sandbox: Sandbox | undefined;
  try {
    await run.reset();
    const head = await memory.head();
    const notes = seesMemory
      ? [...(usesNotes(run.settings) ? await memory.notes(head) : []), ...(await run.bank.copyAt(head))]
      : null;
    sandbox = await startFresh(backend, environmentFor(run, environmentOf()));
    await attachMemory(sandbox, notes ?? []);
    for (const { name, environment } of tasks) {
      for (const folder of environment.files) await upload(sandbox, `/environments/${name}`, await packFolder(folder));
    }
    const { files, ...plan } = await curriculum.plan({
      sandbox,
      guide: environmentOf().guide,
      remaining,
      notes: notes && notesOf(notes),
      news: since.map((id) => newsOf(episodeFor(tally, id) as EpisodeState)),
      undone: [...tally.gates.values()].flatMap(({ plans, undoings }) =>
        plans === tally.plans.length ? undoings : [],
      ),
      episodes: tally.ownEpisodes.map(newsOf),
    });
    for (const project of plan.projects) {
      const { id, instruction } = project;
      const folder = workspace.projectFolder(run.id, id);
      await rm(folder, { recursive: true, force: true });
      await saveProject(folder, {
        instruction,
        environment: withNetwork(run, environmentOf(project)),
        files: files.get(id) ?? [],
        writtenBy: (models.curriculum ?? models.actor).name,
      });
    }
    const made = { type: "plan.made", conversation: curriculum.id, plan, bookmark: curriculum.bookmark() } as const;
    journal.append(made);
    return made;
  } catch (error) {
    await health.examine(messageOf(error));
    // A deep exploration goes on after this, so a resume has to take the same turn.
    const isFinal = kind === "deep" && !signal.aborted && !budget.spent;
    if (isFinal) journal.append({ type: "plan.failed", conversation: curriculum.id, error: messageOf(error) });
    throw error;
  } finally {
    await release(run, sandbox);
  }
}
