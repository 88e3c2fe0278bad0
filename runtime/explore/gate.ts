import type { Undoing } from "../../audits/journal/events.ts";
import { readLog } from "../../memory-dir/log.ts";
import { type Run, warn } from "../run/run.ts";
import { GateRound, type Passed } from "./gate-round.ts";
import { isForeign, MemoryLine } from "./memory-line.ts";
/** The rounds of the gate in one exploration. Each checks the memory against projects that passed earlier. */
export class Gate {
  readonly #run: Run;
  #rounds = 0;
  /** The commit that the last round checked. */
  #checked: string | null = null;
  #hasUncheckedCommit = false;

  constructor(run: Run) {
    this.#run = run;
  }

  /** Whether a commit has come since the last round that this process made, or a round from before a resume is still to be taken up. */
  get isOwed(): boolean {
    return this.#hasUncheckedCommit || this.#run.resumed.state.gates.has(this.#rounds + 1);
  }

  noteCommit(): void {
    this.#hasUncheckedCommit = true;
  }

  /** Makes the next round, and resolves to what it undid. It undoes only what its own run has learned. */
  async check(passed: readonly Passed[]): Promise<Undoing[]> {
    const run = this.#run;
    const { resumed, journal, memory, signal, budget } = run;
    signal.throwIfAborted();
    // A wave that the budget cut short is checked once a resume has finished it.
    budget.requireRoomToStart();
    const gate = ++this.#rounds;
    const [recalled, lastChecked, head] = [resumed.state.gates.get(gate), this.#checked, await memory.head()];
    const opened = recalled?.memory ?? head;
    this.#checked = opened;
    if (recalled?.checks) return recalled.undoings;
    if (!recalled) journal.append({ type: "gate.opened", gate, memory: head });
    this.#hasUncheckedCommit = false;

    const isChanged =
      head !== opened && (await readLog(memory, [head, `^${opened}`])).some((entry) => isForeign(entry, run));
    if (isChanged) warn(run, `Round ${gate} of the gate is given up, since a person has changed the memory.`);
    const memories = await MemoryLine.read(run, opened);
    const hasNews = !isChanged && memories.last > memories.positionOf(lastChecked);
    const { checks, undoings } = await new GateRound(run, gate, memories).perform(hasNews ? passed : []);
    journal.append({ type: "gate.closed", gate, checks });
    return undoings;
  }
}
