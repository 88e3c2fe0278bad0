import assert from "node:assert";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { duration, range, size } from "../figures.ts";
import { folderBytes, PeakMemory } from "../footprint.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { execute } from "../processes.ts";
import { rsiPath } from "../rsi.ts";

const SESSIONS = 100;
const TURNS = 20;
const STEPS = 10;
const OUTPUT = "A line that a tool has printed.\n".repeat(1550);

/** A session of about 10 MB in Claude Code's shape, nearly all of it tools' output. */
function session(number: number): string {
  const row = (type: string, id: string, content: unknown): string =>
    `${JSON.stringify({ type, uuid: `${number}.${id}`, entrypoint: "cli", message: { content } })}\n`;
  const step = (id: string): string =>
    row("assistant", id, [{ type: "tool_use", id, name: "Bash", input: { command: "make" } }]) +
    row("user", id, [{ type: "tool_result", tool_use_id: id, content: OUTPUT }]);
  const turn = (index: number): string =>
    row("user", `${index}`, `Prompt ${index}.`) +
    range(STEPS)
      .map((one) => step(`${index}.${one}`))
      .join("");
  return range(TURNS).map(turn).join("");
}

export async function logsMemory({ folder }: Bench): Promise<Row[]> {
  const logs = join(folder, "logs");
  await mkdir(logs);
  for (const number of range(SESSIONS)) await writeFile(join(logs, `${number}.jsonl`), session(number));
  using peak = new PeakMemory();
  const start = performance.now();
  const command = [rsiPath(), "teach", "--logs", logs, "--dry-run", "--json"];
  const { exchanges } = JSON.parse(
    await execute(process.execPath, command, { cwd: folder, onStart: (pid) => peak.watch(pid) }),
  );
  assert(exchanges.length === SESSIONS && peak.bytes > 0, "Not every session was read.");
  return [
    {
      measure: `Host memory while \`teach --logs\` reads ${size(folderBytes(logs))}`,
      figures: `**${size(peak.bytes)}**, in ${duration(performance.now() - start)}`,
      target: "under 300 MB",
      result: judge(peak.bytes < 300e6),
    },
  ];
}
