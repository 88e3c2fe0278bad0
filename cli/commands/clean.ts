import { existsSync } from "node:fs";
import { readJournal } from "../../audits/journal.ts";
import { claim } from "../../audits/locks.ts";
import { Past } from "../../audits/past.ts";
import { UserError } from "../../errors.ts";
import { OPENERS } from "../../sandbox/choice.ts";
import { SandboxError } from "../../sandbox/contract.ts";
import { count, oneLine } from "../../text.ts";
import { configure } from "../config.ts";
import { workspaceAt } from "../here.ts";
import type { Invocation } from "../jobs.ts";
import type { Config } from "../options.ts";
import { type OutputFlags, present } from "../terminal.ts";
import { backendOptionsOf } from "../wiring.ts";

export async function clean(flags: OutputFlags & { all?: boolean }): Promise<void> {
  const workspace = workspaceAt();
  using _claim = existsSync(workspace.stateFolder)
    ? claim(workspace, { activity: "a clean-up", owns: "everything" })
    : null;
  const keep = new Set<string>();
  /** How each back end that a run used was last set up. */
  const own = configure(workspace.folder, {});
  const configs = new Map<string, Config>([[own.sandbox ?? "auto", own]]);
  for (const run of workspace.runs()) {
    const past = new Past(workspace.journalOf(run));
    for await (const event of readJournal(workspace.journalOf(run), [
      "run.started",
      "episode.started",
      "attempt.ended",
      "episode.ended",
    ])) {
      if (event.type === "run.started")
        configs.set(event.sandbox, (event.invocation as Invocation | undefined)?.config ?? {});
      past.add(event);
    }
    if (!flags.all) for (const checkpoint of past.checkpoints()) keep.add(checkpoint);
  }

  const result = { sandboxes: 0, checkpoints: 0, kept: keep.size, unreachable: [] as string[] };
  for (const [name, open] of Object.entries(OPENERS)) {
    // No cluster is asked that this workspace has nothing to do with.
    if (name === "kubernetes" && !configs.has(name)) continue;
    try {
      const backend = await open(backendOptionsOf(workspace, configs.get(name) ?? {}, []));
      const { sandboxes, checkpoints } = await backend.sweep(keep);
      result.sandboxes += sandboxes;
      result.checkpoints += checkpoints;
    } catch (error) {
      if (!(error instanceof UserError || error instanceof SandboxError)) throw error;
      if (configs.has(name)) result.unreachable.push(`${name}: ${error.message}`);
    }
  }
  present(flags, result, () =>
    [
      `Removed ${count(result.sandboxes, "sandbox", "sandboxes")} and ${count(result.checkpoints, "checkpoint")}.`,
      ...(keep.size > 0 ? [`Kept ${count(keep.size, "checkpoint")} for \`rsi resume\`; --all removes those too.`] : []),
      ...result.unreachable.map((cause) => oneLine(`Not cleaned: ${cause}`)),
    ].join("\n"),
  );
}
