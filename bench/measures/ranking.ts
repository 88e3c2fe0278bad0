import { readFileSync } from "node:fs";
import { percent } from "../../audits/evaluation/wording.ts";
import { packagePath } from "../../primitives/installation.ts";
import { ReasoningBank } from "../../runtime/bank/reasoning-bank.ts";
import type { Row } from "../measure.ts";

interface Paraphrases {
  tasks: { task: string; lesson: string; paraphrases: string[] }[];
  unrelated: string[];
}

/** How well each embedder finds a task's lesson from a paraphrase. `RSI_BENCH_EMBEDDERS` names others, with commas. */
export async function rankingQuality(): Promise<Row[]> {
  const { tasks, unrelated }: Paraphrases = JSON.parse(readFileSync(packagePath("bench/paraphrases.json"), "utf8"));
  const lines = tasks.map(({ task, lesson }, index) =>
    JSON.stringify({ task_id: index, query: task, memory_items: `## Content ${lesson}` }),
  );
  const rows: Row[] = [];
  for (const embedder of (process.env.RSI_BENCH_EMBEDDERS ?? "lexical,local").split(",")) {
    const bank = new ReasoningBank({
      inMemory: true,
      embedder,
      embedderUrl: process.env.RSI_BENCH_EMBEDDER_URL,
      variables: process.env,
    });
    await bank.importJsonLines(lines.join("\n"));
    const share = (hits: readonly boolean[]): string => percent(hits.filter(Boolean).length / hits.length);
    const figures: string[] = [];
    for (const [kind, name] of ["close", "reworded"].entries()) {
      const places: number[] = [];
      for (const [index, { paraphrases }] of tasks.entries())
        places.push(
          (await bank.retrieveByContent(paraphrases[kind] as string)).findIndex(
            ({ memory }) => memory.task === `${index}`,
          ),
        );
      figures.push(
        `${name}: first ${share(places.map((place) => place === 0))}, among 3 ${share(places.map((place) => place >= 0))}`,
      );
    }
    const answered: boolean[] = [];
    for (const query of unrelated) answered.push((await bank.retrieveByContent(query)).length > 0);
    rows.push({
      measure: `${bank.ranking} (model-labelled)`,
      figures: `${figures.join("; ")}; unrelated given a lesson ${share(answered)}`,
      target: "",
      result: "reported",
    });
  }
  return rows;
}
