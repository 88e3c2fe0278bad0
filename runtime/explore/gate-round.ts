import { codeOf } from "../../adapters/tasks/environment.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import type { GateCheck, Undoing } from "../../audits/journal/events.ts";
import { commitAttested } from "../../audits/memory/attested-commit.ts";
import { auditLog } from "../../audits/memory/audit-log.ts";
import { auditFiles } from "../../audits/memory/checks.ts";
import { undoLessons } from "../../memory-dir/bank/undo-lessons.ts";
import { type MemoryCommit, readLog } from "../../memory-dir/log.ts";
import { undo } from "../../memory-dir/revert.ts";
import type { MemoryChange } from "../../memory-dir/store.ts";
import { UserError } from "../../primitives/errors.ts";
import { shuffled } from "../../primitives/shuffle.ts";
import { abridge, short } from "../../primitives/text.ts";
import { asEntries } from "../../sandbox/files/archive.ts";
import { attemptAll } from "../attempt/attempt.ts";
import { type AttemptResult, type AttemptSpec, practiceSpec } from "../attempt/spec.ts";
import { Search } from "../evaluate/search.ts";
import type { Run } from "../run/run.ts";
import { usesNotes } from "../run/settings.ts";
import type { MemoryLine } from "./memory-line.ts";
/** A project that passed, and the memory on which it first did. */
export interface Passed {
  id: string;
  memory: string | null;
  /** Undefined if it can no longer be run. */
  load(): Promise<Task | undefined>;
}

interface Sampled {
  id: string;
  task: Task;
  /** The positions that a search goes through, from that of its pass to the latest. */
  line: number[];
  outcome: GateCheck["outcome"];
  /** The latest attempt on the latest memory that did not pass. */
  failure?: AttemptResult;
}

/** A confirmed drop, which began after the position `good` and by `bad`. */
interface Drop {
  project: Sampled;
  search: Search;
  good: number;
  bad: number;
  evidence: string;
}

/** What a commit of the gate does: in words, to the files, and which commits that takes out. */
interface Remedy extends Pick<MemoryChange, "files" | "bank"> {
  action: string;
  undone: readonly MemoryCommit[];
}

/** The gate goes by the same judge as learning does. An attempt with a fault and no word from a grader counts for neither side. */
function scoreOf({ decision, fault }: AttemptResult): number | null {
  return decision && (!fault || decision.source === "grader") ? Number(decision.verdict === "pass") : null;
}

export class GateRound {
  readonly #run: Run;
  readonly #gate: number;
  readonly #memories: MemoryLine;

  constructor(run: Run, gate: number, memories: MemoryLine) {
    this.#run = run;
    this.#gate = gate;
    this.#memories = memories;
  }

