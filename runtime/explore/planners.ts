import { rm } from "node:fs/promises";
import { saveProject } from "../../adapters/tasks/harbor/project.ts";
import { loadTask } from "../../adapters/tasks/harbor/task-folder.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { Bookmark, EventOf } from "../../audits/journal/events.ts";
import type { Plan, Project } from "../../audits/journal/plan.ts";
import { attachMemory } from "../../memory-dir/attachment.ts";
import { messageOf } from "../../primitives/errors.ts";
import { RoleError } from "../../roles/context.ts";
import type { Curriculum, PlanInput } from "../../roles/curriculum/curriculum.ts";
import { notesOf } from "../../roles/inventory.ts";
import type { Environment, Sandbox } from "../../sandbox/contract.ts";
import { streamFolder } from "../../sandbox/files/folder.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";
import { upload } from "../../sandbox/transfer.ts";
import { environmentFor, withNetwork } from "../attempt/candidate.ts";
import { faultOf } from "../run/faults.ts";
import { type Run, release } from "../run/run.ts";
import { usesNotes } from "../run/settings.ts";

export type PlanNews = Pick<PlanInput, "news" | "undone" | "episodes">;
export type PlanRequest = PlanNews & { remaining: number };

/** The next plan: from the journal if it is there, and otherwise made now. A project's name is its id. */
export type Planner = (request: PlanRequest) => Promise<{ decision: Plan["decision"]; projects: Task[] }>;

export interface CurriculumSetup {
  /** That of a project, or with none that of the Curriculum's own sandbox. */
  environmentOf(project?: Project): Environment;
  /** The practice tasks, whose plain files the Curriculum may look at. */
  tasks?: readonly Task[];
  seesMemory: boolean;
}

export function byCurriculum(run: Run, curriculum: Curriculum, setup: CurriculumSetup): Planner {
  return async (request) => {
    const made = run.resumed.nextPlan(curriculum.id) ?? (await consult(run, curriculum, { ...setup, ...request }));
    if (made.type === "plan.failed") throw new RoleError(made.error);
    const { decision, projects } = made.plan;
    curriculum.recall(made.plan, made.bookmark as Bookmark);
    return {
      decision,
      projects: await Promise.all(projects.map(({ id }) => loadTask(run.workspace.projectFolder(run.id, id)))),
    };
  };
}

/** Sets these projects in their order, at most `size` at a time, and then stops. */
export function byList({ kind, resumed, journal, signal, budget }: Run, tasks: readonly Task[], size: number): Planner {
  const conversation = `${kind}/projects`;
  const waiting = [...tasks];
  return async ({ remaining }) => {
    const recalled = resumed.nextPlan(conversation);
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
  { environmentOf, tasks = [], seesMemory, ...request }: PlanRequest & CurriculumSetup,
): Promise<Omit<EventOf<"plan.made">, "at">> {
  const { kind, models, workspace, backend, memory, journal, signal, budget, health } = run;
  signal.throwIfAborted();
  budget.requireRoomToStart();
  let sandbox: Sandbox | undefined;
  try {
    await run.reset();
    const head = await memory.head();
    const notes = seesMemory
      ? [...(usesNotes(run.settings) ? await memory.notes(head) : []), ...(await run.lessons.copyAt(head))]
      : null;
    sandbox = await startFresh(backend, environmentFor(run, environmentOf()));
    await attachMemory(sandbox, notes ?? []);
    for (const { name, environment } of tasks) {
      // A repository's tasks differ by a few commits, and the sandbox holds one of them already.
      for (const folder of environment.files.filter(({ commit }) => !commit))
        await upload(sandbox, `/environments/${name}`, streamFolder(folder));
    }
    const { files, ...plan } = await curriculum.plan({
      sandbox,
      guide: environmentOf().guide,
      notes: notes && notesOf(notes),
      ...request,
    });
    for (const project of plan.projects) {
      const { id, instruction } = project;
      const folder = workspace.projectFolder(run.id, id);
      await rm(folder, { recursive: true, force: true });
      await saveProject(
        folder,
        {
          instruction,
          environment: withNetwork(run, environmentOf(project)),
          files: files.get(id) ?? [],
          writtenBy: (models.curriculum ?? models.actor).name,
        },
        workspace.environmentsFolder,
      );
    }
    const made = { type: "plan.made", conversation: curriculum.id, plan, bookmark: curriculum.bookmark() } as const;
    journal.append(made);
    return made;
  } catch (error) {
    await health.examine(faultOf(error));
    // A deep exploration goes on after this, so a resume has to take the same turn.
    const isFinal = kind === "deep" && !signal.aborted && !budget.spent;
    if (isFinal) journal.append({ type: "plan.failed", conversation: curriculum.id, error: messageOf(error) });
    throw error;
  } finally {
    await release(run, sandbox);
  }
}
