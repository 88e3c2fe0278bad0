import { chooseReward, parseRewardRange, type Rewards, type Scoring } from "../evaluation/rewards.ts";
import type {
  Choice,
  Ending,
  EpisodeIdentity,
  EventOf,
  FaultKind,
  GateCheck,
  Leak,
  Overwritten,
  Reads,
  Recorded,
  RunStatus,
  ServedBy,
  Stage,
  Undoing,
  Uptake,
} from "./events.ts";
import { isInfrastructure } from "./events.ts";
import { addFeedback, decide, type Feedback, type FeedbackSource, type Verdict } from "./feedback.ts";
import { readJournal } from "./journal.ts";
import type { Plan } from "./plan.ts";
import { Spending, type Usage } from "./spending.ts";

export interface EpisodeState extends Omit<EpisodeIdentity, "episode"> {
  id: string;
  folder: string;
  /** The commit that was attached. */
  memory: string | null;
  instruction: string;
  isGraded?: boolean;
  digest: string;
  /** Null once it has ended. */
  stage: Stage | null;
  stageSteps: number;
  actorSteps: number;
  ending: Ending | null;
  /** What each source has said, and the verdict and the report of the one that decides. */
  feedback: Feedback[];
  verdict: Verdict | null;
  source?: FeedbackSource;
  /** The Verifier's verdict that stood before any repair. */
  firstVerdict: Verdict | null;
  report?: string;
  reward: number | null;
  /** Present if the grader gave other names than `reward`. */
  rewards?: Rewards;
  gradedInPlace?: boolean;
  /** Whether the roles had the network, and the grader. */
  network?: boolean;
  graderNetwork?: boolean;
  /** What the Actor broke, so that it got the lowest reward. */
  damage?: string;
  /** What its grader printed each time that it ran, masked. No role may see it. */
  graderOutputs?: Pick<EventOf<"grader.ran">, "on" | "output">[];
  commit: string | null;
  refused?: string[];
  overwritten?: Overwritten[];
  diagnosis?: string;
  /** Over all its submissions, and absent before the end of the first, or with no Actor. */
  reads?: Reads;
  uptake?: Uptake;
  /** The paths of the lessons that it was given. Absent if the bank had no part in it. */
  lessons?: string[];
  /** The first of several parallel tries has this, once one of them has been chosen. */
  choice?: Choice;
  /** The model ids that servers reported for its calls. */
  servedBy: string[];
  servedByRole: ServedBy;
  /** How long it was under way, stops of the run aside. */
  elapsedMs: number;
  /** The evidence on which the gate undid its commit. */
  undone?: string;
  error?: string;
  /** Absent for an error that release 0.1.0 recorded. */
  fault?: FaultKind;
  /** It was cut short by the end of the run, and goes on if that is resumed. */
  suspended?: boolean;
}

export interface GateState {
  /** The commit that it checks. */
  memory: string;
  undoings: Undoing[];
  /** Absent while it is open. */
  checks?: GateCheck[];
}

/** The reads of two rounds of one attempt. They are unknown if either's are. */
export function joinReads(earlier: Reads = [], later: Reads | undefined): Reads | undefined {
  return earlier && later && [...new Set([...earlier, ...later])];
}

function joinUptake(earlier: Uptake | undefined, later: Uptake | undefined): Uptake | undefined {
  if (!earlier || !later) return later ?? earlier;
  return { offered: earlier.offered || later.offered, opened: earlier.opened || later.opened };
}

export function retryOf(id: string): string {
  return `${id}.retry`;
}

/** Whether the infrastructure left an episode without its result: a score or, in practice, what it had to teach. */
export function isSpoiled({
  fault,
  isGraded,
  reward,
  rewards,
  verdict,
  arm,
  gate,
  commit,
  refused,
}: EpisodeState): boolean {
  const lacksScore = isGraded ? reward === null && !rewards : verdict === null;
  const lacksLearning = arm === undefined && gate === undefined && !commit && !refused;
  return isInfrastructure(fault) && (lacksScore || lacksLearning);
}

