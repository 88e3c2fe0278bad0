import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { partition, uniqWith } from "es-toolkit/array";
import { sumBy } from "es-toolkit/math";
import { isEqual } from "es-toolkit/predicate";
import { type Unwrapped, unwrapSkill } from "../../adapters/exports/skill-import.ts";
import { readSkillRecord } from "../../adapters/exports/skill-record.ts";
import type { Imported } from "../../adapters/tasks/screening.ts";
import { type Exposure, formatExposure } from "../../memory-dir/snapshots.ts";
import { MAIN, type MemoryStore } from "../../memory-dir/store.ts";
import { parseTaught, TAUGHT } from "../../memory-dir/taught.ts";
import { UserError } from "../../primitives/errors.ts";
import { hashTree, type TreeFile } from "../../primitives/files.ts";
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

/** The notes in a folder or in one file, and what is known of them if they are a skill that `rsi` wrote. */
export async function readImport(path: string, workspace: Workspace): Promise<Unwrapped & { exposed: Exposure[] }> {
  const entries = await readEntries(path, workspace);
  const record = readSkillRecord(path);
  return {
    ...(record ? unwrapSkill(entries, record) : { entries, unedited: new Set() }),
    exposed: record?.exposed ?? [],
  };
}

/** Too much is refused from the sizes, before anything is read. */
async function readEntries(path: string, workspace: Workspace): Promise<Entry[]> {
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
export function placesOfImport(path: string): Imported["places"] {
  const places = (existsSync(path) ? [path, realpathSync(path)] : []).flatMap((one) => {
    const commit = askGit(dirname(one), "rev-parse", "--verify", "--quiet", "HEAD");
    return !commit || existsSync(join(one, ".git"))
      ? []
      : { commit, path: `${prefixOf(dirname(one))}${basename(one)}` };
  });
  return uniqWith(places, isEqual);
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

/** Of a skill that was written from this memory, only the edits come back, and none over what the memory has learned since. */
async function newsIn(
  { entries, unedited, commit }: Unwrapped,
  memory: MemoryStore | undefined,
  notes: TreeFile[],
): Promise<Entry[]> {
  const known = commit && (await memory?.resolve(commit).catch(() => undefined));
  if (!memory || !known) return entries;
  const written = await memory.notes(known);
  return entries.flatMap((entry) => {
    const [now, then] = [notes, written].map((files) => files.find(({ path }) => path === entry.path));
    if (unedited.has(entry.path)) return asEntries(now ? [now] : []);
    if (isEqual(now?.content, then?.content) || isEqual(now?.content, entry.content)) return [entry];
    throw new UserError(`${entry.path} has changed both in the skill and in the memory, so nothing was imported.`, {
      fix: "Run `rsi memory export DIR`, repeat your edit there, and import that. Then sync or export the skill with --force.",
    });
  });
}

/** Adds a folder's files, or one file, to the notes, over any of the same name. `commit` is null if that changes nothing. */
export async function importNotes(
  workspace: Workspace,
  folder: string,
  person: Person,
  { replace = false } = {},
): Promise<{ commit: string | null; files: number; dropped: string[] }> {
  const path = resolve(folder);
  const { description, exposed, ...found } = await readImport(path, workspace);
  const existing = await workspace.findMemory();
  const base = await existing?.head();
  const before = existing && base ? await existing.notes(base) : [];
  const incoming = await newsIn(found, existing, before);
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
    trailers: {
      Person: person.name,
      Code: person.code ?? [],
      Imported: placesOfImport(path).map((place) => `${place.commit} ${place.path}`),
      Description: description ?? [],
      Exposed: exposed.map(formatExposure),
      Dropped: dropped,
    },
  };
  const change = { base: base ?? (await memory.head()), files, message };
  return {
    commit: await commitAttested(memory, new Journal(workspace.ledger, person.secrets), null, change),
    ...result,
  };
}
