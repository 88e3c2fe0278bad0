import { count } from "../text.ts";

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
