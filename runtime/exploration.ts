import { join } from "node:path";
import { saveProject } from "../adapters/tasks/project.ts";
import type { Task } from "../adapters/tasks/task.ts";
import type { Leak, Plan, Project, Verdict } from "../audits/events.ts";
import type { LeakFinder } from "../audits/leaks.ts";
import { Tally } from "../audits/tally.ts";
import { attachMemory } from "../memory-dir/attachment.ts";
import type { EpisodeNews, History } from "../roles/briefing.ts";
import type { Curriculum } from "../roles/curriculum.ts";
import { notesOf } from "../roles/inventory.ts";
import type { Environment } from "../sandbox/contract.ts";
import { startFresh } from "../sandbox/lifecycle.ts";
import { Episode, environmentFor } from "./episode.ts";
import { Learning } from "./learning.ts";
import type { Run } from "./run.ts";

/** What earlier explorations of the workspace did, for the Curriculum. Evaluations are never read. */
export async function readHistory({ id, workspace }: Run): Promise<History> {
  const episodes: EpisodeNews[] = [];
  let hypotheses: History["hypotheses"] = [];
  for (const run of workspace.runs().filter((run) => run !== id && /-(broad|deep)-/.test(run))) {
    const tally = await Tally.read(workspace.journalOf(run), ["episode.started", "verdict.given", "plan.made"]);
    for (const { id, instruction, verdict, report } of tally.episodes.values())
      episodes.push({ id, instruction, verdict, report });
    hypotheses = tally.plans.at(-1)?.hypotheses ?? hypotheses;
  }
  return { episodes, hypotheses };
}

/** What broad and deep exploration both do: plan, attempt, learn. It owns the episodes that wait to learn. */
export class Exploration implements AsyncDisposable {
  readonly #run: Run;
  readonly #leakFinder: LeakFinder;
  readonly #projects = new Map<string, { task: Task; leaks: Leak[] }>();
  readonly #waiting = new Map<string, Episode>();
  readonly #episodes = new Map<string, EpisodeNews>();

  constructor(run: Run, leakFinder: LeakFinder) {
    this.#run = run;
    this.#leakFinder = leakFinder;
  }

  /** Gives the Curriculum a sandbox and the outcomes of the episodes in `since`, and saves the projects that it sets. */
  async plan(
    curriculum: Curriculum,
    { remaining, since }: { remaining: number; since: readonly string[] },
    environmentOf: (project?: Project) => Environment,
  ): Promise<Plan> {
    const { id: run, backend, memory, workspace, journal, signal } = this.#run;
    signal.throwIfAborted();
    const notes = await memory.notes(await memory.head());
    await using sandbox = await startFresh(backend, environmentFor(this.#run, environmentOf()));
    await attachMemory(sandbox, notes);
    const news = since.flatMap((id) => this.#episodes.get(id) ?? []);
    const plan = await curriculum.plan({
      sandbox,
      notes: notesOf(notes),
      news,
      remaining,
      episodes: [...this.#episodes.values()],
    });

    for (const project of plan.projects) {
      const { id, instruction } = project;
      const files = plan.files.get(id) ?? [];
      const folder = join(workspace.runFolder(run), "projects", id);
      const task = await saveProject(folder, { instruction, environment: environmentOf(project), files });
      const leaks = this.#leakFinder.find(
        `the project ${id}`,
        [instruction, ...files.map(({ content }) => content)].join("\n"),
      );
      for (const leak of leaks) journal.append({ type: "leak.found", episode: id, ...leak });
      this.#projects.set(id, { task, leaks });
    }
    return plan;
  }

  /** Attempts a target, or else the project with this id. After `pass` or `fail` the episode waits for `learn`. */
  async attempt(id: string, memory: string, target?: Task): Promise<Verdict | null> {
    const { settings, signal } = this.#run;
    signal.throwIfAborted();
    const task = target ?? (this.#projects.get(id)?.task as Task);
    const episode = new Episode(this.#run, { episode: id, task, memory });
    this.#waiting.set(id, episode);
    const rules = { isVerified: true, isGraded: false, repairs: 0, evidenceRounds: settings.evidenceRounds };
    const { verdict, error } = await episode.attempt(rules);
    this.#episodes.set(id, { id, instruction: task.instruction, verdict, report: episode.finding?.report });
    if (verdict === "pass" || verdict === "fail") episode.enter("waiting");
    else await this.#end(episode, error);
    return verdict;
  }

  isWaiting(id: string): boolean {
    return this.#waiting.has(id);
  }

  /** `shown` are the tasks whose instructions the Curriculum has seen. */
  async learn(id: string, shown: readonly Task[]): Promise<void> {
    const episode = this.#waiting.get(id);
    if (!episode) return;
    const learning = new Learning(this.#run, episode, {
      exposed: shown.map(({ name, digest }) => ({ task: name, digest, through: "exploration" })),
      leaks: this.#projects.get(id)?.leaks ?? [],
      leakFinder: this.#leakFinder,
    });
    await this.#end(episode, await learning.perform());
    this.#episodes.set(id, { ...(this.#episodes.get(id) as EpisodeNews), diagnosis: learning.diagnosis });
    this.#run.signal.throwIfAborted();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const episode of [...this.#waiting.values()])
      await this.#end(episode, "The run ended before this episode could learn.");
  }

  async #end(episode: Episode, error: string | undefined): Promise<void> {
    this.#waiting.delete(episode.id);
    await episode.end(error);
  }
}
