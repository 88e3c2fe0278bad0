import type { Task } from "../adapters/tasks/task.ts";
import type { Attempt } from "../audits/attempts.ts";
import { auditFiles } from "../audits/checks.ts";
import { commitAttested } from "../audits/commits.ts";
import type { GateCheck } from "../audits/events.ts";
import { auditLog } from "../audits/history.ts";
import { UserError } from "../errors.ts";
import { undoLessons } from "../memory-dir/bank/revert.ts";
import { type MemoryCommit, readLog } from "../memory-dir/log.ts";
import { undo } from "../memory-dir/revert.ts";
import type { MemoryChange } from "../memory-dir/store.ts";
import { asEntries } from "../sandbox/archive.ts";
import { shuffled } from "../shuffle.ts";
import { abridge, short } from "../text.ts";
import { attemptAll, practising } from "./attempts.ts";
import { drive } from "./drive.ts";
import type { EpisodeSpec } from "./episode.ts";
import { createGateMachine, type GateWork } from "./gate-machine.ts";
import type { Run } from "./run.ts";
import { usesNotes } from "./run-bank.ts";
import { isForeign, RunMemories } from "./run-memories.ts";
import { Search } from "./search.ts";

export interface GateRules {
  /** How many projects are attempted each time. */
  gateSample: number;
  /** By how many attempts passes or fails must lead for a memory to be judged. */
  repeats: number;
  seed: number;
}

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
  outcome?: GateCheck["outcome"];
  /** The latest attempt on the latest memory that did not pass. */
  failure?: Attempt;
}

/** A confirmed drop, which began after the position `good` and by `bad`. */
interface Drop {
  project: Sampled;
  search: Search;
  good: number;
  bad: number;
  evidence: string;
}

/** Checks the memory against projects that passed earlier. It undoes only what its own run has learned. */
export async function passGate(run: Run, gate: number, rules: GateRules, passed: readonly Passed[]): Promise<void> {
  const { tally, journal, memory } = run;
  if (tally.gates.get(gate)?.checks) return;
  const head = await memory.head();
  if (!tally.gates.has(gate)) journal.append({ type: "gate.opened", gate, memory: head });
  const opened = tally.gates.get(gate)?.memory as string;
  if (head !== opened && (await readLog(memory, [head, `^${opened}`])).some((entry) => isForeign(entry, run))) {
    journal.append({
      type: "run.warned",
      message: `Round ${gate} of the gate is given up, since a person has changed the memory.`,
    });
    return journal.append({ type: "gate.closed", gate, checks: [] });
  }
  const memories = await RunMemories.read(run, opened);
  const isNew = memories.last > memories.positionOf(tally.gates.get(gate - 1)?.memory ?? null);
  const work = new Gate(run, { ...rules, gate, memories, passed: isNew ? passed : [] });
  const { error } = await drive(createGateMachine(work), undefined);
  if (error) throw new Error(error);
  journal.append({ type: "gate.closed", gate, checks: work.checks });
}

interface Round extends GateRules {
  gate: number;
  memories: RunMemories;
  passed: readonly Passed[];
}

class Gate implements GateWork {
  readonly #run: Run;
  readonly #round: Round;
  readonly #sampled: Sampled[] = [];
  readonly #drops: Drop[] = [];
  /** The drop whose failure the next commit names. */
  #witness?: Drop;

  constructor(run: Run, round: Round) {
    this.#run = run;
    this.#round = round;
  }

  get checks(): GateCheck[] {
    return this.#sampled.map(({ id, outcome = "unchecked" }) => ({ project: id, outcome }));
  }

