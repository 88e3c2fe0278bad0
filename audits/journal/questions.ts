import { uniqBy } from "es-toolkit/array";
import { statementsAt } from "../../memory-dir/store.ts";
import type { Statement } from "../../memory-dir/taught.ts";
import { sha256 } from "../../primitives/files.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { isLearningRun, type Raised } from "./events.ts";
import { readJournal } from "./journal.ts";

export interface Question {
  id: string;
  text: string;
  /** Where it was first raised. */
  run: string;
  episode: string;
  answer: string | null;
  /** How often it was raised, and its other wordings. */
  times: number;
  also: string[];
}

interface Wording {
  id: string;
  text: string;
  run: string;
  episode: string;
}

/** The judgement calls that the roles have left to a person, with repeats merged. */
export class QuestionList {
  /** Each holds the wordings of one question, oldest first. */
  #groups: Wording[][] = [];
  readonly #answers: Map<string | undefined, string>;

  constructor(taught: readonly Statement[] = []) {
    this.#answers = new Map(taught.map(({ question, text }) => [question, text]));
  }

  /** The most often raised first. */
  get all(): Question[] {
    return this.#groups.map((group) => this.#toQuestion(group)).sort((one, other) => other.times - one.times);
  }

  get open(): Question[] {
    return this.all.filter(({ answer }) => answer === null);
  }

  openIn(run: string): Question[] {
    const ids = this.#groups.flatMap((group) => (group.some((one) => one.run === run) ? group[0]?.id : []));
    return this.open.filter(({ id }) => ids.includes(id));
  }

  /** By the start of the id of any of its wordings. */
  find(id: string): Question[] {
    return this.#groups
      .filter((group) => group.some((one) => one.id.startsWith(id)))
      .map((group) => this.#toQuestion(group));
  }

  add(origin: { run: string; episode: string }, { questions = [], duplicates = [] }: Raised): void {
    for (const text of questions.map((one) => one.trim()).filter(Boolean)) {
      const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [text];
      const wording = { id: sha256(words.join(" ")).slice(0, 8), text, ...origin };
      // One other word can make another question, so only a model merges different wordings.
      const group = this.#groups.find((wordings) => wordings.some(({ id }) => id === wording.id));
      if (group) group.push(wording);
      else this.#groups.push([wording]);
    }
    for (const ids of duplicates) {
      const [first, ...others] = this.#groups.filter((group) => group.some(({ id }) => ids.includes(id)));
      first?.push(...others.flat());
      this.#groups = this.#groups.filter((group) => !others.includes(group));
    }
  }

  #toQuestion(group: readonly Wording[]): Question {
    const { id, text, run, episode } = group[0] as Wording;
    const answer = group.map((one) => this.#answers.get(one.id)).findLast(Boolean) ?? null;
    const also = uniqBy(group, (one) => one.id)
      .slice(1)
      .map((one) => one.text);
    return { id, text, run, episode, answer, times: group.length, also };
  }
}

/** Those of the runs on the workspace's branch, with the answers that its latest memory has. */
export async function readQuestions(workspace: Workspace): Promise<QuestionList> {
  const memory = await workspace.findMemory();
  const list = new QuestionList(memory && (await statementsAt(memory, await memory.head())));
  for (const run of workspace.runs()) {
    for await (const event of readJournal(workspace.journalOf(run), ["run.started", "questions.raised"])) {
      if (event.type === "questions.raised") list.add({ run, episode: event.episode }, event);
      else if (event.branch !== workspace.branch || !isLearningRun(event)) break;
    }
  }
  return list;
}
