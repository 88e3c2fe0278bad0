import { runningRuns } from "../../audits/locks.ts";
import { Tally } from "../../audits/tally.ts";
import type { Workspace } from "../../audits/workspace.ts";
import { UserError } from "../../errors.ts";
import { configure, flagsIn } from "../config.ts";
import { workspaceAt } from "../here.ts";
import type { Invocation } from "../jobs.ts";
import { conclude, launch } from "../launch.ts";
import { type Config, RESUMABLE } from "../options.ts";
import { relocate } from "../relocation.ts";
import type { Outcome } from "../report/results.ts";
import { type OutputFlags, remark } from "../terminal.ts";

function read(workspace: Workspace, run: string): Promise<Tally> {
  return Tally.read(workspace.journalOf(run), ["run.started", "run.resumed", "run.ended"]);
}

/** The newest run that is neither finished nor running, or else simply the newest. */
async function newestStopped(workspace: Workspace): Promise<Tally | undefined> {
  const running = runningRuns(workspace);
  let newest: Tally | undefined;
  for (const run of workspace.runs().reverse()) {
    const tally = await read(workspace, run);
    if (tally.start && tally.end?.status !== "finished" && !running.includes(run)) return tally;
    if (tally.start) newest ??= tally;
  }
  return newest;
}

/** How the runs that could be resumed were asked for. */
export async function stoppedInvocations(workspace: Workspace): Promise<Invocation[]> {
  const tallies = await Promise.all(workspace.runs().map((run) => read(workspace, run)));
  return tallies.flatMap(({ start, end }) => (end?.status !== "finished" && invocationOf(workspace, start)) || []);
}

/** Undefined for a run that a program started. */
function invocationOf(workspace: Workspace, start: Tally["start"]): Invocation | undefined {
  const recorded = start?.invocation as Invocation | undefined;
  return recorded?.config && relocate(recorded, workspace.folder);
}

export async function resume(name: string | undefined, flags: Config & OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const { start, end } = (await (name ? read(workspace, workspace.findRun(name)) : newestStopped(workspace))) ?? {};
  if (!start)
    throw new UserError("There is no run to resume: none got as far as to begin.", { fix: "Start it again." });
  if (end?.status === "finished") {
    remark(`The run ${start.run} has finished already.`);
    return conclude(flags, end.result as Outcome);
  }
  const earlier = invocationOf(workspace, start);
  if (!earlier) {
    throw new UserError(`The run ${start.run} was started by a program, not by the rsi command.`, {
      fix: "Have that program pass its id as `resume`.",
    });
  }
  // What may change is read afresh: new flags beat the run's flags, which beat today's rsi.toml.
  const given = { ...earlier.flags, ...flagsIn(flags) };
  const today = configure(workspace.folder, given);
  const changed = [...RESUMABLE, "prices", "roles"] as const;
  const config = {
    ...earlier.config,
    ...Object.fromEntries(changed.flatMap((key) => (today[key] === undefined ? [] : [[key, today[key]]]))),
  };
  conclude(
    flags,
    await launch(workspace.on(start.branch), { ...earlier, config, flags: given, from: undefined }, start.run),
  );
}
