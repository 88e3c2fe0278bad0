import assert from "node:assert/strict";
import { join } from "node:path";
import { Secrets } from "../../audits/journal/secrets.ts";
import { serveView } from "../../audits/view/server.ts";
import { Workspace } from "../../audits/workspace/workspace.ts";
import { duration, elapsedMs, median, range } from "../figures.ts";
import { importHistory, note } from "../history.ts";
import type { Bench, Row } from "../measure.ts";

const ROUNDS = 5;
const KEYS = {
  "the timeline": ["log", "main", ""],
  "its oldest page": ["log", "main", "main~9960"],
  "a diff": ["commit", "main"],
  "a file with blame": ["file", "main", note(1).path],
  "the reads": ["usage", "main"],
};

export async function viewTime({ folder }: Bench): Promise<Row[]> {
  const workspace = new Workspace(folder, { searchPath: process.env.PATH });
  await workspace.createMemory();
  await importHistory(join(workspace.stateFolder, "memory.git"), 10_000);
  const { server, url: address } = await serveView(workspace, new Secrets(), 0);
  const figures: string[] = [];
  try {
    for (const [name, key] of Object.entries(KEYS)) {
      const url = `${address}data?${new URLSearchParams(key.map((part): [string, string] => ["key", part]))}`;
      const times: number[] = [];
      for (const _ of range(ROUNDS)) times.push(await elapsedMs(async () => assert(await (await fetch(url)).json())));
      figures.push(`${name} ${duration(median(times))}`);
    }
  } finally {
    server.close();
  }
  return [
    {
      measure: "The review page's data at 10,000 commits",
      figures: figures.join("; "),
      target: "none",
      result: "reported",
    },
  ];
}