/** The state of a run, as a view of its journal. Reports and progress read it, and a resume reads it as it was at the stop. */
export class RunState {
  start?: EventOf<"run.started">;
  end?: { status: RunStatus; at: string; result: object };
  readonly episodes = new Map<string, EpisodeState>();
  readonly plans: (Plan & { conversation: string })[] = [];
  /** The model ids that servers reported. */
  readonly servedBy = new Set<string>();
  readonly leaks: Leak[] = [];
  /** How the lessons of this run were found, if any were looked for. */
  bank?: { ranking: string; namespace: string };
  readonly gates = new Map<number, GateState>();
  readonly spending = new Spending();
  /** The episodes that are under way, oldest first. */
  readonly open = new Set<EpisodeState>();
  /** The Actor's steps up to each episode's last submission. Those that a stop made void do not count. */
  readonly #settledSteps = new Map<string, number>();
  /** The run's elapsed time at each episode's last event. */
  readonly #seenAtMs = new Map<string, number>();
  /** The step of a plan that is being made, or null. */
  planningSteps: number | null = null;

  /** The results of tools are most of a journal, and add nothing to the state. */
  static async read(journal: string): Promise<RunState> {
    const state = new RunState();
    for await (const event of readJournal(journal, undefined, { except: ["tool.answered"] })) state.add(event);
    return state;
  }

  /** The episodes that a resume would attempt again. Those of a gate that has closed are past that. */
  get spoiled(): string[] {
    return this.ownEpisodes.flatMap((one) => (isSpoiled(one) && !this.episodes.has(retryOf(one.id)) ? one.id : []));
  }

  get usage(): Usage {
    return this.spending.total;
  }

  get scoring(): Scoring {
    return this.start?.settings ?? {};
  }

  /** The episodes that the gate did not run. */
  get ownEpisodes(): EpisodeState[] {
    return [...this.episodes.values()].filter(({ gate }) => gate === undefined);
  }