  /** Undoes the commits that began a confirmed drop. If that cannot be done, or does not help, it goes back to before the first of them. */
  async perform(passed: readonly Passed[]): Promise<{ checks: GateCheck[]; undoings: Undoing[] }> {
    const sampled = await this.#sample(passed);
    const drops: Drop[] = [];
    for (const project of sampled) if (project.outcome === "unconfirmed") drops.push(...(await this.#confirm(project)));
    const undoings: Undoing[] = [];
    let [unmended] = drops;
    const remedy = unmended && (await this.#undoCulprits(drops));
    if (unmended && remedy) {
      undoings.push(await this.#commit(remedy, drops, unmended));
      unmended = await this.#stillFailing(drops);
    }
    if (unmended) undoings.push(await this.#commit(await this.#goBack(drops), drops, unmended));
    return { checks: sampled.map(({ id, outcome }) => ({ project: id, outcome })), undoings };
  }

  /** Attempts a sample of the projects, once each. */
  async #sample(passed: readonly Passed[]): Promise<Sampled[]> {
    const { seed, gateSample } = this.#run.settings;
    const memories = this.#memories;
    const sampled: Sampled[] = [];
    for (const { id, memory, load } of shuffled(passed, `${seed} ${this.#gate}`, (one) => one.id)) {
      if (sampled.length === gateSample) break;
      const line = memories.unrevertedSince(memories.positionOf(memory));
      const task = line.length > 1 && (await load());
      if (task) sampled.push({ id, task, line, outcome: "unchecked" });
    }
    const results = await attemptAll(
      this.#run,
      sampled.map((project) => this.#specOf(project, memories.last, 0)),
    );
    return sampled.map((project, index) => {
      const score = scoreOf(results[index] as AttemptResult);
      return score === null ? project : { ...project, outcome: score === 1 ? "passed" : "unconfirmed" };
    });
  }

  /** Searches for the commit at which the project began to fail. Resolves to no drop unless repeats confirm one. */
  async #confirm(project: Sampled): Promise<Drop[]> {
    const at = (index: number): number => project.line[index] as number;
    const search = new Search((index, trials) => this.#score(project, at(index), trials), this.#run.settings.repeats);
    const { good, bad, isDrop } = await search.find({ good: 0, bad: project.line.length - 1 });
    if (!isDrop) return [];
    const rate = (index: number): string => {
      const scores = search.tested.get(index)?.scores ?? [];
      return `${scores.filter((score) => score === 1).length} of ${scores.length} times on the memory ${short(this.#memories.commitAt(at(index)))}`;
    };
    const report = abridge(project.failure?.decision?.report ?? "", 2000);
    const evidence = `The project ${project.id} passed ${rate(good)}, and ${rate(bad)}. The report on a failure: ${report}`;
    project.outcome = "undone";
    return [{ project, search, good: at(good), bad: at(bad), evidence }];
  }

  /** Undefined if some drop has no single culprit, or if the culprits cannot be taken out alone. */
  async #undoCulprits(drops: readonly Drop[]): Promise<Remedy | undefined> {
    const { memory, journal } = this.#run;
    const memories = this.#memories;
    if (drops.some(({ good, bad }) => bad - good > 1)) return undefined;
    const culprits = memories.changes.filter((_, index) => drops.some(({ good }) => good === index));
    const change = await undo(memory, culprits.toReversed(), memories.commitAt(memories.last)).catch(
      (error: unknown) => (error instanceof UserError ? undefined : Promise.reject(error)),
    );
    if (!change || auditFiles(asEntries(change.files), journal.secrets).findings.length > 0) return undefined;
    return { ...change, action: `Undo ${culprits.map(({ commit }) => short(commit)).join(", ")}`, undone: culprits };
  }

  async #stillFailing(drops: readonly Drop[]): Promise<Drop | undefined> {
    for (const drop of drops)
      if ((await drop.search.judge(drop.project.line.push(this.#memories.last) - 1)) === "bad") return drop;
    return undefined;
  }

  async #goBack(drops: readonly Drop[]): Promise<Remedy> {
    const { memory } = this.#run;
    const memories = this.#memories;
    const good = Math.min(...drops.map((drop) => drop.good));
    const [commit, later] = [memories.commitAt(good), memories.changes.slice(good)];
    return {
      action: `Go back to ${short(commit)}`,
      files: await memory.notes(commit),
      bank: await undoLessons(memory, later.toReversed(), memories.commitAt(memories.last)),
      undone: later.filter(({ trailers }) => !trailers.Reverts),
    };
  }

  #specOf({ id, task }: Sampled, position: number, trial: number): AttemptSpec {
    const gate = this.#gate;
    return practiceSpec(this.#run, {
      id: `gate-${gate}.${id}.${position}.${trial}`,
      task,
      trial,
      gate,
      memory: this.#memories.commitAt(position),
    });
  }

  async #score(project: Sampled, position: number, trials: number[]): Promise<(number | null)[]> {
    const results = await attemptAll(
      this.#run,
      trials.map((trial) => this.#specOf(project, position, trial)),
    );
    if (position === this.#memories.last)
      project.failure = results.findLast((result) => scoreOf(result) === 0) ?? project.failure;
    return results.map(scoreOf);
  }

  /** The commit names a failed attempt of `cited` as its episode, so that `audit show` has the probes, and a resume finds the commit. */
  async #commit({ action, files, bank, undone }: Remedy, drops: readonly Drop[], cited: Drop): Promise<Undoing> {
    const { id: run, memory, journal, resumed, models, settings } = this.#run;
    const memories = this.#memories;
    const { id: episode, decision } = cited.project.failure as AttemptResult;
    const evidence = drops.map((drop) => drop.evidence).join("\n\n");
    const message = {
      subject: `${action}, since ${drops.map(({ project }) => project.id).join(", ")} no longer passed`,
      remark: evidence,
      trailers: {
        Run: run,
        Episode: episode,
        Task: cited.project.task.name,
        Verdict: `${decision?.verdict}`,
        Judge: `${decision?.source}`,
        Model: models.actor.name,
        Code: codeOf(cited.project.task.environment)?.commit ?? [],
        Reverts: undone.map(({ commit }) => commit),
      },
    };
    const [written] = resumed.episodes.has(episode) ? await auditLog(memory, { run, episode, limit: 1 }) : [];
    const change = {
      base: memories.commitAt(memories.last),
      files: usesNotes(settings) ? files : undefined,
      bank,
      message,
    };
    const commit = written?.commit ?? (await commitAttested(memory, journal, episode, change));
    for (const entry of await readLog(memory, ["-1", commit])) memories.add(entry);
    const undoing = { commit, evidence, episodes: undone.flatMap(({ trailers }) => trailers.Episode ?? []) };
    journal.append({ type: "gate.undid", gate: this.#gate, ...undoing });
    return undoing;
  }
}
