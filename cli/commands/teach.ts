import { unmendedStatements } from "../../audits/memory/mending.ts";
import { type Teaching, teach } from "../../audits/memory/teaching.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { type Statement, TAUGHT } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { short } from "../../primitives/text.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import type { RunOutput } from "../output/result-text.ts";
import { type OutputFlags, present, remark } from "../output/terminal.ts";
import type { Invocation } from "../runs/invocation.ts";
import { exitCodeOf, launch } from "../runs/launch.ts";
import { describeResult } from "../runs/run-kinds.ts";
import { personAt } from "../wiring/host.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";
import type { LogsFlags } from "./teach-logs.ts";

type TeachFlags = Config & OutputFlags & BranchFlag & Omit<Teaching, "text"> & LogsFlags & { mend: boolean };

export async function teachCommand(text: string | undefined, flags: TeachFlags): Promise<void> {
  const { logs, question, episode, verdict } = flags;
  const misplaced = logs
    ? (text ?? question ?? episode ?? verdict) !== undefined
    : text === undefined || flags.dryRun || flags.includeHeadless;
  if (misplaced) {
    throw new UserError("`rsi teach` takes either a statement or --logs.", {
      fix: 'Use `rsi teach "TEXT"`, perhaps with --question or --episode, or `rsi teach --logs PATH`, perhaps with --dry-run.',
    });
  }
  const workspace = workspaceFor(flags);
  const config = configure(workspace.folder, flags);
  const result = logs
    ? await (await import("./teach-logs.ts")).teachFromLogs(workspace, config, flags)
    : await teachOne(workspace, { text: `${text}`, question, episode, verdict });
  const ids = result.statements.length > 0 ? await unmendedStatements(await workspace.requireMemory()) : [];
  const mending =
    ids.length > 0 && flags.mend && config.model
      ? await mend(workspace, { kind: "teach", statements: ids, config, flags: flagsIn(flags), branch: flags.branch })
      : undefined;
  const { description, ...shown } = result;
  present(flags, { ...mending, ...shown }, () =>
    [description, mending && describeResult(mending)].filter(Boolean).join("\n"),
  );
  if (mending) process.exitCode ||= exitCodeOf(mending);
}

async function teachOne(
  workspace: Workspace,
  teaching: Teaching,
): Promise<{ commit: string | null; statements: Statement[]; description: string }> {
  const { commit, statement } = await teach(workspace, await personAt(workspace), teaching);
  const description = commit
    ? `Your words are in ${TAUGHT}, as the commit ${short(commit)}. \`rsi audit revert ${short(commit)}\` takes them back.`
    : `${TAUGHT} has that already.`;
  return { commit, statements: [statement], description };
}

/** The person's words are stored by now, and hold whether or not the other notes are mended. So a run that cannot begin is only a warning. */
async function mend(workspace: Workspace, invocation: Invocation): Promise<RunOutput | undefined> {
  remark(`${TAUGHT} has your words. The Actor now mends what disagrees with them.`);
  try {
    return await launch(workspace, invocation);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    remark(
      `Warning: the other notes were not mended. ${error.message}\n  fix: ${error.fix} Then give the same statement again.`,
    );
    return undefined;
  }
}
