import { existsSync } from "node:fs";
import { join } from "node:path";
import { RunState } from "../../audits/journal/run-state.ts";
import { isRunning } from "../../audits/workspace/claims.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { type Config, SETTING_NAMES, SETTINGS } from "../config/config.ts";
import { relocate } from "../config/relocation.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import { writeReport } from "../output/report-files.ts";
import type { RunOutput } from "../output/result-text.ts";
import { type OutputFlags, remark } from "../output/terminal.ts";
import type { Invocation } from "../runs/invocation.ts";
import { conclude, launch } from "../runs/launch.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

function read(workspace: Workspace, run: string): Promise<RunState> {
  return RunState.read(workspace.journalOf(run));
}

function hasWorkLeft({ start, end, spoiled }: RunState): boolean {
  return Boolean(start) && (end?.status !== "finished" || spoiled.length > 0);
}

/** The newest run that has work left and is not running, or else simply the newest. */
async function newestStopped(workspace: Workspace): Promise<RunState | undefined> {
  let newest: RunState | undefined;
  for (const run of workspace.runs().reverse()) {
    const state = await read(workspace, run);
    if (hasWorkLeft(state) && !isRunning(workspace, run)) return state;
    if (state.start) newest ??= state;
  }
  return newest;
}

/** The runs that could be resumed, and how they were asked for. */
export async function stoppedRuns(workspace: Workspace): Promise<{ run: string; invocation: Invocation }[]> {
  const states = await Promise.all(workspace.runs().map((run) => read(workspace, run)));
  return states.filter(hasWorkLeft).flatMap(({ start }) => {
    const invocation = invocationOf(workspace, start);
    return start && invocation ? { run: start.run, invocation } : [];
  });
}

/** Undefined for a run that a program started. */
function invocationOf(workspace: Workspace, start: RunState["start"]): Invocation | undefined {
  const recorded = start?.invocation as Invocation | undefined;
  return recorded?.config && relocate(recorded, workspace.folder);
}

export async function resume(name: string | undefined, flags: Config & OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const state = await (name ? read(workspace, workspace.findRun(name)) : newestStopped(workspace));
  if (!state?.start)
    throw new UserError("There is no run to resume: each one stopped before it had begun.", { fix: "Start it again." });
  const { start, end } = state;
  const earlier = invocationOf(workspace, start);
  if (end && !hasWorkLeft(state)) {
    // A kill may have come between the run's end and its report.
    const folder = workspace.runFolder(start.run);
    if (earlier?.kind === "eval" && !existsSync(join(folder, "report.md")))
      await writeReport(end.result as RunOutput, [earlier.out ?? [], folder].flat());
    remark(`The run ${start.run} has finished already.`);
    return conclude(flags, end.result as RunOutput);
  }
  if (!earlier) {
    throw new UserError(`The run ${start.run} was started by a program, not by the rsi command.`, {
      fix: "Have that program pass its id as `resume`.",
    });
  }
  // What may change is read afresh: new flags beat the run's flags, which beat today's rsi.toml.
  const given = { ...earlier.flags, ...flagsIn(flags) };
  const today = configure(workspace.folder, given);
  const changeable = [...SETTING_NAMES.filter((one) => SETTINGS[one].isResumable), "prices", "roles"] as const;
  const config = {
    ...earlier.config,
    sandbox: start.sandbox as Config["sandbox"],
    ...Object.fromEntries(changeable.flatMap((key) => (today[key] === undefined ? [] : [[key, today[key]]]))),
  };
  conclude(
    flags,
    await launch(workspace.on(start.branch), { ...earlier, config, flags: given }, { resume: start.run }),
  );
}
