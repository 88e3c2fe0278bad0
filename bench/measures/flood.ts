import assert from "node:assert/strict";
import { size } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { requireDocker } from "../prerequisites.ts";
import { runTasks, type SandboxName } from "../rsi.ts";
import { FINISH, program, type Turn } from "../script.ts";

async function peakWhilePrinting(bench: Bench, sandbox: SandboxName, bytes: number): Promise<number> {
  const turns: Turn[] = [
    { kind: "program", code: `yes "sum=$((1 + 1));" | head -c ${bytes} && touch printed`, prints: "sum=2;" },
    // The file is there only if every byte was written.
    program(1, "test -f printed"),
    FINISH,
  ];
  const { peakBytes } = await runTasks(bench, { tasks: 1, steps: 2, concurrency: 1, sandbox, turns });
  assert(peakBytes > 0, "The peak memory could not be read from /proc.");
  return peakBytes;
}

export async function floodMemory(bench: Bench): Promise<Row[]> {
  await requireDocker();
  const rows: Row[] = [];
  for (const sandbox of ["docker", "bubblewrap"] as const) {
    const quiet = await peakWhilePrinting(bench, sandbox, 100);
    const flooded = await peakWhilePrinting(bench, sandbox, 1e9);
    const excess = flooded - quiet;
    rows.push({
      measure: `Host memory with a program printing 1 GB, on ${sandbox === "docker" ? "Docker" : sandbox}`,
      figures: `**${size(Math.abs(excess))} ${excess < 0 ? "less" : "more"}**: ${size(flooded)} against ${size(quiet)}`,
      target: "under 50 MB more",
      result: judge(excess < 50e6),
    });
  }
  return rows;
}