  async sample(): Promise<boolean> {
    const { passed, seed, gate, gateSample, memories } = this.#round;
    for (const { id, memory, load } of shuffled(passed, `${seed} ${gate}`, (one) => one.id)) {
      if (this.#sampled.length === gateSample) break;
      const line = memories.soundFrom(memories.positionOf(memory));
      const task = line.length > 1 && (await load());
      if (task) this.#sampled.push({ id, task, line });
    }
    const attempts = await attemptAll(
      this.#run,
      this.#sampled.map((project) => this.#specOf(project, memories.last, 0)),
    );
    for (const [index, { score }] of attempts.entries()) {
      (this.#sampled[index] as Sampled).outcome = score === null ? "unchecked" : score === 1 ? "passed" : "unconfirmed";
    }
    return attempts.some(({ score }) => score === 0);
  }

  async confirm(): Promise<boolean> {
    const { repeats, memories } = this.#round;
    for (const project of this.#sampled.filter(({ outcome }) => outcome === "unconfirmed")) {
      const at = (index: number): number => project.line[index] as number;
      const search = new Search((index, trials) => this.#score(project, at(index), trials), repeats);
      const { good, bad, isDrop } = await search.find({ good: 0, bad: project.line.length - 1 });
      if (!isDrop) continue;

      const rate = (index: number): string => {
        const scores = search.tested.get(index)?.scores ?? [];
        return `${scores.filter((score) => score === 1).length} of ${scores.length} times on the memory ${short(memories.commitAt(at(index)))}`;
      };
      const { report = "" } = this.#run.tally.episodes.get(project.failure?.id ?? "") ?? {};
      const evidence = `The project ${project.id} passed ${rate(good)}, and ${rate(bad)}. The Verifier's report on a failure: ${abridge(report, 2000)}`;
      project.outcome = "undone";
      this.#drops.push({ project, search, good: at(good), bad: at(bad), evidence });
    }
    this.#witness = this.#drops[0];
    return this.#drops.length > 0;
  }

  async undo(): Promise<boolean> {
    const { memory, journal } = this.#run;
    const { memories } = this.#round;
    if (this.#drops.some(({ good, bad }) => bad - good > 1)) return false;
    const culprits = memories.changes.filter((_, index) => this.#drops.some(({ good }) => good === index));
    const undone = await undo(memory, culprits.toReversed(), memories.commitAt(memories.last)).catch(
      (error: unknown) => (error instanceof UserError ? undefined : Promise.reject(error)),
    );
    if (!undone || auditFiles(asEntries(undone.files), journal.secrets).findings.length > 0) return false;
    await this.#commit(`Undo ${culprits.map(({ commit }) => short(commit)).join(", ")}`, undone, culprits);
    return true;
  }

  async recheck(): Promise<boolean> {
    for (const drop of this.#drops) {
      this.#witness = drop;
      if ((await drop.search.judge(drop.project.line.push(this.#round.memories.last) - 1)) === "bad") return true;
    }
    return false;
  }

  async restore(): Promise<void> {
    const { memories } = this.#round;
    const good = Math.min(...this.#drops.map((drop) => drop.good));
    const commit = memories.commitAt(good);
    const lost = memories.changes.slice(good).filter(({ trailers }) => !trailers.Reverts);
    const { memory } = this.#run;
    const bank = await undoLessons(memory, memories.changes.slice(good).reverse(), memories.commitAt(memories.last));
    await this.#commit(`Go back to ${short(commit)}`, { files: await memory.notes(commit), bank }, lost);
  }

  #specOf({ id, task }: Sampled, position: number, trial: number): EpisodeSpec {
    const { gate, memories } = this.#round;
    const rules = practising(this.#run);
    return {
      episode: `gate-${gate}.${id}.${position}.${trial}`,
      task,
      trial,
      gate,
      memory: memories.commitAt(position),
      rules,
    };
  }

  async #score(project: Sampled, position: number, trials: number[]): Promise<(number | null)[]> {
    const attempts = await attemptAll(
      this.#run,
      trials.map((trial) => this.#specOf(project, position, trial)),
    );
    if (position === this.#round.memories.last)
      project.failure = attempts.findLast(({ score }) => score === 0) ?? project.failure;
    return attempts.map(({ score }) => score);
  }

  /** Its episode is an attempt that failed, so that `audit show` has the probes, and a resume finds the commit. */
  async #commit(
    action: string,
    { files, bank }: Pick<MemoryChange, "files" | "bank">,
    undone: readonly MemoryCommit[],
  ): Promise<void> {
    const { id: run, memory, journal, past, models } = this.#run;
    const { gate, memories } = this.#round;
    const { id: episode, task, verdict } = (this.#witness as Drop).project.failure as Attempt;
    const evidence = this.#drops.map((drop) => drop.evidence).join("\n\n");
    const message = {
      subject: `${action}, since ${this.#drops.map(({ project }) => project.id).join(", ")} no longer passed`,
      remark: evidence,
      trailers: {
        Run: run,
        Episode: episode,
        Task: task,
        Verdict: `${verdict}`,
        Model: models.actor.name,
        Reverts: undone.map(({ commit }) => commit),
      },
    };
    const [written] = past.episodes.has(episode) ? await auditLog(memory, { run, episode, limit: 1 }) : [];
    const base = memories.commitAt(memories.last);
    const commit =
      written?.commit ??
      (await commitAttested(memory, journal, episode, {
        base,
        files: usesNotes(this.#run.settings) ? files : undefined,
        bank,
        message,
      }));
    for (const entry of await readLog(memory, ["-1", commit])) memories.add(entry);
    journal.append({
      type: "gate.undid",
      gate,
      commit,
      evidence,
      episodes: undone.flatMap(({ trailers }) => trailers.Episode ?? []),
    });
  }
}
