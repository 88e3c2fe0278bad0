import { posix } from "node:path";

/** The block with which `rsi memory sync` points an agent to a skill: the skill's name, a checksum, and the text. */
export const POINTER_BLOCK = /<!-- rsi:begin (\S+) (\w+) -->(.*?)<!-- rsi:end -->/gs;

const WITH_MARGINS = new RegExp(`(?:\\r?\\n)?${POINTER_BLOCK.source}(?:\\r?\\n)?`, "gs");

/** No sandbox holds a synced skill, so none may hold a pointer to it. Any other file is returned as it is. */
export function withoutPointers(path: string, content: Buffer): Buffer {
  if (!/^(AGENTS|CLAUDE)(\.override)?\.md$/.test(posix.basename(path))) return content;
  return Buffer.from(content.toString("latin1").replace(WITH_MARGINS, ""), "latin1");
}
