import { maxBy, uniq } from "es-toolkit/array";
import type { History } from "../../adapters/agents/requests/dialect.ts";
import type { Reads, Uptake } from "../../audits/journal/events.ts";
import type { AgentHome } from "./agent-home.ts";

/** A stretch of a text that reads the same however a tool quotes, escapes or numbers its lines. */
function signatureOf(text: string): string[] {
  const longest = maxBy(text.match(/[\p{L}\p{N}][\p{L}\p{N} ,.:;_-]*[\p{L}\p{N}]/gu) ?? [], ({ length }) => length);
  return longest && longest.length >= 12 ? [longest.slice(0, 100)] : [];
}

/** Tells from an outside agent's requests whether its model was offered the notes, and whether it was shown them. */
export class UptakeWatch {
  readonly #home: AgentHome;
  readonly #signs: Record<"offer" | "guide" | "note", string[]>;
  readonly #seen = new Set<string>();
  #hasRequests = false;

  constructor(home: AgentHome) {
    const { files, contents, guides, skillFolder, description = "" } = home;
    const notes = files.filter(({ path }) => contents.has(path)).map(({ content }) => `${content}`);
    this.#home = home;
    this.#signs = {
      offer: skillFolder ? [skillFolder, ...signatureOf(description)] : [],
      guide: uniq(guides.flatMap(signatureOf)),
      note: uniq(notes.flatMap(signatureOf)),
    };
  }

  hear({ system, said }: History): void {
    // The earlier messages were in an earlier request.
    const news = said.slice(said.findLastIndex(({ role }) => role === "assistant") + 1);
    const text = [system, ...news.map((message) => message.text)].join("\n");
    this.#hasRequests = true;
    for (const [kind, signs] of Object.entries(this.#signs))
      if (!this.#seen.has(kind) && signs.some((sign) => text.includes(sign))) this.#seen.add(kind);
  }

  /** `opened` are the files of the home that a program has read, as a script is that the agent only runs. */
  conclude(opened: Reads): { uptake: Uptake; reads: Reads } {
    const { contents } = this.#home;
    const reads = opened && uniq(opened.flatMap((path) => contents.get(path) ?? []));
    // An agent reads SKILL.md by itself, to list it. That says something only of a command which has no model.
    const wasRead = opened?.some((path) => contents.has(path) || !this.#hasRequests);
    const isOpened = this.#seen.has("guide") || (wasRead ?? (this.#hasRequests ? this.#seen.has("note") : null));
    return { reads, uptake: { offered: this.#seen.has("offer") || Boolean(isOpened), opened: isOpened } };
  }
}
