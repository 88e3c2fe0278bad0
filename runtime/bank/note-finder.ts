import { isUtf8 } from "node:buffer";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { LexicalRanker } from "../../memory-dir/bank/lexical.ts";
import type { MemoryStore } from "../../memory-dir/store.ts";
import { hashTree } from "../../primitives/files.ts";
import { oneLine } from "../../primitives/text.ts";

const EXCERPT_LENGTH = 200;
const INDEXED_BYTES = 100_000;

/** Finds notes by their names and words, for an agent that has no `/memory` to look through. */
export class NoteFinder {
  readonly #workspace: Workspace;
  readonly #commit?: string;
  #memory?: MemoryStore;
  #index?: { hash: string; ranker: LexicalRanker };

  /** Without a commit it follows the branch. */
  constructor(workspace: Workspace, commit?: string) {
    this.#workspace = workspace;
    this.#commit = commit;
  }

  /** Notes that share no word with the task come last, so that a small folder is always shown whole. */
  async find(
    task: string,
    most: number,
  ): Promise<{ notes: { path: string; bytes: number; excerpt: string }[]; total: number }> {
    this.#memory ??= await this.#workspace.findMemory();
    const files = this.#memory ? await this.#memory.notes(this.#commit ?? (await this.#memory.head())) : [];
    const texts = new Map(
      files.map(({ path, content }) => [path, isUtf8(content) ? content.toString("utf8", 0, INDEXED_BYTES) : ""]),
    );
    const hash = hashTree(files);
    if (this.#index?.hash !== hash) {
      const ranker = new LexicalRanker();
      await ranker.update(new Map([...texts].map(([path, text]) => [path, `${path}\n${text}`])));
      this.#index = { hash, ranker };
    }
    const found = await this.#index.ranker.near(task, most, (path) => texts.has(path));
    const sizes = new Map(files.map(({ path, content }) => [path, content.length]));
    const paths = [...new Set([...found.map(({ id }) => id), ...texts.keys()])].slice(0, most);
    return {
      notes: paths.map((path) => ({
        path,
        bytes: sizes.get(path) ?? 0,
        excerpt: oneLine(texts.get(path) ?? "", EXCERPT_LENGTH),
      })),
      total: files.length,
    };
  }
}
