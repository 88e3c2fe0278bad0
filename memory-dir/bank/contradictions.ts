import { sha256 } from "../../primitives/files.ts";
import { adviceText, type Lesson } from "./lesson.ts";
import { termsOf } from "./terms.ts";

const NEGATIONS = new Set(["not", "no", "never", "avoid", "without", "cannot"]);
/** The share of their terms that two sentences of close lessons need in common to be about one thing. */
const SAME_SUBJECT = 0.75;

/** One sentence of a lesson. */
export interface Claim {
  /** Its terms less negations and numbers, sorted. */
  terms: string[];
  isNegated: boolean;
  numbers: string;
}

export function claimsOf(lesson: Lesson): Claim[] {
  // Rules quote commands and their output, which claim nothing. Their one claim is that these steps worked, or did not.
  if (lesson.byRules)
    return [
      {
        terms: [sha256(`${lesson.query}\0${stepsIn(lesson)}`), "works"],
        isNegated: lesson.outcome === "failure",
        numbers: "",
      },
    ];
  return adviceText(lesson)
    .split(/[.!?;](?:\s|$)|\n/)
    .map((sentence) => {
      const terms = termsOf(sentence.replace(/\b(?:ca|wo|(\w+))n['’]t\b/gi, "$1 not"));
      const isNumber = (term: string): boolean => /^\d+$/.test(term);
      return {
        terms: [...new Set(terms.filter((term) => !NEGATIONS.has(term) && !isNumber(term)))].sort(),
        isNegated: terms.filter((term) => NEGATIONS.has(term)).length % 2 === 1,
        numbers: terms.filter(isNumber).join(" "),
      };
    })
    .filter(({ terms }) => terms.length >= 2);
}

function stepsIn({ content }: Lesson): string {
  return content.match(/^\d+\. .*/gm)?.join("\n") ?? "";
}

/** What a claim says, as a key. */
export function stanceOf({ terms, isNegated }: Claim): string {
  return `${isNegated ? "-" : "+"}${terms.join(" ")}`;
}

/** Whether two close lessons have a sentence that differs by a negation or by a number, and that not both of them hold. */
export function disagree(own: readonly Claim[], others: readonly Claim[]): boolean {
  const unshared = (claims: readonly Claim[], rest: readonly Claim[]): Claim[] =>
    claims.filter((claim) => !rest.some((one) => stanceOf(one) === stanceOf(claim) && one.numbers === claim.numbers));
  const theirs = unshared(others, own);
  return unshared(own, others).some((one) =>
    theirs.some((other) => {
      const shared = one.terms.filter((term) => other.terms.includes(term)).length;
      const overlap = shared / (one.terms.length + other.terms.length - shared);
      if (one.isNegated !== other.isNegated) return overlap >= SAME_SUBJECT;
      return overlap === 1 && Boolean(one.numbers && other.numbers) && one.numbers !== other.numbers;
    }),
  );
}
