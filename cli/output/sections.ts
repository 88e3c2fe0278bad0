import { markdownTable } from "markdown-table";
import type { Cell, Section } from "../../audits/evaluation/report-sections.ts";
import { oneLine } from "../../primitives/text.ts";
import { paint, table } from "./terminal.ts";

function joined(parts: readonly (string | false | undefined)[], separator: string): string {
  return parts.filter(Boolean).join(separator);
}

export function toTerminal(sections: readonly Section[]): string {
  const shown = sections.map(({ title, rows, lines = [] }) =>
    joined([title && paint("bold", oneLine(title)), rows && table(rows), ...lines.map((line) => oneLine(line))], "\n"),
  );
  return joined(shown, "\n\n");
}

function escaped(cell: Cell): string {
  return oneLine(`${cell ?? "-"}`).replace(/[\\`*_[\]<>|~&$#!@]|:(?=\/\/)|(?<=www)\.|^[-+](?= )/g, "\\$&");
}

export function toMarkdown(heading: string, sections: readonly Section[]): string {
  const parts = sections.flatMap(({ title, rows = [], lines = [] }) => {
    const grid =
      rows.length > 0 &&
      markdownTable(
        rows.map((row) => row.map(escaped)),
        { alignDelimiters: false },
      );
    return [title && `## ${escaped(title)}`, grid, ...lines.map(escaped)];
  });
  return `${joined([`# ${escaped(heading)}`, ...parts], "\n\n")}\n`;
}
