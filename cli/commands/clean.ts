import { existsSync } from "node:fs";
import { ResumeState } from "../../audits/journal/resume-state.ts";
import { claim } from "../../audits/workspace/claims.ts";
import { UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { OPENERS } from "../../sandbox/choice.ts";
import { SandboxError } from "../../sandbox/contract.ts";
import { configure } from "../config/rsi-toml.ts";
import { requireTrust, type Use } from "../config/trust-record.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import type { Invocation } from "../runs/invocation.ts";
import { backendOptionsOf } from "../wiring/openers.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

export async function clean(flags: OutputFlags & { all?: boolean }): Promise<void> {
  const workspace = workspaceAt();
  using _claim = existsSync(workspace.stateFolder)
    ? claim(workspace, { activity: "a clean-up", owns: "everything" })
    : null;
  const keep = new Set<string>();
  /** How each back end that a run used was last set up. */
  const own = configure(workspace.folder, {});
  const uses = new Map<string, Use>([[own.sandbox ?? "auto", { config: own }]]);
  for (const run of workspace.runs()) {
    const resumed = await ResumeState.read(workspace.journalOf(run));
    const { start } = resumed.state;
    if (start) uses.set(start.sandbox, { config: {}, ...(start.invocation as Partial<Invocation> | undefined) });
    if (!flags.all) for (const checkpoint of resumed.checkpoints()) keep.add(checkpoint);
  }

  const result = { sandboxes: 0, checkpoints: 0, bases: 0, kept: keep.size, unreachable: [] as string[] };
  for (const [name, open] of Object.entries(OPENERS)) {
    // No cluster is asked that this workspace has nothing to do with.
    if (name === "kubernetes" && !uses.has(name)) continue;
    try {
      const { config = {}, flags: typed } = uses.get(name) ?? {};
      // Of the settings that need trust, a clean-up acts only on the guests' addresses.
      await requireTrust(workspace, { config: { guest: config.guest }, flags: typed });
      const backend = await open(backendOptionsOf(workspace, config, []));
      const { sandboxes, checkpoints } = await backend.sweep(keep);
      result.sandboxes += sandboxes;
      result.checkpoints += checkpoints;
      if (flags.all) result.bases += (await backend.bases?.clear()) ?? 0;
    } catch (error) {
      if (!(error instanceof UserError || error instanceof SandboxError)) throw error;
      if (uses.has(name)) result.unreachable.push(`${name}: ${error.message}`);
    }
  }
  present(flags, result, () =>
    [
      `Removed ${count(result.sandboxes, "sandbox", "sandboxes")} and ${count(result.checkpoints, "checkpoint")}.`,
      ...(result.bases > 0 ? [`Removed ${count(result.bases, "cached environment")}.`] : []),
      ...(keep.size > 0 ? [`Kept ${count(keep.size, "checkpoint")} for \`rsi resume\`; --all removes those too.`] : []),
      ...result.unreachable.map((cause) => oneLine(`Not cleaned: ${cause}`)),
    ].join("\n"),
  );
}