  add(event: Recorded): void {
    this.spending.add(event);
    switch (event.type) {
      case "run.resumed":
        for (const episode of this.open) Object.assign(episode, { stage: null, suspended: true });
        this.open.clear();
        this.start &&= { ...this.start, ...event, type: "run.started", at: this.start.at };
        for (const episode of this.episodes.values()) episode.reward = rewardUnder(event.settings, episode);
        this.end = undefined;
        this.planningSteps = null;
        break;
      case "run.started":
        this.start = event;
        break;
      case "run.ended":
        // A result of release 0.1.0 does not name its kind.
        this.end = { ...event, result: { kind: this.start?.kind, ...event.result } };
        this.planningSteps = null;
        break;
      case "episode.started": {
        const { type: _type, at: _at, episode: id, ...identity } = event;
        const blank = { feedback: [], ending: null, verdict: null, firstVerdict: null, reward: null, commit: null };
        const counts = { stageSteps: 0, actorSteps: 0, elapsedMs: 0 };
        this.episodes.set(id, {
          id,
          ...identity,
          stage: "starting",
          servedBy: [],
          servedByRole: {},
          ...counts,
          ...blank,
        });
        this.planningSteps = null;
        break;
      }
      case "message.sent":
        if (event.role === "curriculum") this.planningSteps ??= 0;
        break;
      case "model.replied":
        if (event.reply.servedBy) this.servedBy.add(event.reply.servedBy);
        if (event.role === "curriculum") this.planningSteps = (this.planningSteps ?? 0) + 1;
        break;
      case "plan.made":
        this.plans.push({ ...event.plan, conversation: event.conversation });
        this.planningSteps = null;
        break;
      case "lessons.given":
        this.bank = { ranking: event.ranking, namespace: event.namespace };
        break;
      case "gate.opened":
        this.gates.set(event.gate, { memory: event.memory, undoings: [] });
        break;
      case "gate.closed":
        Object.assign(this.gates.get(event.gate) ?? {}, { checks: event.checks });
        break;
      case "gate.undid": {
        const { commit, episodes, evidence } = event;
        const { undoings = [] } = this.gates.get(event.gate) ?? {};
        if (!undoings.some((known) => known.commit === commit)) undoings.push({ commit, episodes, evidence });
        for (const id of episodes) Object.assign(this.episodes.get(id) ?? {}, { undone: evidence });
        break;
      }
      case "leak.found":
        if (this.leaks.some(({ digest, place }) => digest === event.digest && place === event.place)) break;
        this.leaks.push({ task: event.task, digest: event.digest, place: event.place, words: event.words });
        break;
    }
    const episode = "episode" in event && this.episodes.get(event.episode ?? "");
    if (!episode) return;
    const { elapsedMs } = this.spending;
    if (this.open.has(episode)) episode.elapsedMs += elapsedMs - (this.#seenAtMs.get(episode.id) ?? elapsedMs);
    this.#seenAtMs.set(episode.id, elapsedMs);
    Object.assign(episode, changeTo(episode, event));
    if (event.type === "attempt.ended") this.#settledSteps.set(episode.id, episode.actorSteps);
    if (event.type === "episode.resumed") episode.actorSteps = this.#settledSteps.get(episode.id) ?? 0;
    if (episode.stage) this.open.add(episode);
    else this.open.delete(episode);
  }
}

/** A resume may say which reward counts, and on what scale. That holds for the attempts before it too. */
function rewardUnder(scoring: Scoring, { reward, rewards, damage }: EpisodeState): number | null {
  if (damage) return parseRewardRange(scoring.rewardRange).min;
  return (rewards && chooseReward(rewards, scoring)) ?? reward;
}

/** What changes in an episode when one more source has its say. */
function judged(
  episode: Pick<EpisodeState, "feedback">,
  added: Feedback,
): Pick<EpisodeState, "feedback" | "verdict" | "source" | "report"> {
  const feedback = addFeedback(episode.feedback, added);
  return { feedback, verdict: null, ...decide(feedback) };
}

function changeTo(episode: EpisodeState, event: Recorded): Partial<EpisodeState> {
  switch (event.type) {
    case "episode.stage": {
      // A verdict and a reward are about the candidate as it was, so they lapse when the Actor goes back to work.
      const isWorking = event.stage === "repairing" || event.stage === "evidencing";
      const lapsed = { feedback: [], verdict: null, reward: null, rewards: undefined, damage: undefined };
      return { stage: event.stage, stageSteps: 0, ...(isWorking && lapsed) };
    }
    case "episode.resumed":
      return { stage: "starting", stageSteps: 0, suspended: undefined };
    case "episode.suspended":
      return { stage: null, suspended: true };
    case "episode.ended":
      return { stage: null, error: event.error, fault: event.fault, suspended: undefined };
    case "lessons.given":
      return { lessons: event.lessons.map(({ path }) => path) };
    case "choice.made":
      return { choice: { tries: event.tries, chosen: event.chosen, reasoning: event.reasoning } };
    case "diagnosis.given":
      return { diagnosis: event.diagnosis };
    case "model.replied": {
      const { servedByRole } = episode;
      const adding = (ids: string[] = []): string[] => [...new Set(ids.concat(event.reply.servedBy ?? []))];
      return {
        stageSteps: episode.stageSteps + 1,
        actorSteps: episode.actorSteps + Number(event.role === "actor"),
        servedBy: adding(episode.servedBy),
        servedByRole: { ...servedByRole, [event.role]: adding(servedByRole[event.role]) },
      };
    }
    case "attempt.ended":
      return {
        ending: event.ending,
        reads: joinReads(episode.reads, event.reads),
        uptake: joinUptake(episode.uptake, event.uptake),
      };
    case "verdict.given":
      return {
        ...judged(episode, { ...event, source: "verifier" }),
        firstVerdict: episode.firstVerdict === "fail" ? "fail" : event.verdict,
      };
    case "feedback.given":
      return judged(episode, event);
    case "memory.overwrote":
      return { overwritten: event.overwritten };
    case "grader.ran":
      return { graderOutputs: [...(episode.graderOutputs ?? []), { on: event.on, output: event.output }] };
    case "reward.given": {
      const { reward, rewards, inPlace: gradedInPlace, network: graderNetwork, damage } = event;
      return { reward, rewards, gradedInPlace, graderNetwork, damage };
    }
    case "memory.committed":
      return { commit: event.commit };
    case "memory.refused":
      return { refused: event.reasons };
    default:
      return {};
  }
}
