import { type NoteReader, outcomesOf, readersByFile } from "../audits/memory/note-usage.ts";
import { count } from "../primitives/text.ts";

export interface Note {
  path: string;
  bytes: number;
}

const MAX_LINES = 80;

export function notesOf(files: readonly { path: string; content: Buffer }[]): Note[] {
  return files.map(({ path, content }) => ({ path, bytes: content.length }));
}

/** Names and sizes, never contents. A memory too large to list is shown by its folders, as deep as fits. */
export function inventory(notes: readonly Note[]): string {
  if (notes.length === 0) return "/memory is empty.";
  let lines = listing(notes, 1);
  for (let depth = 2; lines.length < notes.length || lines.some((line) => line.isFolder); depth++) {
    const deeper = listing(notes, depth);
    if (deeper.length > MAX_LINES) break;
    lines = deeper;
  }
  const shown = lines.length > MAX_LINES ? sample(lines) : lines;
  const isWhole = shown.length === lines.length && !lines.some((line) => line.isFolder);
  const bytes = notes.reduce((sum, note) => sum + note.bytes, 0);
  return [
    `/memory holds ${count(notes.length, "file")}, ${count(bytes, "byte")} in all:`,
    ...shown.map(
      ({ name, files, bytes, isFolder }) =>
        `- ${name} (${isFolder ? `${count(files, "file")}, ` : ""}${count(bytes, "byte")})`,
    ),
    ...(shown.length < lines.length ? [`- and ${(lines.length - shown.length).toLocaleString("en-US")} more`] : []),
    ...(isWhole ? [] : ["Find what you need with ls and grep -ril."]),
  ].join("\n");
}

/** Which notes the attempts of practice opened, and their verdicts. It must never be given an evaluation's. */
export function describeUse(notes: readonly Note[], practice: readonly NoteReader[]): string {
  const observed = practice.filter(({ reads }) => reads);
  if (observed.length === 0 || notes.length === 0) return "";
  const readers = readersByFile(observed);
  const opened = notes
    .map(({ path }) => ({ path, ...outcomesOf(readers.get(path) ?? []) }))
    .filter(({ reads }) => reads > 0)
    .sort((one, other) => other.reads - one.reads);
  return [
    `What the ${count(observed.length, "practice attempt")} so far opened, and their verdicts:`,
    ...opened
      .slice(0, MAX_LINES)
      .map(({ path, reads, pass, fail }) => `- ${path}: ${count(reads, "read")} (${pass} pass, ${fail} fail)`),
    ...(opened.length > MAX_LINES ? [`- and ${count(opened.length - MAX_LINES, "file")} with fewer reads`] : []),
    ...(opened.length < notes.length
      ? [
          `- ${count(notes.length - opened.length, "file")} that none opened: new, or hard to find by name, or of no use`,
        ]
      : []),
  ].join("\n");
}

interface Line {
  name: string;
  isFolder: boolean;
  files: number;
  bytes: number;
}

function listing(notes: readonly Note[], depth: number): Line[] {
  const lines = new Map<string, Line>();
  for (const { path, bytes } of notes) {
    const parts = path.split("/");
    const isFolder = parts.length > depth;
    const name = isFolder ? `${parts.slice(0, depth).join("/")}/` : path;
    const line = lines.get(name) ?? { name, isFolder, files: 0, bytes: 0 };
    lines.set(name, { ...line, files: line.files + 1, bytes: line.bytes + bytes });
  }
  return [...lines.values()].sort((one, other) => (one.name < other.name ? -1 : 1));
}

/** Index files first, then folders, since they lead to the rest. */
function sample(lines: readonly Line[]): Line[] {
  const rank = ({ name, isFolder }: Line): number => (/^(readme|index)\b/i.test(name) ? 0 : isFolder ? 1 : 2);
  return lines.toSorted((one, other) => rank(one) - rank(other)).slice(0, MAX_LINES);
}
