import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { packagePath } from "../../primitives/installation.ts";
import { duration } from "../figures.ts";
import { type Bench, judge, type Row } from "../measure.ts";
import { requireDocker } from "../prerequisites.ts";
import { execute } from "../processes.ts";
import { launch } from "../rsi.ts";
import { taskScript } from "../script.ts";

const CALLS = 100;
const CALLER = packagePath("bench/caller.py");

/** The same client calls the server directly, and then from a sandbox through the gateway. */
export async function gatewayTime(bench: Bench): Promise<Row[]> {
  await requireDocker();
  const direct = Number(await execute("python3", [CALLER, `${CALLS}`, bench.server.baseUrl]));
  const rows: Row[] = [];
  for (const sandbox of ["bubblewrap", "docker"]) {
    const workspace = join(bench.folder, sandbox);
    await mkdir(join(workspace, "task"), { recursive: true });
    await writeFile(join(workspace, "task/instruction.md"), "Call.");
    await writeFile(join(workspace, "task/task.toml"), "");
    const { events } = await launch(bench, workspace, bench.server.play(taskScript([])), [
      ...["run", "--tasks", "task", "--sandbox", sandbox, "--no-verifier", "--max-steps", `${CALLS}`],
      ...["--agent", `command:caller.py ${CALLS} "$OPENAI_BASE_URL"`, "--agent-program", CALLER],
    ]);
    assert(events.filter(({ type }) => type === "model.replied").length === CALLS, "The journal lacks a call.");
    const through = Number((events.find(({ type }) => type === "agent.exited") as { output?: string }).output);
    rows.push({
      measure: `What the gateway adds to a call, on ${sandbox}`,
      figures: `${duration(through - direct)}: ${duration(through)} against ${duration(direct)}`,
      target: "under 10 ms",
      result: judge(through - direct < 10),
    });
  }
  return rows;
}
