import { isUtf8 } from "node:buffer";
import { requireNote } from "../../audits/memory/audit-log.ts";
import { importNotes } from "../../audits/memory/importing.ts";
import { everyFile } from "../../memory-dir/bank/tree.ts";
import { count, oneLine, printable, short } from "../../primitives/text.ts";
import { type OutputFlags, present, table } from "../output/terminal.ts";
import { personAt } from "../wiring/host.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

type ReadFlags = OutputFlags & BranchFlag & { at?: string };

export async function ls(flags: ReadFlags): Promise<void> {
  const workspace = workspaceFor(flags);
  const memory = await (flags.at ? workspace.requireMemory() : workspace.findMemory());
  const commit = (await memory?.resolve(flags.at)) ?? null;
  const notes = memory && commit ? await everyFile(memory, commit) : [];
  const files = notes.map(({ path, content, executable }) => ({ path, bytes: content.length, executable }));
  present(flags, { commit, files }, () =>
    files.length > 0
      ? table([["bytes", "file"], ...files.map(({ path, bytes }) => [bytes, path])])
      : "The memory is empty.",
  );
}

export async function cat(path: string, flags: ReadFlags): Promise<void> {
  const memory = await workspaceFor(flags).requireMemory();
  const content = await requireNote(memory, path, await memory.resolve(flags.at));
  const encoding = isUtf8(content) ? "utf8" : "base64";
  if (flags.json) present(flags, { path, encoding, content: content.toString(encoding) }, String);
  // A pipe or a file gets the exact bytes.
  else process.stdout.write(process.stdout.isTTY ? printable(content.toString().replaceAll("\r\n", "\n")) : content);
}

export async function importFolder(
  folder: string,
  flags: OutputFlags & BranchFlag & { replace?: boolean },
): Promise<void> {
  const workspace = workspaceFor(flags);
  const result = await importNotes(workspace, folder, await personAt(workspace), flags);
  present(flags, result, () =>
    [
      result.commit
        ? `Imported ${count(result.files, "file")} as the commit ${short(result.commit)}.`
        : "There was nothing new to import.",
      ...result.dropped.map((path) => oneLine(`Dropped as clutter: ${path}`)),
    ].join("\n"),
  );
}
