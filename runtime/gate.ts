import type { Task } from "../adapters/tasks/task.ts";
import type { Attempt } from "../audits/attempts.ts";
import { auditFiles } from "../audits/checks.ts";
import { commitAttested } from "../audits/commits.ts";
import type { GateCheck } from "../audits/events.ts";
import { auditLog } from "../audits/history.ts";
import { UserError } from "../errors.ts";
import { type MemoryCommit, readLog } from "../memory-dir/log.ts";
import { undo } from "../memory-dir/revert.ts";
import { hashTree, type TreeFile } from "../sandbox/archive.ts";
import { abridge } from "../text.ts";
import { attemptAll } from "./attempts.ts";
import { drive } from "./drive.ts";
import type { EpisodeSpec } from "./episode.ts";
import { createGateMachine, type GateWork } from "./gate-machine.ts";
import type { Run } from "./run.ts";
import { Search } from "./search.ts";
import { shuffled } from "./shuffle.ts";

export interface GateRules {
  /** How many projects are attempted each time. */
  gateSample: number;
  /** By how many attempts passes or fails must lead for a memory to be judged. */
  repeats: number;
  seed: number;
}

/** A project that passed, and the memories on which it did. */
export interface Passed {
  id: string;
  memories: readonly (string | null)[];
  /** Undefined if it can no longer be run. */
  load(): Promise<Task | undefined>;
}

interface Sampled {
  id: string;
  task: Task;
  /** The position of the last memory on which it passed. */
  since: number;
}

/** A drop that is being undone. */
interface Drop {
  project: Sampled;
  search: Search;
  /** The positions that were searched, and the two of them between which it began. */
  line: number[];
  good: number;
  bad: number;
  evidence: string;
}

/**
 * One check of the memory against projects that passed earlier. It undoes only what its own run has learned.
 * A position counts the commits of the run that changed the notes; 0 is the memory that it began with.
 */
export class Gate implements GateWork {
  readonly #run: Run;
  readonly #number: number;
  readonly #rules: GateRules;
  readonly #passed: readonly Passed[];
  readonly #sampled: Sampled[] = [];
  readonly #checks = new Map<string, GateCheck>();
  /** The latest attempt that failed, by project and position. */
  readonly #failures = new Map<string, Attempt>();
  #base = "";
  #changes: MemoryCommit[] = [];
  #drop?: Drop;

  constructor(run: Run, number: number, rules: GateRules, passed: readonly Passed[]) {
    this.#run = run;
    this.#number = number;
    this.#rules = rules;
    this.#passed = passed;
  }

