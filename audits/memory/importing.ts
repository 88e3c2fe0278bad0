import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { partition } from "es-toolkit/array";
import { sumBy } from "es-toolkit/math";
import type { Imported } from "../../adapters/tasks/screening.ts";
import { MAIN } from "../../memory-dir/store.ts";
import { parseTaught, TAUGHT } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { hashTree } from "../../primitives/files.ts";
import { count } from "../../primitives/text.ts";
import type { Listed } from "../../sandbox/contract.ts";
import { asEntries, type Entry } from "../../sandbox/files/archive.ts";
import { readListed } from "../../sandbox/files/folder.ts";
import { listFolder } from "../../sandbox/files/listing.ts";
import { askGit, prefixOf } from "../../sandbox/files/repository.ts";
import { Journal } from "../journal/journal.ts";
import { claim } from "../workspace/claims.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { commitAttested } from "./attested-commit.ts";
import { clutterIn, LIMITS } from "./checks.ts";
import { type Person, requireClean } from "./edits.ts";

/** The files of a folder, or one file. Too much is refused from the sizes, before anything is read. */
async function readImport(path: string, workspace: Workspace): Promise<Entry[]> {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory() && !found?.isFile())
    throw new UserError(`${path} is not a folder or a file.`, {
      fix: "Give the folder that holds the notes, or one note such as AGENTS.md.",
    });
  const listing: Listed[] = found.isFile()
    ? [{ path: basename(path), type: "file", size: found.size, executable: (found.mode & 0o100) !== 0, source: path }]
    : listFolder({ path, without: [join(path, ".git"), workspace.stateFolder] }).filter(
        ({ type }) => type !== "directory",
      );
  const [clutter, wanted] = partition(listing, (file) => Boolean(clutterIn(file.path)));
  if (wanted.length > LIMITS.files || sumBy(wanted, ({ size }) => size) > LIMITS.totalMb << 20)
    throw new UserError(
      `${path} holds more than ${count(LIMITS.files, "file")} or ${LIMITS.totalMb} MB, and memory is unchanged.`,
      {
        fix: "Import only the notes.",
      },
    );
  // The audit names the clutter that it drops, and never reads it.
  return [...(await readListed(wanted)), ...asEntries(clutter.map((file) => ({ ...file, content: Buffer.alloc(0) })))];
}

/** Its checkout's commit and its path from the top, under its own name and under that of a link's target. None for the top itself. */
function placesInCheckout(path: string): string[] {
  const places = [path, realpathSync(path)].flatMap((one) => {
    const commit = askGit(dirname(one), "rev-parse", "--verify", "--quiet", "HEAD");
    return !commit || existsSync(join(one, ".git")) ? [] : `${commit} ${prefixOf(dirname(one))}${basename(one)}`;
  });
  return [...new Set(places)];
}

/** What any branch or snapshot has imported. */
export async function readImported(workspace: Workspace): Promise<Imported> {
  const memory = await workspace.on(MAIN).findMemory();
  const format = "--format=%(trailers:key=Imported)";
  const selection = ["--branches", "--tags", "--all-match", "--grep=^Import ", "--grep=^Person: "];
  const log = (await memory?.git.text(["log", "--raw", "--no-abbrev", "--no-renames", format, ...selection])) ?? "";
  return {
    places: [...log.matchAll(/^Imported: (\w+) (.+)$/gm)].map(([, commit = "", path = ""]) => ({ commit, path })),
    blobs: [...log.matchAll(/^:\d+ \d+ \w+ (\w+) [AM]\tnotes\/.*\.md$/gm)].map(([, id = ""]) => id),
  };
}

/** Adds a folder's files, or one file, to the notes, over any of the same name. `commit` is null if that changes nothing. */
export async function importNotes(
  workspace: Workspace,
  folder: string,
  person: Person,
  { replace = false } = {},
): Promise<{ commit: string | null; files: number; dropped: string[] }> {
  const path = resolve(folder);
  const incoming = await readImport(path, workspace);
  const existing = await workspace.findMemory();
  const base = await existing?.head();
  const before = existing && base ? await existing.notes(base) : [];
  const names = new Set(incoming.map((file) => file.path));
  const kept = before.filter(({ path }) => !names.has(path) && (!replace || path === TAUGHT));
  const { files, dropped } = requireClean([...asEntries(kept), ...incoming], person.secrets, folder);
  parseTaught(`${files.find((file) => file.path === TAUGHT)?.content ?? ""}`);
  const result = { files: files.filter((file) => names.has(file.path)).length, dropped };
  if (hashTree(files) === hashTree(before)) return { commit: null, ...result };

  const memory = await workspace.createMemory();
  using _claim = claim(workspace, { activity: "an import", owns: "notes" });
  const message = {
    subject: `Import ${basename(path)}`,
    trailers: { Person: person.name, Code: person.code ?? [], Imported: placesInCheckout(path), Dropped: dropped },
  };
  const change = { base: base ?? (await memory.head()), files, message };
  return {
    commit: await commitAttested(memory, new Journal(workspace.ledger, person.secrets), null, change),
    ...result,
  };
}
