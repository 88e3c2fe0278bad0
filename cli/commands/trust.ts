import { distinct } from "../../collections.ts";
import { configure } from "../config.ts";
import { guardedIn } from "../guarded.ts";
import { workspaceAt } from "../here.ts";
import { type OutputFlags, present } from "../terminal.ts";
import { describeGuarded, TrustRecord } from "../trust.ts";
import { stoppedInvocations } from "./resume.ts";

/** A stopped run keeps the values that it began with, so those are trusted too. */
export async function trust(flags: OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const uses = [{ config: configure(workspace.folder, {}), flags: {} }, ...(await stoppedInvocations(workspace))];
  const found = await Promise.all(uses.map(({ config, flags }) => guardedIn(workspace, config, flags)));
  const settings = distinct(found.flat(), describeGuarded);
  const record = new TrustRecord(workspace);
  if (settings.length > 0) record.add(settings);
  const trusted = settings.map(({ file, key, value, effect }) => ({ file, key, value, effect }));
  present(flags, { workspace: workspace.folder, record: record.path, trusted }, () =>
    settings.length > 0
      ? ["Trusted, until they change:", ...settings.map(describeGuarded)].join("\n")
      : "No setting of this workspace needs trust.",
  );
}
