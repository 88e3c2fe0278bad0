import type { createLogUpdate } from "log-update";
import { describeUsage } from "../../audits/evaluation/wording.ts";
import type { Recorded, Stage } from "../../audits/journal/events.ts";
import type { EpisodeState, RunState } from "../../audits/journal/run-state.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { remark } from "./terminal.ts";

type Draw = ReturnType<typeof createLogUpdate>;

const REDRAW_MS = 100;
/** Without a terminal, a stage that goes on gets a new line after this many steps or this long. */
const QUIET_STEPS = 5;
const QUIET_MS = 10_000;
/** Those in which a role works in a loop. */
const STAGES_WITH_STEPS: (Stage | null)[] = [
  "acting",
  "rechecking",
  "verifying",
  "repairing",
  "evidencing",
  "distilling",
  "reconciling",
  "diagnosing",
  "mending",
];

function describeStage({ id, stage, stageSteps }: EpisodeState): string {
  return `${id}: ${stage}${STAGES_WITH_STEPS.includes(stage) ? `, step ${stageSteps + 1}` : ""}`;
}

function describePlanning({ planningSteps }: RunState): string {
  return `curriculum: planning, step ${(planningSteps ?? 0) + 1}`;
}

/** What stays on the screen. */
function milestone(event: Recorded, state: RunState): string | undefined {
  switch (event.type) {
    case "run.started":
      return `Run ${event.run}, on ${event.sandbox}.`;
    case "run.resumed":
      return `Resuming ${state.start?.run}, on ${state.start?.sandbox}.`;
    case "model.retried":
      return `${event.conversation}: trying again in ${Math.ceil(event.delayMs / 1000)} s, after: ${event.message}`;
    case "run.warned":
      return `Warning: ${event.message}`;
    case "plan.made": {
      const { decision, projects } = event.plan;
      return `curriculum: ${decision}${projects.length > 0 ? ` ${projects.map(({ id }) => id).join(", ")}` : ""}`;
    }
    case "lessons.given":
      return event.lessons.length > 0 ? `${event.episode}: given ${count(event.lessons.length, "lesson")}` : undefined;
    case "choice.made":
      return `${event.episode}: chose ${event.chosen}`;
    case "gate.closed":
      return `gate: ${event.checks.map(({ project, outcome }) => `${project} ${outcome}`).join(", ") || "nothing to check"}`;
    case "leak.found":
      return `Leak: ${event.place} shares words with the held-out task ${event.task}.`;
    case "episode.ended": {
      const { verdict, source, reward, commit, refused, error } = state.episodes.get(event.episode) as EpisodeState;
      const facts = [
        verdict && source !== "verifier" ? `${verdict} by the ${source}` : verdict,
        reward !== null && `reward ${reward}`,
        commit && `committed ${short(commit)}`,
        refused && "write refused",
        error && `error: ${error}`,
      ];
      return `${event.episode}: ${facts.filter(Boolean).join(", ") || "ended"}`;
    }
    default:
      return undefined;
  }
}

/** Shows a run on standard error: live on a terminal, and otherwise as plain lines. */
export class Progress implements Disposable {
  readonly #state: RunState;
  /** Absent without a terminal. */
  readonly #draw?: Draw;
  readonly #isQuiet: boolean;
  readonly #lastLineAt = new Map<string, number>();
  #redraw?: NodeJS.Timeout;

  private constructor(state: RunState, isQuiet: boolean, draw: Draw | undefined) {
    this.#isQuiet = isQuiet;
    this.#state = state;
    this.#draw = draw;
  }

  /** `state` is the run so far. With `isQuiet`, only the live lines are shown, which leave no trace. */
  static async open(state: RunState, isQuiet: boolean): Promise<Progress> {
    const isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
    return new Progress(
      state,
      isQuiet,
      isLive ? (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true }) : undefined,
    );
  }

  show(event: Recorded): void {
    const state = this.#state;
    state.add(event);
    const line = milestone(event, state);
    if (line && !this.#isQuiet) {
      this.#draw?.clear();
      remark(oneLine(line, event.type === "run.warned" ? 1500 : 400));
    }
    if (this.#draw) this.#redraw ??= setTimeout(() => this.#drawLive(state), REDRAW_MS);
    else if (!this.#isQuiet) this.#printPlain(event, state);
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#redraw);
    this.#draw?.clear();
    this.#draw?.done();
  }

  #drawLive(state: RunState): void {
    this.#redraw = undefined;
    const episodes = [...state.episodes.values()];
    const running = episodes.filter(({ stage }) => stage);
    const shown = running.slice(0, Math.max(1, (process.stderr.rows || 24) - 5));
    const lines = [
      ...(state.planningSteps === null ? [] : [describePlanning(state)]),
      ...shown.map(describeStage),
      ...(shown.length < running.length ? [`and ${running.length - shown.length} more`] : []),
      `${count(episodes.length - running.length, "episode")} ended; ${describeUsage(state.usage)}`,
    ];
    this.#draw?.(lines.map((line) => `  ${oneLine(line, (process.stderr.columns || 80) - 3)}`).join("\n"));
  }

  #printPlain(event: Recorded, state: RunState): void {
    const isPlanning = event.type === "conversation.started" && event.role === "curriculum";
    if (event.type !== "episode.stage" && event.type !== "model.replied" && !isPlanning) return;
    const episode = state.episodes.get(event.episode ?? "");
    const key = episode?.id ?? "";
    const steps = episode?.stageSteps ?? state.planningSteps ?? 0;
    if (steps % QUIET_STEPS !== 0 && Date.now() - (this.#lastLineAt.get(key) ?? 0) < QUIET_MS) return;
    this.#lastLineAt.set(key, Date.now());
    remark(oneLine(`${episode ? describeStage(episode) : describePlanning(state)} (${describeUsage(state.usage)})`));
  }
}
