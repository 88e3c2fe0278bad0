import { rm } from "node:fs/promises";
import { join } from "node:path";
import { writeChangeTask } from "../../adapters/history/change-task.ts";
import { type Change, mainLine, patchOf, readChange } from "../../adapters/history/changes.ts";
import { codeOf, loadRepository, type RepositoryOptions } from "../../adapters/tasks/environment.ts";
import { publishProject } from "../../adapters/tasks/harbor/publish.ts";
import { loadTask } from "../../adapters/tasks/harbor/task-folder.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { JudgedChange } from "../../audits/journal/events.ts";
import { readJournal } from "../../audits/journal/journal.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { RoleError, windowOf } from "../../roles/context.ts";
import { writeRequest } from "../../roles/request-writer.ts";
import { baseOf } from "../../sandbox/base.ts";
import type { Checkpoint } from "../../sandbox/contract.ts";
import { attemptAll } from "../attempt/attempt.ts";
import { measuredSpec } from "../attempt/spec.ts";
import type { Fault } from "../run/faults.ts";
import { type Run, release, warn } from "../run/run.ts";
import { type PlanOptions, type RunPlan, type RunResult, settingsIn } from "../run/run-plan.ts";

const TEST_SECONDS = 600;
/** Old commits need old tools. After this many changes in a row whose proof failed, the search has gone too far back. */
const MAX_FAILURES_IN_A_ROW = 30;
/** Doing nothing comes first, since it rejects the most. */
const PROOF = [
  ["nop", 1],
  ["oracle", 1],
  ["nop", 2],
  ["oracle", 2],
] as const;

export interface HistoryRequest extends PlanOptions {
  repo: string;
  code: RepositoryOptions & { test: string };
  count: number;
  /** The share of the tasks, the newest, to hold out. */
  split?: number;
  /** A model words the requests. */
  rewrites: boolean;
  out: string;
}

interface HistoryReport {
  out: string;
  asked: number;
  /** Newest first. */
  written: { task: string; commit: string; part: "practice" | "held-out" | null }[];
  skipped: { commit: string; reason: string }[];
}

export type HistoryResult = RunResult & HistoryReport;

/** Makes graded tasks of a repository's past changes, newest first, and keeps those that it can prove sound. */
export async function planTasksFromGit(request: HistoryRequest): Promise<RunPlan<HistoryReport>> {
  const { count: asked, out, rewrites } = request;
  const newest = loadRepository(request.repo, request.code);
  const { repository, commit: head } = codeOf(newest) as NonNullable<ReturnType<typeof codeOf>>;
  const search = new Search({ ...request, repo: repository }, mainLine(repository, head));
  return {
    kind: "from-git",
    summary: `Write at most ${count(asked, "task")} from the history of ${repository} to ${out}.${rewrites ? " A model words each request." : ""}`,
    settings: settingsIn(request, { memory: "notes" }),
    size: { episodes: 0, plans: rewrites ? asked : 0 },
    tasks: [],
    environments: [newest],
    does: { usesModels: rewrites, grades: true, solves: true },
    recorded: { ref: head, count: asked },
    perform: (run) => search.perform(run),
    report: async () => ({ out, asked, written: search.written, skipped: search.skipped }),
  };
}

class Search {
  readonly written: HistoryReport["written"] = [];
  readonly skipped: HistoryReport["skipped"] = [];
  readonly #request: HistoryRequest;
  readonly #commits: readonly string[];
  /** The bases of this wave's failed proofs, and the ids of those that a sound task needs. After a revert, two changes may share one. */
  readonly #unwanted = new Map<string, Checkpoint>();
  readonly #needed = new Set<string>();

  constructor(request: HistoryRequest, commits: readonly string[]) {
    this.#request = request;
    this.#commits = commits;
  }

  async perform(run: Run): Promise<Fault | undefined> {
    const { split, out } = this.#request;
    const sound = await this.#findSound(run);
    const heldOut = split ? Math.max(1, Math.round(sound.length * split)) : 0;
    for (const [index, { commit, request }] of sound.entries()) {
      const task = await loadTask(draftFolder(run, commit));
      const part = split === undefined ? null : index < heldOut ? "held-out" : "practice";
      const worded = request && { instruction: request, writtenBy: run.models.actor.name };
      await publishProject(task, join(out, part ?? ""), { testSeconds: TEST_SECONDS, ...worded });
      this.written.push({ task: task.name, commit, part });
    }
    if (sound.length > 0) return undefined;
    return {
      kind: "role",
      message: "No change made a sound task. `rsi doctor` shows whether the tests run.",
    };
  }

