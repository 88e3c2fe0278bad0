import { existsSync, readdirSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { Journal, readJournal } from "../../audits/journal/journal.ts";
import { Secrets } from "../../audits/journal/secrets.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { relocatePath } from "../config/relocation.ts";
import { invocationsIn } from "../wiring/host.ts";

export function requireEmptyFolder(folder: string): void {
  if (!existsSync(folder) || (statSync(folder).isDirectory() && readdirSync(folder).length === 0)) return;
  throw new UserError(`${folder} exists and is not an empty folder.`, {
    fix: "Name a new or empty folder; nothing is overwritten.",
  });
}

export async function writeNewFile(path: string, text: string): Promise<void> {
  await writeFile(path, text, { flag: "wx" }).catch((cause) => {
    throw new UserError(`Cannot write ${path}: ${messageOf(cause)}.`, {
      fix: "Name a new file in a folder that exists.",
      cause,
    });
  });
}

/** `commit` is given for a plain folder, which has no record of its own. */
export function recordExport(workspace: Workspace, folder: string, commit?: string): void {
  workspace.prepare();
  const exported = { folder: resolve(folder), workspace: workspace.folder, commit };
  new Journal(workspace.ledger, new Secrets()).append({ type: "memory.exported", ...exported });
}

export async function exportsOf(workspace: Workspace): Promise<{ folder: string; commit?: string }[]> {
  const exports = [];
  for await (const event of readJournal(workspace.ledger, ["memory.exported"]))
    exports.push({ folder: relocatePath(event.folder, event.workspace, workspace.folder), commit: event.commit });
  return exports;
}

/** Where exports, reports and generated tasks have gone. No role may find those in its environment. */
export async function outputFolders(workspace: Workspace): Promise<string[]> {
  const outs = (await invocationsIn(workspace)).flatMap(({ out }) => out ?? []);
  return [...outs, ...(await exportsOf(workspace)).map(({ folder }) => folder)];
}
