import { stemmer } from "stemmer";
import { wordsOf } from "../../primitives/text.ts";

const STOP_WORDS = new Set(
  "a about all also always an and any are as at be been but by can could did do does each every for from has have how i if in into is it its me must my of on or our please should so than that the their them then there these they this those to us was we were what when where which while who will with would you your".split(
    " ",
  ),
);

/** The stems of the words that carry meaning. Stemming and stop words are for English, and harm no other language. */
export function termsOf(text: string): string[] {
  return wordsOf(text).flatMap((word) => (STOP_WORDS.has(word) ? [] : stemmer(word)));
}
