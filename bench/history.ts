import { type CommitMessage, formatMessage } from "../memory-dir/message.ts";
import { IDENTITY, type MemoryStore } from "../memory-dir/store.ts";
import type { TreeFile } from "../primitives/files.ts";
import { range } from "./figures.ts";
import { execute } from "./processes.ts";

const FOLDERS = 20;
const MAIN = "refs/heads/main";

/** Plain git, with its defaults in place of the user's configuration. */
export function git(folder: string, args: readonly string[], input?: string): Promise<string> {
  const variables = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"];
  return execute("git", [...identity, ...args], { cwd: folder, variables, input });
}

/** About a kilobyte, and different for every note and edit. */
export function note(number: number, edit = 0): TreeFile {
  const lines = range(20).map((line) => `Line ${line} of note ${number}, as edit ${edit} left it to be read.\n`);
  return {
    path: `topic-${number % FOLDERS}/note-${number}.md`,
    content: Buffer.from(lines.join("")),
    executable: false,
  };
}

function messageFor(episode: number): CommitMessage {
  const trailers = { Run: "bench", Episode: `p${episode}`, Task: `p${episode}`, Verdict: "pass", Model: "scripted" };
  return { subject: `Learn from p${episode} (pass)`, remark: "Edited one note.", trailers };
}

/** A memory's notes, edited one commit at a time as episodes do. */
export class Editor {
  readonly files: TreeFile[];
  readonly #store: MemoryStore;
  #head: string;
  #edits = 0;

  private constructor(store: MemoryStore, files: TreeFile[], head: string) {
    this.#store = store;
    this.files = files;
    this.#head = head;
  }

  /** Commits this many notes to an empty memory. */
  static async fill(store: MemoryStore, notes: number): Promise<Editor> {
    const files = range(notes).map((number) => note(number));
    return new Editor(store, files, await store.commit({ base: await store.head(), files, message: messageFor(0) }));
  }

  /** Rewrites the next note, and commits. Resolves to that note. */
  async edit(): Promise<TreeFile> {
    const number = ++this.#edits % this.files.length;
    const edited = note(number, this.#edits);
    this.files[number] = edited;
    const change = { base: this.#head, files: [...this.files], message: messageFor(this.#edits) };
    this.#head = await this.#store.commit(change);
    return edited;
  }
}

/** Adds a long history to an empty memory at once: a commit a minute, each of which writes one of 100 notes. */
export async function importHistory(folder: string, commits: number): Promise<void> {
  const data = (text: string): string => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const firstSecond = Math.floor(Date.now() / 1000) - commits * 60;
  const stream = range(commits).map((episode) => {
    const { path, content } = note(episode % 100, episode);
    return [
      `commit ${MAIN}\ncommitter ${IDENTITY} ${firstSecond + episode * 60} +0000\n`,
      data(formatMessage(messageFor(episode))),
      episode === 0 ? `from ${MAIN}^0\n` : "",
      `M 100644 inline notes/${path}\n${data(content.toString())}`,
    ].join("");
  });
  await git(folder, ["fast-import", "--quiet"], stream.join(""));
}

/** Less the empty one that every memory starts from. */
export async function countCommits(folder: string): Promise<number> {
  return Number(await git(folder, ["rev-list", "--count", "--min-parents=1", MAIN]));
}
