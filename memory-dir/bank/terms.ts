import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a about all also always an and any are as at be because been but by can could did do does each every for from has have how i if in into
  is it its me must my of on or our please s should since so t than that the their them then there these they this those to us was we were
  what when where which while who will with would you your`.split(/\s+/),
);
/** Runs of letters and digits, so that an identifier falls into its parts. The segmenter is slow on long texts. */
const RUN = /[\p{L}\p{N}\p{M}]{1,200}/gu;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** The stems of the words that carry meaning. The stop words are English, and harm no other language. */
export function termsOf(text: string): string[] {
  const runs = text.normalize("NFKC").toLowerCase().match(RUN) ?? [];
  return runs.flatMap(wordsIn).flatMap((word) => (STOP_WORDS.has(word) ? [] : stemOf(word)));
}

/** Chinese, Japanese and Thai put no spaces between words. */
function wordsIn(run: string): string[] {
  return /^\w+$/.test(run) ? [run] : Array.from(segmenter.segment(run), ({ segment }) => segment);
}

/** Where there is no stemmer, a word's start stands for it, since most languages inflect the end. Short runs of hiragana are particles. */
function stemOf(word: string): string | [] {
  if (/^[\p{Script=Latin}\p{N}]+$/u.test(word)) return stemmer(word);
  if (/^\p{Script=Hiragana}{1,2}$/u.test(word)) return [];
  if (/^\p{Script=Hangul}/u.test(word)) return word.slice(0, 2);
  if (/^[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u.test(word)) return word;
  return word.slice(0, Math.max(3, Math.min(5, word.length - 1)));
}
