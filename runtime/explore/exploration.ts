import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../../adapters/tasks/task.ts";
import type { Leak, Undoing } from "../../audits/journal/events.ts";
import { retryOf } from "../../audits/journal/run-state.ts";
import { findLeaks, type HeldOut } from "../../audits/memory/leaks.ts";
import type { NoteReader } from "../../audits/memory/note-usage.ts";
import type { EpisodeNews } from "../../roles/curriculum/briefing.ts";
import { readFolder } from "../../sandbox/files/folder.ts";
import { Attempts } from "../attempt/attempt.ts";
import type { AttemptSteps } from "../attempt/attempt-machine.ts";
import { type AttemptResult, practiceSpec } from "../attempt/spec.ts";
import { Learner } from "../learning/learner.ts";
import type { LearningResult, LearningSteps } from "../learning/learning-machine.ts";
import type { Run } from "../run/run.ts";
import { type Earlier, loadEarlierTask, newsOf } from "./earlier-runs.ts";
import { Gate } from "./gate.ts";
import type { Passed } from "./gate-round.ts";
import type { PlanNews } from "./planners.ts";
import type { PracticeSteps } from "./practice.ts";

/** An episode of this exploration, as far as its results have told. */
interface Practised extends EpisodeNews, NoteReader {
  task: Task;
  memory: string;
  /** Found in its project. */
  leaks: Leak[];
  /** The tasks whose instructions its Curriculum had seen. */
  shown: readonly Task[];
}

/** What broad and deep exploration share. It owns the episodes that wait to learn, and keeps what the Curriculum and the gate need to hear. */
export class Exploration implements PracticeSteps, AsyncDisposable {
  readonly #earlier: Earlier;
  readonly #run: Run;
  readonly #heldOut: HeldOut;
  readonly #diagnoses: boolean;
  readonly #attempts: Attempts;
  readonly #gate: Gate;
  readonly #episodes = new Map<string, Practised>();
  /** Since the last plan: the episodes in planned order, and what the gate undid. */
  #news = { ids: [] as string[], undone: [] as Undoing[] };

  constructor(run: Run, { earlier, heldOut, diagnoses }: { earlier: Earlier; heldOut: HeldOut; diagnoses: boolean }) {
    this.#earlier = earlier;
    this.#run = run;
    this.#heldOut = heldOut;
    this.#diagnoses = diagnoses;
    this.#attempts = new Attempts(run);
    this.#gate = new Gate(run);
  }

  /** Sets an episode on each of a plan's projects, all with the latest memory, and resolves to their ids. */
  async setProjects(projects: readonly Task[], shown: readonly Task[]): Promise<string[]> {
    const memory = await this.#run.memory.head();
    for (const task of projects) this.#set({ id: task.name, task, memory, shown, leaks: await this.#leaksIn(task) });
    return projects.map(({ name }) => name);
  }

  /** The same for tasks of the user's, which may be attempted several times. */
  async setTasks(tasks: readonly Task[], attempt: number): Promise<string[]> {
    const memory = await this.#run.memory.head();
    for (const task of tasks) this.#set({ id: `${task.name}.${attempt}`, task, memory, shown: [task], leaks: [] });
    return tasks.map(({ name }) => `${name}.${attempt}`);
  }

  attemptOf(id: string): AttemptSteps {
    const { task, memory } = this.#episode(id);
    return this.#attempts.add(practiceSpec(this.#run, { id, task, memory, waitsTo: "learn" }));
  }

  attempted({ id, status, memory, decision, reads }: AttemptResult): void {
    const planned =
      this.#episodes.get(id) ?? ([...this.#episodes.values()].find((one) => retryOf(one.id) === id) as Practised);
    const { verdict = null, report, source } = decision ?? {};
    const { diagnosis } = this.#run.resumed.state.episodes.get(id) ?? {};
    this.#episodes.set(id, {
      ...planned,
      id,
      memory: memory ?? planned.memory,
      verdict,
      report,
      source,
      reads,
      diagnosis,
    });
    if (status !== "waiting") this.#attempts.forget(id);
  }

  learnerOf(id: string, next?: string): LearningSteps {
    const { shown, leaks } = this.#episode(id);
    // The Curriculum hears of earlier episodes that made no commit too, so no commit has named their tasks yet.
    const known = [
      ...shown.map(({ name, digest }) => ({ task: name, digest })),
      ...this.#earlier.episodes.filter(({ commit }) => !commit),
    ];
    return new Learner(this.#run, {
      ...this.#attempts.workOf(id).learningInput(),
      rules: { reconciles: this.#run.settings.reconcile, diagnoses: this.#diagnoses },
      exposed: known.map(({ task, digest }) => ({ task, digest, through: "exploration" })),
      leaks,
      prefetch: () => next && this.#attempts.workOf(next).episode.candidate.prefetchFork(),
      heldOut: this.#heldOut,
      practice: [...this.#earlier.episodes, ...this.#episodes.values()],
    });
  }

  learned({ id, diagnosis, commit }: LearningResult): void {
    this.#episode(id).diagnosis = diagnosis ?? this.#episode(id).diagnosis;
    this.#attempts.forget(id);
    if (commit) this.#gate.noteCommit();
  }

  async gate(): Promise<void> {
    if (this.#run.settings.gate) this.#news.undone.push(...(await this.#gate.check(this.#passed())));
  }

  /** A resume may have retried an episode of a wave whose gate had closed. What that learned is checked at the end. */
  async gateWhatIsLeft(): Promise<void> {
    while (this.#run.settings.gate && this.#gate.isOwed) await this.gate();
  }

  /** What has happened since this was last asked. */
  takeNews(): PlanNews {
    const { ids, undone } = this.#news;
    this.#news = { ids: [], undone: [] };
    return {
      news: ids.map((id) => newsOf(this.#episodes.get(retryOf(id)) ?? this.#episode(id))),
      undone,
      episodes: [...this.#episodes.values()].map(newsOf),
    };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#attempts[Symbol.asyncDispose]();
  }

  #set(episode: Pick<Practised, "id" | "task" | "memory" | "shown" | "leaks">): void {
    this.#episodes.set(episode.id, { ...episode, instruction: episode.task.instruction, verdict: null });
    this.#news.ids.push(episode.id);
  }

  #episode(id: string): Practised {
    return this.#episodes.get(id) as Practised;
  }

  async #leaksIn({ name, folder, instruction }: Task): Promise<Leak[]> {
    const path = join(folder, "files");
    const files = folder && existsSync(path) ? await readFolder({ path }) : [];
    const text = [instruction, ...files.map(({ content }) => content)].join("\n");
    const leaks = await findLeaks([{ place: `the project ${name}`, text }], this.#heldOut);
    for (const leak of leaks) this.#run.journal.append({ type: "leak.found", episode: name, ...leak });
    return leaks;
  }

  /** The tasks that passed in this run or an earlier one. Of those with one name, this run's first counts. */
  #passed(): Passed[] {
    const passed = new Map<string, Passed>();
    for (const episode of this.#earlier.episodes)
      if (episode.verdict === "pass")
        passed.set(episode.task, { id: episode.task, memory: null, load: () => loadEarlierTask(this.#run, episode) });
    for (const { task, memory, verdict } of [...this.#episodes.values()].reverse())
      if (verdict === "pass") passed.set(task.name, { id: task.name, memory, load: async () => task });
    return [...passed.values()];
  }
}
