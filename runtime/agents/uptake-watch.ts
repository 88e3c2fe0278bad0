import { basename } from "node:path";
import { maxBy, uniq } from "es-toolkit/array";
import type { History } from "../../adapters/agents/requests/dialect.ts";
import type { Reads, Uptake } from "../../audits/journal/events.ts";
import type { TrajectoryStep } from "../../audits/journal/trajectory.ts";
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

  /** `opened` are the files of the home that a program has read, and `steps` what the model had the agent do. */
  conclude(opened: Reads, steps: readonly TrajectoryStep[]): { uptake: Uptake; reads: Reads } {
    const { contents } = this.#home;
    const reads = opened && uniq(opened.flatMap((path) => contents.get(path) ?? []));
    // A search or an index reads files that the model never sees. A script that it runs by name it need not see.
    const isUsed = (path: string): boolean =>
      contents.has(path) && steps.some(({ action }) => action.includes(basename(path)));
    const isOpened = this.#hasRequests
      ? this.#seen.has("guide") ||
        (this.#seen.has("note") && (opened?.some((path) => contents.has(path)) ?? true)) ||
        Boolean(opened?.some(isUsed))
      : opened && opened.length > 0;
    return { reads, uptake: { offered: this.#seen.has("offer") || Boolean(isOpened), opened: isOpened } };
  }
}
