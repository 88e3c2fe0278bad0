import { isUtf8 } from "node:buffer";
import { requireNote } from "../../audits/memory/blame.ts";
import { importNotes } from "../../audits/memory/importing.ts";
import { findCopiedNotes } from "../../memory-dir/bank/near-copies.ts";
import { everyFile } from "../../memory-dir/bank/tree.ts";
import { count, oneLine, printable, short } from "../../primitives/text.ts";
import { type OutputFlags, present, table } from "../output/terminal.ts";
import { personAt } from "../wiring/host.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

type ReadFlags = OutputFlags & BranchFlag & { at?: string };

const MAX_COPIES_SHOWN = 10;

function describeCopies(pairs: readonly [string, string][]): string[] {
  const more = pairs.length - MAX_COPIES_SHOWN;
  return [
    ...pairs.slice(0, MAX_COPIES_SHOWN).map(([first, copy]) => oneLine(`${copy} is a copy of ${first}, or nearly so.`)),
    ...(more > 0 ? [`--json lists ${more} more such pairs.`] : []),
  ];
}

export async function ls(flags: ReadFlags): Promise<void> {
  const workspace = workspaceFor(flags);
  const memory = await (flags.at ? workspace.requireMemory() : workspace.findMemory());
  const commit = (await memory?.resolve(flags.at)) ?? null;
  const notes = memory && commit ? await everyFile(memory, commit) : [];
  const files = notes.map(({ path, content, executable }) => ({ path, bytes: content.length, executable }));
  const nearCopies = memory && commit ? await findCopiedNotes(await memory.notes(commit)) : [];
  present(flags, { commit, files, nearCopies }, () =>
    files.length > 0
      ? [
          table([["bytes", "file"], ...files.map(({ path, bytes }) => [bytes, path])]),
          ...describeCopies(nearCopies),
        ].join("\n")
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
  const memory = await workspace.findMemory();
  const nearCopies = memory ? await findCopiedNotes(await memory.notes(await memory.head())) : [];
  present(flags, { ...result, nearCopies }, () =>
    [
      result.commit
        ? `Imported ${count(result.files, "file")} as the commit ${short(result.commit)}.`
        : "There was nothing new to import.",
      ...result.dropped.map((path) => oneLine(`Dropped as clutter: ${path}`)),
      ...describeCopies(nearCopies),
    ].join("\n"),
  );
}
