import { sha256 } from "../../primitives/files.ts";
import { POINTER_BLOCK } from "../../sandbox/files/pointer-block.ts";

/** Spaces and line ends do not count, since formatters and git change those. */
function checksumOf(text: string): string {
  return sha256(text.replace(/\s+/g, "")).slice(0, 8);
}

/** What an instruction file says of a skill. Some agents show the model only a skill's name, so it is told when to read this one. */
export function pointerTo(name: string, skillFolder: string): string {
  const text = `Before you start any task here, read \`${skillFolder}/SKILL.md\` (the skill \`${name}\`). It holds this project's rules, pitfalls and working commands.`;
  return `<!-- rsi:begin ${name} ${checksumOf(text)} -->\n\n${text}\n\n<!-- rsi:end -->`;
}

export interface Pointer {
  name: string;
  /** With its marks. */
  block: string;
  isEdited: boolean;
}

export function pointersIn(file: string): Pointer[] {
  return [...file.matchAll(POINTER_BLOCK)].map(([block, name = "", checksum, text = ""]) => ({
    name,
    block,
    isEdited: checksum !== checksumOf(text),
  }));
}

/** The file with the skill's block put in place of its old one, or added at the end, in the file's own line ends. */
export function withPointer(file: string, name: string, skillFolder: string): string {
  const lineEnd = file.includes("\r\n") ? "\r\n" : "\n";
  const wanted = pointerTo(name, skillFolder).replaceAll("\n", lineEnd);
  const old = pointersIn(file).find((pointer) => pointer.name === name);
  if (!old) return `${file}${file && lineEnd}${wanted}${lineEnd}`;
  return checksumOf(old.block) === checksumOf(wanted) ? file : file.replace(old.block, () => wanted);
}
