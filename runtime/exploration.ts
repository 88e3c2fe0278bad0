import { existsSync } from "node:fs";
import { join } from "node:path";
import { loadTask } from "../adapters/tasks/harbor/task.ts";
import type { Task } from "../adapters/tasks/task.ts";
import { episodeFor, retryOf } from "../audits/attempts.ts";
import type { Leak, Verdict } from "../audits/events.ts";
import { findLeaks, type HeldOut } from "../audits/leaks.ts";
import { UserError } from "../errors.ts";
import { readFolder } from "../sandbox/archive.ts";
import { practising } from "./attempts.ts";
import type { EpisodeSpec } from "./episode.ts";
import { Episode } from "./episode.ts";
import { type GateRules, type Passed, passGate } from "./gate.ts";
import type { Earlier } from "./history.ts";
import type { LearningSteps } from "./learning.ts";
import { Learning } from "./learning.ts";
import type { Run } from "./run.ts";

export interface Method {
  heldOut: HeldOut;
  earlier: Earlier;
  learning: LearningSteps;
  /** Absent if the gate is off. */
  gate?: GateRules;
}

/** What broad and deep exploration both do: attempt, learn, check. It owns the episodes that wait to learn. */
export class Exploration implements AsyncDisposable {
  readonly #run: Run;
  readonly #method: Method;
  /** The task of each episode that has been set, and the leaks in it. */
  readonly #tasks = new Map<string, { task: Task; leaks: Leak[] }>();
  readonly #waiting = new Map<string, Episode>();
  #gates = 0;

  constructor(run: Run, method: Method) {
    this.#run = run;
    this.#method = method;
  }

  /** Takes in a plan's projects, and resolves to their ids. */
  async enlist(projects: readonly Task[]): Promise<string[]> {
    for (const task of projects) {
      const path = join(task.folder, "files");
      const files = task.folder && existsSync(path) ? await readFolder({ path }) : [];
      const text = [task.instruction, ...files.map(({ content }) => content)].join("\n");
      const leaks = await findLeaks([{ place: `the project ${task.name}`, text }], this.#method.heldOut);
      for (const leak of leaks) this.#run.journal.append({ type: "leak.found", episode: task.name, ...leak });
      this.#tasks.set(task.name, { task, leaks });
    }
    return projects.map(({ name }) => name);
  }

  /**
   * Attempts a target, or else the project with this id. After `pass` or `fail` the episode waits for `learn`.
   * Rejects if the run stopped before the episode had its verdict.
   */
  async attempt(id: string, memory: string, target?: Task): Promise<Verdict | null> {
    const { tally } = this.#run;
    if (target) this.#tasks.set(id, { task: target, leaks: [] });
    await this.#try(id, { episode: id, memory });
    if (tally.episodes.get(id)?.retryable === "always" && !tally.episodes.get(id)?.verdict)
      await this.#try(id, { episode: retryOf(id), retries: id, memory });
    return episodeFor(tally, id)?.verdict ?? null;
  }

  async #try(id: string, spec: Pick<EpisodeSpec, "episode" | "retries" | "memory">): Promise<void> {
    if (this.#run.past.episodes.get(spec.episode)?.hasEnded) return;
    const episode = await Episode.open(this.#run, {
      ...spec,
      task: this.#tasks.get(id)?.task as Task,
      rules: practising(this.#run),
    });
    this.#waiting.set(id, episode);
    const { verdict, error } = await episode.attempt();
    if (verdict === "pass" || verdict === "fail") episode.enter("waiting");
    else await this.#end(id, error);
  }

  isWaiting(id: string): boolean {
    return this.#waiting.has(id);
  }

  /** `shown` are the tasks whose instructions the Curriculum has seen. */
  async learn(id: string, shown: readonly Task[]): Promise<void> {
    const episode = this.#waiting.get(id);
    if (!episode) return;
    const { heldOut, earlier, learning: rules } = this.#method;
    // The Curriculum hears of episodes that made no commit too, so no commit has named their tasks yet.
    const known = [
      ...shown.map(({ name, digest }) => ({ task: name, digest })),
      ...earlier.episodes.filter(({ commit }) => !commit),
    ];
    const learning = new Learning(this.#run, episode, {
      exposed: known.map(({ task, digest }) => ({ task, digest, through: "exploration" })),
      leaks: this.#tasks.get(id)?.leaks ?? [],
      heldOut,
      earlier: earlier.episodes,
    });
    // Learning goes in order, so the next sandbox starts while this episode waits for the model.
    const [, next] = this.#waiting.values();
    await this.#end(id, await learning.perform(rules, () => next?.candidate.prepare()));
  }

  async gate(): Promise<void> {
    const { signal, budget } = this.#run;
    if (!this.#method.gate) return;
    signal.throwIfAborted();
    // A wave that the budget cut short is checked once a resume has finished it.
    budget.requireRoomToStart();
    await passGate(this.#run, ++this.#gates, this.#method.gate, this.#passed());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled([...this.#waiting.values()].map((episode) => episode.suspend()));
  }

  async #end(id: string, error: string | undefined): Promise<void> {
    const episode = this.#waiting.get(id) as Episode;
    this.#waiting.delete(id);
    await episode.end(error);
    if (this.#run.tally.episodes.get(episode.id)?.suspended) throw new Error(error);
  }

  /** The tasks that passed in this run or an earlier one. Of those with one name, this run's first counts. */
  #passed(): Passed[] {
    const { tally, workspace, backend } = this.#run;
    const passed = new Map<string, Passed>();
    for (const { run, task: id, digest, folder, verdict } of this.#method.earlier.episodes) {
      async function load(): Promise<Task | undefined> {
        const saved = workspace.projectFolder(run, id);
        if (!folder) return undefined;
        const task = await loadTask(existsSync(saved) ? saved : folder);
        await backend.prepare(task.environment);
        return task.digest === digest ? task : undefined;
      }
      const unlessGone = (error: unknown) => (error instanceof UserError ? undefined : Promise.reject(error));
      if (verdict === "pass") passed.set(id, { id, memory: null, load: () => load().catch(unlessGone) });
    }
    for (const { id: episode, retries, task: id, memory, verdict } of tally.ownEpisodes.toReversed()) {
      const task = this.#tasks.get(retries ?? episode)?.task;
      if (task && verdict === "pass") passed.set(id, { id, memory, load: async () => task });
    }
    return [...passed.values()];
  }
}
