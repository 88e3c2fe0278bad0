import type { ModelServer } from "./server.ts";

/** What every measure is given. */
export interface Bench {
  server: ModelServer;
  /** An empty folder of this measure's own, which is deleted afterwards. */
  folder: string;
}

export interface Row {
  measure: string;
  figures: string;
  target: string;
  /** `undecided`: met against the peers that ran, but one could not. `reported`: there is no target. */
  result: "met" | "missed" | "undecided" | "reported" | "failed";
}

/** Rejects if the work that it timed was not really done. */
export type Measure = (bench: Bench) => Promise<Row[]>;

export function judge(isMet: boolean): Row["result"] {
  return isMet ? "met" : "missed";
}

export function formatTable(rows: readonly Row[]): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;
  return [
    line(["Measure", "Figures", "Target", "Result"]),
    line(["---", "---", "---", "---"]),
    ...rows.map(({ measure, figures, target, result }) => line([measure, figures, target, result])),
  ].join("\n");
}