  async perform(): Promise<void> {
    const { tally, journal, memory } = this.#run;
    const gate = this.#number;
    if (tally.gates.get(gate)?.checks) return;
    if (!tally.gates.has(gate)) journal.append({ type: "gate.opened", gate, memory: await memory.head() });
    const { error } = await drive(createGateMachine(this), undefined);
    if (error) throw new Error(error);
    journal.append({ type: "gate.closed", gate, checks: [...this.#checks.values()] });
  }

  async sample(): Promise<string[]> {
    const positions = await this.#readHistory();
    const head = this.#changes.length;
    for (const { id, memories, load } of shuffled(
      this.#passed,
      `${this.#rules.seed} ${this.#number}`,
      (one) => one.id,
    )) {
      if (this.#sampled.length === this.#rules.gateSample) break;
      const since = memories.reduce((latest, commit) => Math.max(latest, positions.get(commit ?? "") ?? 0), 0);
      const task = since < head && (await load());
      if (task) this.#sampled.push({ id, task, since });
    }
    const attempts = await attemptAll(
      this.#run,
      this.#sampled.map((project) => this.#specOf(project, head, 0)),
    );
    return this.#sampled.flatMap(({ id }, index) => {
      const verdict = attempts[index]?.verdict;
      this.#checks.set(id, { project: id, outcome: verdict === "pass" ? "passed" : "unconfirmed" });
      return verdict === "fail" ? id : [];
    });
  }

  async confirm(id: string): Promise<boolean> {
    const project = this.#sampled.find((one) => one.id === id) as Sampled;
    // Memories from before an undoing may fail for what has been undone since, so they are not searched.
    const first = Math.max(project.since + 1, this.#changes.findLastIndex(({ trailers }) => trailers.Reverts) + 1);
    const line = [
      project.since,
      ...Array.from({ length: this.#changes.length + 1 - first }, (_, index) => first + index),
    ];
    const search = new Search(
      (index, trials) => this.#score(project, line[index] as number, trials),
      this.#rules.repeats,
    );
    const { good, bad, isDrop } = await search.find({ good: 0, bad: line.length - 1 });
    if (!isDrop) return false;

    const rate = (index: number): string => {
      const scores = search.tested.get(index)?.scores ?? [];
      return `${scores.filter((score) => score === 1).length} of ${scores.length} times on the memory ${this.#commitAt(line[index] as number).slice(0, 8)}`;
    };
    const { report = "" } = this.#run.tally.episodes.get(this.#failureAtHead(id).id) ?? {};
    const evidence = `The project ${id} passed ${rate(good)}, and ${rate(bad)}. The Verifier's report on a failure: ${abridge(report, 2000)}`;
    this.#drop = { project, search, line, good: line[good] as number, bad: line[bad] as number, evidence };
    return true;
  }

  async undo(): Promise<boolean> {
    const { memory, journal } = this.#run;
    const { good, bad } = this.#drop as Drop;
    const culprit = this.#changes[bad - 1] as MemoryCommit;
    if (bad - good > 1 || culprit.trailers.Reverts) return false;
    const head = this.#commitAt(this.#changes.length);
    const files = await undo(memory, culprit, head).catch((error) =>
      error instanceof UserError ? undefined : Promise.reject(error),
    );
    if (!files || hashTree(files) === hashTree(await memory.notes(head))) return false;
    if (
      auditFiles(
        files.map((file) => ({ ...file, kind: "file" })),
        journal.secrets,
      ).findings.length > 0
    )
      return false;
    await this.#commit(`Undo ${culprit.commit.slice(0, 8)}`, files, [culprit]);
    return true;
  }

  async recheck(): Promise<boolean> {
    const { search, line } = this.#drop as Drop;
    return (await search.judge(line.push(this.#changes.length) - 1)) !== "bad";
  }

  async restore(): Promise<void> {
    const { good } = this.#drop as Drop;
    const commit = this.#commitAt(good);
    const lost = this.#changes.slice(good).filter(({ trailers }) => !trailers.Reverts);
    await this.#commit(`Go back to ${commit.slice(0, 8)}`, await this.#run.memory.notes(commit), lost);
  }

  /** Resolves to the position of each commit. What a person committed while the run was stopped is a new beginning. */
  async #readHistory(): Promise<Map<string, number>> {
    const { id, memory, tally } = this.#run;
    const start = tally.start?.memory as string;
    const all = await readLog(memory, [
      "--first-parent",
      "--reverse",
      tally.gates.get(this.#number)?.memory as string,
      `^${start}`,
    ]);
    const foreign = all.findLastIndex(({ trailers }) => trailers.Run?.[0] !== id);
    this.#base = all[foreign]?.commit ?? start;
    const positions = new Map<string, number>();
    for (const entry of all.slice(foreign + 1)) {
      if (entry.files.length > 0) this.#changes.push(entry);
      positions.set(entry.commit, this.#changes.length);
    }
    return positions;
  }

  #commitAt(position: number): string {
    return this.#changes[position - 1]?.commit ?? this.#base;
  }

  #failureAtHead(project: string): Attempt {
    return this.#failures.get(`${project} ${this.#changes.length}`) as Attempt;
  }

  #specOf({ id, task }: Sampled, position: number, trial: number): EpisodeSpec {
    const rules = { isVerified: true, isGraded: false, repairs: 0, evidenceRounds: this.#run.settings.evidenceRounds };
    const episode = `gate-${this.#number}.${id}.${position}.${trial}`;
    return { episode, task, trial, gate: this.#number, memory: this.#commitAt(position), rules };
  }

  async #score(project: Sampled, position: number, trials: number[]): Promise<(number | null)[]> {
    const attempts = await attemptAll(
      this.#run,
      trials.map((trial) => this.#specOf(project, position, trial)),
    );
    for (const attempt of attempts)
      if (attempt.verdict === "fail") this.#failures.set(`${project.id} ${position}`, attempt);
    return attempts.map(({ verdict, score }) => (verdict === "unverified" ? null : score));
  }

  /** Its episode is an attempt that failed, so that `audit show` has the probes, and a resume finds the commit. */
  async #commit(action: string, files: readonly TreeFile[], undone: readonly MemoryCommit[]): Promise<void> {
    const { id: run, memory, journal, past, models } = this.#run;
    const { project, evidence } = this.#drop as Drop;
    const episode = this.#failureAtHead(project.id).id;
    const message = {
      subject: `${action}, since ${project.id} no longer passed`,
      remark: evidence,
      trailers: {
        ...{ Run: run, Episode: episode, Task: project.task.name, Verdict: "fail", Model: models.actor.name },
        Reverts: undone.map(({ commit }) => commit),
      },
    };
    const [written] = past.episodes.has(episode) ? await auditLog(memory, { run, episode, limit: 1 }) : [];
    const base = this.#commitAt(this.#changes.length);
    const commit = written?.commit ?? (await commitAttested(memory, journal, episode, { base, files, message }));
    this.#changes.push(...(await readLog(memory, ["-1", commit])));

    const { commits = [] } = this.#checks.get(project.id)?.undone ?? {};
    const episodes = undone.flatMap(({ trailers }) => trailers.Episode ?? []);
    this.#checks.set(project.id, {
      project: project.id,
      outcome: "undone",
      undone: { evidence, episodes, commits: [...commits, commit] },
    });
  }
}
