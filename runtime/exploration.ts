import { rm } from "node:fs/promises";
import { join } from "node:path";
import { loadTask } from "../adapters/tasks/harbor.ts";
import { saveProject } from "../adapters/tasks/project.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { EventOf, Leak, Plan, Project, Verdict } from "../audits/events.ts";
import type { LeakFinder } from "../audits/leaks.ts";
import { type EpisodeState, Tally } from "../audits/tally.ts";
import { messageOf } from "../errors.ts";
import { attachMemory } from "../memory-dir/attachment.ts";
import type { Exposure } from "../memory-dir/snapshots.ts";
import type { EpisodeNews, History } from "../roles/briefing.ts";
import type { Curriculum } from "../roles/curriculum.ts";
import { notesOf } from "../roles/inventory.ts";
import { packFolder, readFolder } from "../sandbox/archive.ts";
import type { Environment, Sandbox } from "../sandbox/contract.ts";
import { startFresh } from "../sandbox/lifecycle.ts";
import { upload } from "../sandbox/transfer.ts";
import { environmentFor } from "./candidate.ts";
import { Episode } from "./episode.ts";
import { Learning } from "./learning.ts";
import { type Run, release } from "./run.ts";

/**
 * What earlier explorations of the workspace did, for the Curriculum. Evaluations are never read.
 * `unlearned` are the tasks among them that no commit names as exposed yet.
 */
export async function readHistory({ id, workspace }: Run): Promise<History & { unlearned: Exposure[] }> {
  const episodes: EpisodeNews[] = [];
  const unlearned: Exposure[] = [];
  let hypotheses: History["hypotheses"] = [];
  for (const run of workspace.runs().filter((run) => run < id && /-(broad|deep)-/.test(run))) {
    const tally = await Tally.read(workspace.journalOf(run), [
      "episode.started",
      "verdict.given",
      "plan.made",
      "memory.committed",
    ]);
    episodes.push(...[...tally.episodes.values()].map(newsOf));
    for (const { task, digest, commit } of tally.episodes.values())
      if (!commit) unlearned.push({ task, digest, through: "exploration" });
    hypotheses = tally.plans.at(-1)?.hypotheses ?? hypotheses;
  }
  return { episodes, hypotheses, unlearned };
}

export interface PlanRequest {
  remaining: number;
  /** The episodes whose outcomes the Curriculum has yet to hear. */
  since: readonly string[];
  /** That of a project, or with none that of the Curriculum's own sandbox. */
  environmentOf(project?: Project): Environment;
  /** The practice tasks, whose plain files the Curriculum may look at. */
  tasks?: readonly Task[];
}

/** What broad and deep exploration both do: plan, attempt, learn. It owns the episodes that wait to learn. */
export class Exploration implements AsyncDisposable {
  readonly #run: Run;
  readonly #leakFinder: LeakFinder;
  readonly #projects = new Map<string, { task: Task; leaks: Leak[] }>();
  readonly #waiting = new Map<string, Episode>();

  readonly #inherited: readonly Exposure[];

  constructor(run: Run, leakFinder: LeakFinder, inherited: readonly Exposure[]) {
    this.#inherited = inherited;
    this.#run = run;
    this.#leakFinder = leakFinder;
  }

