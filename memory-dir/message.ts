import { oneLine, printable } from "../primitives/text.ts";

export const MEMORY_FORMAT = 1;

export type Trailers = Record<string, string[]>;

export interface CommitMessage {
  subject: string;
  /** Free text from a model or a person. It is quoted, so that no line of it can pass for a trailer. */
  remark?: string;
  trailers: Record<string, string | string[]>;
}

export function formatMessage({ subject, remark, trailers }: CommitMessage): string {
  const quoted = remark?.trim() && printable(remark.trim().replace(/\r\n/g, "\n")).replace(/^/gm, "> ");
  const lines = Object.entries({ ...trailers, "Memory-Format": `${MEMORY_FORMAT}` }).flatMap(([key, values]) =>
    [values].flat().map((value) => `${key}: ${oneLine(value)}\n`),
  );
  return [oneLine(subject), quoted, lines.join("")].filter(Boolean).join("\n\n");
}

export function parseMessage(message: string): { subject: string; remark: string; trailers: Trailers } {
  const [subject = "", ...paragraphs] = message.trim().split("\n\n");
  const trailers: Trailers = Object.create(null);
  const last = paragraphs.at(-1)?.split("\n") ?? [];
  const pairs = last.map((line) => /^([\w-]+): (.*)$/.exec(line));
  if (pairs.every((pair) => pair !== null)) {
    paragraphs.pop();
    for (const [, key = "", value = ""] of pairs) trailers[key] = [...(trailers[key] ?? []), value];
  }
  return { subject, remark: paragraphs.join("\n\n").replace(/^> ?/gm, ""), trailers };
}
