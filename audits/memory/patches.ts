import { wordsOf } from "../../primitives/text.ts";

// Reading git's patches. The review page uses this too, so it needs nothing of Node.

export interface PatchLine {
  /** `+`, `-`, a space for a line that stayed, or `@` for a remark of git's. */
  sign: string;
  text: string;
  /** Its number in the file before the change, and after it. */
  before?: number;
  after?: number;
}

/** The lines of each file's patch, in the order of the commit's files. */
export function patchesOf(diff: string): PatchLine[][] {
  return `\n${diff}`.split("\ndiff --git ").slice(1).map(linesOf);
}

function linesOf(patch: string): PatchLine[] {
  const lines: PatchLine[] = [];
  let [before, after] = [0, 0];
  for (const raw of patch.split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const sign = raw[0] ?? "";
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || sign === "\\" || /^(Binary files|(old|new) mode)/.test(raw)) lines.push({ sign: "@", text: raw });
    else if (before + after > 0 && sign)
      lines.push({
        sign,
        text: raw.slice(1),
        before: sign === "+" ? undefined : before++,
        after: sign === "-" ? undefined : after++,
      });
  }
  return lines;
}

/** A commit with the changed lines that hold a text in any case. Undefined if neither they nor its message do. */
export function searched<Entry extends { subject: string; summary: string }>(
  entry: Entry,
  diff: string,
  wanted: string,
): (Entry & { matches: string[] }) | undefined {
  const holds = (text: string): boolean => text.toLowerCase().includes(wanted.toLowerCase());
  const matches = patchesOf(diff)
    .flat()
    .flatMap(({ sign, text }) => ("+-".includes(sign) && holds(text) ? sign + text : []));
  return matches.length > 0 || holds(entry.subject) || holds(entry.summary) ? { ...entry, matches } : undefined;
}

/** The candidate that has the most of a text's words, if it has at least half of them. The first wins a tie. */
export function closestTo<One>(
  text: string,
  candidates: readonly One[],
  textOf: (one: One) => string,
): One | undefined {
  const wanted = new Set(wordsOf(text));
  const shares = candidates.map((one) => [...new Set(wordsOf(textOf(one)))].filter((word) => wanted.has(word)).length);
  const most = shares.reduce((one, other) => Math.max(one, other), 0);
  return most > 0 && most >= wanted.size / 2 ? candidates[shares.indexOf(most)] : undefined;
}

/** The removed line of which an added one is a new wording, if any. */
export function earlierWording(added: PatchLine, patch: readonly PatchLine[]): PatchLine | undefined {
  const removed = patch.filter(({ sign }) => sign === "-");
  return closestTo(added.text, removed, ({ text }) => text);
}

/** The number that a line had before a patch which left it alone. */
export function numberBefore(line: number, patch: readonly PatchLine[]): number {
  let shift = 0;
  for (const { sign, before = 0, after = 0 } of patch) {
    if (sign === "+" && after < line) shift--;
    if (sign === "-" && before <= line + shift) shift++;
  }
  return line + shift;
}