  /** What the journal has of a change is not judged again. */
  async #findSound(run: Run): Promise<JudgedChange[]> {
    const { repo, count: asked } = this.#request;
    const known = new Map<string, JudgedChange>();
    for await (const event of readJournal(run.workspace.journalOf(run.id), ["change.judged"]))
      known.set(event.commit, event);
    const sound: JudgedChange[] = [];
    let [next, failures] = [0, 0];
    while (sound.length < asked && next < this.#commits.length && failures < MAX_FAILURES_IN_A_ROW) {
      const wave: Change[] = [];
      while (wave.length < Math.min(run.settings.concurrency, asked - sound.length) && next < this.#commits.length) {
        const commit = this.#commits[next++] as string;
        const change = readChange(repo, commit);
        if ("reason" in change) this.skipped.push({ commit, reason: change.reason });
        else wave.push(change);
      }
      // All must have ended before a stop is passed on, or their sandboxes would outlive the run.
      const outcomes = await Promise.allSettled(
        wave.map((change) => known.get(change.commit) ?? this.#judge(run, change)),
      );
      for (const outcome of outcomes) {
        if (outcome.status === "rejected") throw outcome.reason;
        const { commit, reason } = outcome.value;
        failures = reason ? failures + 1 : 0;
        if (reason) this.skipped.push({ commit, reason });
        else sound.push(outcome.value);
      }
      for (const [id, base] of this.#unwanted) if (!this.#needed.has(id)) await release(run, base);
      this.#unwanted.clear();
    }
    if (failures >= MAX_FAILURES_IN_A_ROW)
      warn(
        run,
        `The search ends here, since ${failures} proofs in a row have failed. Older code may need another --setup or --image.`,
      );
    return sound;
  }

  async #judge(run: Run, change: Change): Promise<JudgedChange> {
    const { commit } = change;
    const reason = await this.#disprove(run, change);
    const request = !reason && this.#request.rewrites ? await this.#word(run, change) : undefined;
    run.journal.append({ type: "change.judged", commit, reason, request });
    return { commit, reason, request };
  }

  /** Why the change makes no sound task, if it does not. Each commit is set up by itself, so none holds a build of a later one. */
  async #disprove(run: Run, change: Change): Promise<string | undefined> {
    const { repo: repository, code } = this.#request;
    const folder = draftFolder(run, change.commit);
    let task: Task;
    let base: Checkpoint | undefined;
    try {
      const environment = loadRepository(repository, { ...code, ref: change.parent });
      await rm(folder, { recursive: true, force: true });
      await writeChangeTask(folder, change, { repository, environment, test: code.test, testSeconds: TEST_SECONDS });
      task = await loadTask(folder);
      await run.backend.prepare(task.environment);
      base = await baseOf(run.backend, task.environment, run.signal);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return `it cannot be set up. ${oneLine(run.journal.secrets.mask(error.message).slice(-300))}`;
    }
    const reason = await failedProof(run, task);
    if (base && reason) this.#unwanted.set(base.id, base);
    else if (base) this.#needed.add(base.id);
    return reason;
  }

  /** Undefined if the model gives no request that may be used. The commit's message then stays. */
  async #word(run: Run, change: Change): Promise<string | undefined> {
    const { repo } = this.#request;
    const model = run.models.actor;
    const context = { ...run, model, conversation: `from-git/${change.commit}`, windowTokens: windowOf(run, model) };
    const texts = {
      message: change.message,
      change: patchOf(repo, change, change.code),
      tests: patchOf(repo, change, change.tests),
    };
    return writeRequest(context, texts).catch((error: unknown) =>
      error instanceof RoleError ? undefined : Promise.reject(error),
    );
  }
}

function draftFolder({ workspace, id }: Run, commit: string): string {
  return workspace.projectFolder(id, `change-${commit.slice(0, 10)}`);
}

/** The tests have to fail twice without the change, and to pass twice with it. */
async function failedProof(run: Run, task: Task): Promise<string | undefined> {
  for (const [agent, trial] of PROOF) {
    const spec = measuredSpec(run, {
      id: `${task.name}.${agent}.${trial}`,
      task,
      agent,
      trial,
      memory: null,
      isVerified: false,
    });
    const [{ score = null, fault } = {}] = await attemptAll(run, [spec]);
    if (score === (agent === "oracle" ? 1 : 0)) continue;
    if (score === null) return `its tests give no result. ${oneLine(fault?.message ?? "", 300)}`;
    if (trial > 1)
      return `it is flaky: its tests ${agent === "oracle" ? "passed and then failed with" : "failed and then passed without"} the change`;
    return agent === "oracle" ? "its tests fail with the change" : "it is trivial: its tests pass without the change";
  }
  return undefined;
}