  /** The Curriculum's next plan: from the journal if it is there, and otherwise made now. */
  async plan(curriculum: Curriculum, request: PlanRequest): Promise<Plan> {
    const { past, journal } = this.#run;
    const made = past.nextPlan(curriculum.id) ?? (await this.#consult(curriculum, request));
    if (made.type === "plan.failed") throw new Error(made.error);
    curriculum.recall(made.plan, made.bookmark);
    for (const { id } of made.plan.projects) {
      const task = await loadTask(this.#folderOf(id));
      const files = await readFolder({ path: join(task.folder, "files") });
      const leaks = this.#leakFinder.find(
        `the project ${id}`,
        [task.instruction, ...files.map(({ content }) => content)].join("\n"),
      );
      for (const leak of leaks) journal.append({ type: "leak.found", episode: id, ...leak });
      this.#projects.set(id, { task, leaks });
    }
    return made.plan;
  }

  /**
   * Attempts a target, or else the project with this id. After `pass` or `fail` the episode waits for `learn`.
   * Rejects if the run stopped before the episode had its verdict.
   */
  async attempt(id: string, memory: string, target?: Task): Promise<Verdict | null> {
    const { settings, past, tally } = this.#run;
    if (!past.episodes.get(id)?.hasEnded) {
      const task = target ?? (this.#projects.get(id)?.task as Task);
      const rules = { isVerified: true, isGraded: false, repairs: 0, evidenceRounds: settings.evidenceRounds };
      const episode = await Episode.open(this.#run, { episode: id, task, memory, rules });
      this.#waiting.set(id, episode);
      const { verdict, error } = await episode.attempt();
      if (verdict === "pass" || verdict === "fail") episode.enter("waiting");
      else await this.#end(episode, error);
    }
    return tally.episodes.get(id)?.verdict ?? null;
  }

  isWaiting(id: string): boolean {
    return this.#waiting.has(id);
  }

  /** `shown` are the tasks whose instructions the Curriculum has seen. */
  async learn(id: string, shown: readonly Task[]): Promise<void> {
    const episode = this.#waiting.get(id);
    if (!episode) return;
    const learning = new Learning(this.#run, episode, {
      exposed: [
        ...shown.map(({ name, digest }) => ({ task: name, digest, through: "exploration" as const })),
        ...this.#inherited,
      ],
      leaks: this.#projects.get(id)?.leaks ?? [],
      leakFinder: this.#leakFinder,
    });
    await this.#end(episode, await learning.perform());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled([...this.#waiting.values()].map((episode) => episode.suspend()));
  }

  async #end(episode: Episode, error: string | undefined): Promise<void> {
    this.#waiting.delete(episode.id);
    await episode.end(error);
    if (this.#run.tally.episodes.get(episode.id)?.suspended) throw new Error(error);
  }

  #folderOf(project: string): string {
    return join(this.#run.workspace.runFolder(this.#run.id), "projects", project);
  }

  /** The projects are saved before the plan is journalled, so that a resume finds them. */
  async #consult(
    curriculum: Curriculum,
    { remaining, since, environmentOf, tasks = [] }: PlanRequest,
  ): Promise<Omit<EventOf<"plan.made">, "at">> {
    const { kind, backend, memory, journal, tally, signal, budget, health } = this.#run;
    signal.throwIfAborted();
    budget.requireRoomToStart();
    let sandbox: Sandbox | undefined;
    try {
      const notes = await memory.notes(await memory.head());
      sandbox = await startFresh(backend, environmentFor(this.#run, environmentOf()));
      await attachMemory(sandbox, notes);
      for (const { name, environment } of tasks) {
        for (const folder of environment.files)
          await upload(sandbox, `/environments/${name}`, await packFolder(folder));
      }
      const news = since.map((id) => newsOf(tally.episodes.get(id) as EpisodeState));
      const episodes = [...tally.episodes.values()].map(newsOf);
      const { files, ...plan } = await curriculum.plan({ sandbox, notes: notesOf(notes), news, remaining, episodes });
      for (const project of plan.projects) {
        const { id, instruction } = project;
        await rm(this.#folderOf(id), { recursive: true, force: true });
        await saveProject(this.#folderOf(id), {
          instruction,
          environment: environmentOf(project),
          files: files.get(id) ?? [],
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
      await release(this.#run, sandbox);
    }
  }
}

/** Leaves out all that the Curriculum may not hear. */
function newsOf({ id, instruction, verdict, report, diagnosis }: EpisodeState): EpisodeNews {
  return { id, instruction, verdict, report, diagnosis };
}
