import { spawnSync } from "node:child_process";
import { styleText } from "node:util";
import stringWidth from "string-width";
import textTable from "text-table";
import type { Cell } from "../../audits/evaluation/report-sections.ts";
import { oneLine, printable } from "../../primitives/text.ts";

export interface OutputFlags {
  json?: boolean;
}

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** The only source of escape sequences: whatever is in `text` is shown as text. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  const hasColours = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return hasColours ? styleText(style, printable(text), { validateStream: false }) : printable(text);
}

export function paintVerdict(verdict: string | null, text = verdict ?? "-"): string {
  return paint(verdict === "pass" ? "green" : verdict === "fail" ? "red" : "yellow", text);
}

export function paintDiff(diff: string): string {
  let isInHunk = false;
  const lines = diff
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      if (line.startsWith("diff ")) isInHunk = false;
      if (line.startsWith("@@")) isInHunk = true;
      const style = isInHunk ? ({ "+": "green", "-": "red", "@": "cyan" } as const)[line[0] as "+"] : "bold";
      return style ? paint(style, line) : printable(line);
    });
  return lines.join("\n");
}

export function indent(text: string, width = 4): string {
  return printable(text.trim()).replace(/^(?=.)/gm, " ".repeat(width));
}

/** The first row is the heading. */
export function table(rows: readonly (readonly Cell[])[]): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(`${cell ?? "-"}`)));
  const [heading = "", ...body] = textTable(cells, { stringLength: stringWidth }).split("\n");
  return [paint("bold", heading), ...body].join("\n");
}

export function toJson(value: unknown): string {
  return inertJson(JSON.stringify(value, null, 2));
}

export function inertJson(json: string): string {
  // JSON leaves these characters as they are, and a terminal may act on them.
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escaped);
}

/** Writes a command's result: one JSON document, or the text that `describe` has made safe to show. */
export function present(flags: OutputFlags, result: unknown, describe: () => string, { paged = false } = {}): void {
  const text = flags.json ? toJson(result) : describe();
  if (paged && !flags.json && process.stdout.isTTY && page(`${text}\n`)) return;
  if (text) process.stdout.write(`${text}\n`);
}

/** False if there is no pager to run. */
function page(text: string): boolean {
  const pager = process.env.PAGER ?? "less";
  if (!pager) return false;
  const env = { LESS: "FRX", ...process.env };
  const { status } = spawnSync(pager, { shell: true, env, input: text, stdio: ["pipe", "inherit", "ignore"] });
  return status !== 127;
}

/** Progress and remarks go to standard error. */
export function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
