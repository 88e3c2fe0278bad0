import { codeOf } from "../../adapters/tasks/environment.ts";
import { count, oneLine, short } from "../../primitives/text.ts";
import { findStaleNotes } from "../../runtime/repository/stale-notes.ts";
import type { Config } from "../config/config.ts";
import { configure, flagsIn, required } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { type OutputFlags, paint, present } from "../output/terminal.ts";
import { secretsAt } from "../wiring/host.ts";
import { backendFor, environmentOf } from "../wiring/openers.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

const STALE = 1;

export async function checkMemory(flags: Config & OutputFlags & BranchFlag & { at?: string }): Promise<void> {
  const workspace = workspaceFor(flags);
  const config = configure(workspace.folder, flags);
  required(config.repo, "repository", "--repo PATH", "repo");
  const store = await workspace.requireMemory();
  const [commit, environment] = [await store.resolve(flags.at), await environmentOf(workspace, config)];
  async function backend(): ReturnType<typeof backendFor> {
    await requireTrust(workspace, {
      config: { guest: config.guest, registry: config.registry },
      flags: flagsIn(flags),
    });
    return backendFor(workspace, config, [environment]);
  }
  const secrets = await secretsAt(workspace);
  const found = await findStaleNotes({ store, commit, environment, backend });
  const stale = found.map(({ path, reason }) => ({ path, reason: secrets.mask(reason) }));
  const code = codeOf(environment)?.commit ?? null;
  present(flags, { ok: stale.length === 0, memory: commit, commit: code, stale }, () =>
    [
      ...stale.map(({ path, reason }) => `${paint("red", "stale")}  ${oneLine(`${path}: ${reason}`)}`),
      `${count(new Set(stale.map(({ path }) => path)).size, "stale note")} at the commit ${short(code)}.`,
    ].join("\n"),
  );
  if (stale.length > 0) process.exitCode = STALE;
}
