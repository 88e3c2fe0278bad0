import { isUtf8 } from "node:buffer";
import type { TreeFile } from "../../primitives/files.ts";
import { LexicalRanker } from "./lexical.ts";
import { termsOf } from "./terms.ts";

/** Texts that are this alike are worth comparing word by word. */
const CANDIDATE_SIMILARITY = 0.3;
const NOTE_OVERLAP = 0.8;
const COMPARED_BYTES = 20_000;
/** In a shorter text one word is the whole point. */
const MIN_TERMS = 6;

/** For each text, the others that have at least the share `least` of their words in common with it. */
export async function findNearCopies(
  texts: ReadonlyMap<string, string>,
  least: number,
): Promise<Map<string, string[]>> {
  const ranker = new LexicalRanker();
  await ranker.update(texts);
  const terms = new Map([...texts].map(([id, text]) => [id, new Set(termsOf(text))]));
  function isNearCopy(id: string, otherId: string): boolean {
    const [one, other] = [terms.get(id), terms.get(otherId)] as [Set<string>, Set<string>];
    const shared = [...one].filter((term) => other.has(term)).length;
    return (
      texts.get(id) === texts.get(otherId) || (shared >= MIN_TERMS && 2 * shared >= least * (one.size + other.size))
    );
  }
  return new Map(
    [...ranker.neighbours(CANDIDATE_SIMILARITY)].map(([id, close]) => [
      id,
      close.flatMap((other) => (isNearCopy(id, other.id) ? other.id : [])),
    ]),
  );
}

/** Pairs of notes that say nearly the same. Each note is paired with at most one that comes before it. */
export async function findCopiedNotes(notes: readonly TreeFile[]): Promise<[string, string][]> {
  const texts = notes.filter(({ content }) => isUtf8(content));
  const copies = await findNearCopies(
    new Map(texts.map(({ path, content }) => [path, content.toString("utf8", 0, COMPARED_BYTES)])),
    NOTE_OVERLAP,
  );
  return [...copies].flatMap(([path, others]) => {
    const first = others.toSorted()[0];
    return first !== undefined && first < path ? [[first, path]] : [];
  });
}
