import { uniqBy } from "es-toolkit/array";
import { guardedIn } from "../config/guarded.ts";
import { configure } from "../config/rsi-toml.ts";
import { describeGuarded, TrustRecord } from "../config/trust-record.ts";
import { type OutputFlags, present } from "../output/terminal.ts";
import { workspaceAt } from "../wiring/workspaces.ts";
import { stoppedRuns } from "./resume.ts";

/** A stopped run keeps the values that it began with, so those are trusted too. */
export async function trust(flags: OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const uses = [
    { config: configure(workspace.folder, {}), flags: {} },
    ...(await stoppedRuns(workspace)).map(({ invocation }) => invocation),
  ];
  const found = await Promise.all(uses.map(({ config, flags }) => guardedIn(workspace, config, flags)));
  const settings = uniqBy(found.flat(), describeGuarded);
  const record = new TrustRecord(workspace);
  if (settings.length > 0) record.add(settings);
  const trusted = settings.map(({ file, key, value, effect }) => ({ file, key, value, effect }));
  present(flags, { workspace: workspace.folder, record: record.path, trusted }, () =>
    settings.length > 0
      ? ["Trusted, until they change:", ...settings.map(describeGuarded)].join("\n")
      : "No setting of this workspace needs trust.",
  );
}
