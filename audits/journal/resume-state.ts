import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Image, type Message, toMessage } from "../../adapters/models/model.ts";
import type { EventOf, Recorded } from "./events.ts";
import type { Feedback } from "./feedback.ts";
import { readJournal } from "./journal.ts";
import { RunState } from "./run-state.ts";

/** One submission of the Actor, and what has been finished on it. None of that is made again. */
export interface Round {
  submission: EventOf<"attempt.ended">;
  grade?: EventOf<"reward.given" | "grading.failed">;
  finding?: EventOf<"verdict.given">;
  check?: Feedback;
}

type Said = EventOf<"message.sent" | "model.replied" | "tool.answered">;

export interface RecordedEpisode {
  rounds: Round[];
  hasEnded: boolean;
}

/** What a run's journal holds for a resume. For a new run it is empty. */
export class ResumeState {
  /** The run as it stood when it stopped. Nothing that happens after the resume is added. */
  readonly state = new RunState();
  readonly episodes = new Map<string, RecordedEpisode>();
  readonly #plans = new Map<string, EventOf<"plan.made" | "plan.failed">[]>();
  readonly #transcripts = new Map<string, { episode?: string; said: Said[] }>();
  readonly #folder: string;

  private constructor(journal: string) {
    this.#folder = dirname(journal);
  }

  /** An episode's rounds and conversations are let go at its end, unless it is the one to `keep`. */
  static async read(journal: string, { keep }: { keep?: string } = {}): Promise<ResumeState> {
    const resumed = new ResumeState(journal);
    for await (const event of readJournal(journal))
      if (event.type !== "episode.ended" || event.episode !== keep) resumed.#add(event);
    return resumed;
  }

  #add(event: Recorded): void {
    this.state.add(event);
    switch (event.type) {
      case "episode.started":
        this.episodes.set(event.episode, { rounds: [], hasEnded: false });
        break;
      case "attempt.ended":
        this.episodes.get(event.episode)?.rounds.push({ submission: event });
        break;
      case "verdict.given":
        Object.assign(this.episodes.get(event.episode)?.rounds.at(-1) ?? {}, { finding: event });
        break;
      case "feedback.given":
        if (event.source === "check")
          Object.assign(this.episodes.get(event.episode)?.rounds.at(-1) ?? {}, { check: event });
        break;
      case "reward.given":
      case "grading.failed":
        Object.assign(this.episodes.get(event.episode)?.rounds.at(-1) ?? {}, { grade: event });
        break;
      case "episode.ended":
        this.episodes.set(event.episode, { rounds: [], hasEnded: true });
        for (const [id, { episode }] of this.#transcripts) if (episode === event.episode) this.#transcripts.delete(id);
        break;
      case "plan.made":
      case "plan.failed":
        this.#plans.set(event.conversation, [...(this.#plans.get(event.conversation) ?? []), event]);
        break;
      case "conversation.started":
        this.#transcripts.set(event.conversation, { episode: event.episode, said: [] });
        break;
      case "conversation.resumed":
        this.#transcripts.get(event.conversation)?.said.splice(event.messages);
        break;
      case "message.sent":
      case "model.replied":
      case "tool.answered":
        this.#transcripts.get(event.conversation)?.said.push(event);
        break;
    }
  }

  /** Each plan of a Curriculum's conversation once, in order. */
  nextPlan(conversation: string): EventOf<"plan.made" | "plan.failed"> | undefined {
    return this.#plans.get(conversation)?.shift();
  }

  /** The first messages of a transcript, as they were sent. */
  messages(conversation: string, amount: number): Message[] {
    const said = this.#transcripts.get(conversation)?.said.slice(0, amount) ?? [];
    if (said.length < amount) throw new Error(`The journal has lost a part of the conversation ${conversation}.`);
    return said.map((event) => {
      if (event.type === "model.replied") return toMessage(event.reply);
      const content = { text: event.text, image: event.image ? this.#image(event.image) : undefined };
      return event.type === "message.sent"
        ? { role: "user", ...content }
        : { role: "tool", callId: event.callId, ending: event.ending, ...content };
    });
  }

  /** The checkpoints from which unfinished episodes would go on. */
  checkpoints(): string[] {
    return [...this.episodes.values()].flatMap(({ rounds }) => rounds.at(-1)?.submission.candidate?.checkpoint ?? []);
  }

  #image(path: string): Image {
    return {
      mediaType: path.endsWith(".png") ? "image/png" : "image/jpeg",
      base64: readFileSync(join(this.#folder, path), "base64"),
    };
  }
}
