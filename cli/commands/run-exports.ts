import { rm } from "node:fs/promises";
import { join } from "node:path";
import { toAtif } from "../../audits/exports/atif.ts";
import { toPredictions } from "../../audits/exports/predictions.ts";
import { record } from "../../audits/journal/recording.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { writeFiles } from "../../primitives/files.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { recordExport, requireEmptyFolder, writeNewFile } from "../output/destinations.ts";
import { type OutputFlags, present, toJson } from "../output/terminal.ts";

const FOLDER_FORMATS = {
  atif: { make: toAtif, lack: "conversation with a model" },
  predictions: { make: toPredictions, lack: "graded patch" },
};

export type FolderFormat = keyof typeof FOLDER_FORMATS;

export async function exportFiles(
  workspace: Workspace,
  run: string,
  format: FolderFormat,
  flags: OutputFlags & { out?: string },
): Promise<void> {
  const { make, lack } = FOLDER_FORMATS[format];
  const files = await make(workspace, run);
  if (files.length === 0)
    throw new UserError(`The run ${run} has no ${lack} to export.`, { fix: "Name another; `rsi runs` lists them." });
  const folder = flags.out ?? join(workspace.runFolder(run), format);
  if (flags.out) requireEmptyFolder(folder);
  else await rm(folder, { recursive: true, force: true });
  await writeFiles(folder, files);
  if (flags.out) recordExport(workspace, folder);
  const paths = files.flatMap(({ path }) => (path.startsWith("images/") ? [] : join(folder, path)));
  present(flags, { folder, files: paths }, () => paths.map((path) => oneLine(path)).join("\n"));
}

export async function exportRecording(
  workspace: Workspace,
  runs: string[],
  flags: OutputFlags & { out?: string },
): Promise<void> {
  const recording = await record(workspace, runs);
  if (!flags.out) return present({ json: true }, recording, String);
  await writeNewFile(flags.out, `${toJson(recording)}\n`);
  recordExport(workspace, flags.out);
  const conversations = Object.keys(recording.conversations).length;
  present(flags, { file: flags.out, conversations }, () =>
    oneLine(`Saved ${count(conversations, "conversation")}. Play them with --model replay/${flags.out}.`),
  );
}
