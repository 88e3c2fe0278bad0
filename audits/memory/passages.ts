import { wordsOf } from "../../primitives/text.ts";

/** Long enough that two writers do not meet by chance, short enough to catch one copied sentence. */
const PASSAGE_WORDS = 12;
/** A text of fewer words than a passage counts as one from this length, if it is found whole. */
const MIN_WHOLE_WORDS = 4;
const MAX_TEXT_LENGTH = 4 << 20;

/** A text with the name under which people know it, such as a note's path. */
export interface Place {
  place: string;
  text: string;
}

/** Every run of `length` words in a text. Case, spacing and punctuation do not count. */
export function* wordRuns(text: string, length = PASSAGE_WORDS): Generator<string> {
  const words = wordsOf(text.slice(0, MAX_TEXT_LENGTH));
  for (let at = 0; at + length <= words.length; at++) yield words.slice(at, at + length).join(" ");
}

/** The words of a text that is too short to have a passage, and long enough to be recognised. A script's `#!` line is no part of it. */
export function wholeWords(text: string): string | undefined {
  const words = text.length < 1000 ? wordsOf(text.replace(/^#!.*/, "")) : [];
  return words.length >= MIN_WHOLE_WORDS && words.length < PASSAGE_WORDS ? words.join(" ") : undefined;
}

/** Some texts, such as notes, ready to be compared with much more text that is read once and not kept. */
export class Passages {
  readonly #texts: { place: string; words: string }[] = [];
  readonly #vocabulary = new Set<string>();
  /** The places that have each passage. Passages of one place alone share their list. */
  readonly #places = new Map<string, readonly string[]>();

  constructor(places: Iterable<Place>) {
    for (const { place, text } of places) {
      const words = wordsOf(text.slice(0, MAX_TEXT_LENGTH));
      const alone = [place];
      this.#texts.push({ place, words: ` ${words.join(" ")} ` });
      for (const word of words) this.#vocabulary.add(word);
      for (const run of wordRuns(text)) {
        const others = this.#places.get(run);
        if (!others?.includes(place)) this.#places.set(run, others ? [...others, place] : alone);
      }
    }
  }

  get isEmpty(): boolean {
    return this.#vocabulary.size === 0;
  }

  /** The places that have these words in a row. */
  placesOf(words: string): readonly string[] {
    if (words.split(" ").length === PASSAGE_WORDS) return this.#places.get(words) ?? [];
    return this.#texts.flatMap((text) => (text.words.includes(` ${words} `) ? text.place : []));
  }

  /** The passages that `text` shares with them. */
  *sharedWith(text: string): Generator<string> {
    const words = wordsOf(text.slice(0, MAX_TEXT_LENGTH));
    // Only a run of known words can be a passage, which spares the joining of nearly all others.
    for (let [end, known] = [1, 0]; end <= words.length; end++) {
      known = this.#vocabulary.has(words[end - 1] as string) ? known + 1 : 0;
      const run = known >= PASSAGE_WORDS && words.slice(end - PASSAGE_WORDS, end).join(" ");
      if (run && this.#places.has(run)) yield run;
    }
  }
}
