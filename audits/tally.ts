import type { Arm, Ending, EventOf, Leak, Plan, Recorded, RunStatus, Verdict } from "./events.ts";
import { readJournal } from "./journal.ts";

export interface Usage {
  calls: number;
  inputTokens: number;
  outputTokens: number;
  /** Null if any call's price is unknown. */
  costUsd: number | null;
  /** Calls whose tokens nothing measured, as with `manual` and `replay`. */
  unmeasuredCalls: number;
}

export interface EpisodeState {
  id: string;
  task: string;
  arm?: Arm;
  trial?: number;
  retries?: string;
  instruction: string;
  /** Null once it has ended. */
  stage: string | null;
  stageSteps: number;
  actorSteps: number;
  ending: Ending | null;
  verdict: Verdict | null;
  /** The verdict that stood before any repair. */
  firstVerdict: Verdict | null;
  report?: string;
  reward: number | null;
  gradedInPlace?: boolean;
  commit: string | null;
  refused?: string[];
  error?: string;
}

/** The state of a run, as a view of its journal. Progress, results and `rsi runs` all read it. */
export class Tally {
  start?: EventOf<"run.started">;
  end?: { status: RunStatus; at: string; result: object };
  readonly episodes = new Map<string, EpisodeState>();
  readonly plans: Plan[] = [];
  readonly leaks: Leak[] = [];
  readonly usage: Usage = { calls: 0, inputTokens: 0, outputTokens: 0, costUsd: 0, unmeasuredCalls: 0 };
  /** The step of a plan that is being made, or null. */
  planningSteps: number | null = null;

  static async read(journal: string, types?: readonly Recorded["type"][]): Promise<Tally> {
    const tally = new Tally();
    for await (const event of readJournal(journal, types)) tally.add(event);
    return tally;
  }

  add(event: Recorded): void {
    switch (event.type) {
      case "run.started":
        this.start = event;
        break;
      case "run.ended":
        this.end = event;
        this.planningSteps = null;
        break;
      case "episode.started": {
        const { episode: id, task, arm, trial, retries, instruction } = event;
        const blank = { ending: null, verdict: null, firstVerdict: null, reward: null, commit: null };
        this.episodes.set(id, {
          id,
          task,
          arm,
          trial,
          retries,
          instruction,
          stage: "starting",
          stageSteps: 0,
          actorSteps: 0,
          ...blank,
        });
        this.planningSteps = null;
        break;
      }
      case "message.sent":
        if (event.role === "curriculum") this.planningSteps ??= 0;
        break;
      case "model.replied":
        this.#spend(event);
        break;
      case "plan.made":
        this.plans.push(event.plan);
        this.planningSteps = null;
        break;
      case "leak.found":
        this.leaks.push({ task: event.task, digest: event.digest, place: event.place, words: event.words });
        break;
    }
    const episode = "episode" in event && this.episodes.get(event.episode ?? "");
    if (episode) Object.assign(episode, changeTo(episode, event));
  }

  #spend({ reply: { usage }, costUsd, role }: EventOf<"model.replied">): void {
    const total = this.usage;
    total.calls++;
    total.inputTokens += usage?.inputTokens ?? 0;
    total.outputTokens += usage?.outputTokens ?? 0;
    total.unmeasuredCalls += usage ? 0 : 1;
    total.costUsd = total.costUsd === null || costUsd === null ? null : total.costUsd + costUsd;
    if (role === "curriculum") this.planningSteps = (this.planningSteps ?? 0) + 1;
  }
}

function changeTo(episode: EpisodeState, event: Recorded): Partial<EpisodeState> {
  switch (event.type) {
    case "episode.stage": {
      // A verdict is about the candidate as it was, so it lapses when the Actor goes back to work.
      const isWorking = event.stage === "repairing" || event.stage === "evidencing";
      return { stage: event.stage, stageSteps: 0, ...(isWorking && { verdict: null }) };
    }
    case "episode.ended":
      return { stage: null, error: event.error };
    case "model.replied":
      return { stageSteps: episode.stageSteps + 1, actorSteps: episode.actorSteps + Number(event.role === "actor") };
    case "attempt.ended":
      return { ending: event.ending };
    case "verdict.given":
      return {
        verdict: event.verdict,
        report: event.report,
        firstVerdict: episode.firstVerdict === "fail" ? "fail" : event.verdict,
      };
    case "reward.given":
      return { reward: event.reward, gradedInPlace: event.inPlace };
    case "memory.committed":
      return { commit: event.commit };
    case "memory.refused":
      return { refused: event.reasons };
    default:
      return {};
  }
}
