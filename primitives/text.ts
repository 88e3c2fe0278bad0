const UNSAFE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu;

/** Writes control and direction characters as escapes, so that text from elsewhere cannot steer a terminal. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0);
    return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, "0")}`;
  });
}

export function oneLine(text: string, maxLength = Number.POSITIVE_INFINITY): string {
  const characters = [...printable(text.replace(/\s+/g, " ").trim())];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : characters.join("");
}

/** Keeps the start and the end of a long text, and never splits a surrogate pair. */
export function abridge(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const half = Math.max(1, Math.floor(maxLength / 2));
  const kept = `${text.slice(0, half)}\n[... ${text.length - 2 * half} characters left out ...]\n${text.slice(-half)}`;
  return Buffer.from(kept).toString();
}

/** A commit or a hash as people are shown it. */
export function short<Hash extends string | null>(hash: Hash): Hash {
  return (hash?.slice(0, 8) ?? null) as Hash;
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString("en-US")} ${amount === 1 ? noun : plural}`;
}

/** In scripts that put no spaces between words, a character counts as one. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}])+/gu;

/** In lower case, and without punctuation. */
export function wordsOf(text: string): string[] {
  return text.normalize("NFKC").toLowerCase().match(WORD) ?? [];
}
