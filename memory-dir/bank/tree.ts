import type { TreeFile } from "../../primitives/files.ts";
import type { BankFiles, MemoryStore } from "../store.ts";
import { folderOf, formatLesson, type Lesson, type LessonEdits, parseLesson } from "./lesson.ts";

/** The files that differ between two commits, as the later has them. With no `from`, all of them. */
export async function changedFiles(
  store: MemoryStore,
  from: string | null,
  to: string,
  folder = "",
): Promise<BankFiles> {
  const range = [from ?? (await store.git.line(["hash-object", "-t", "tree", "/dev/null"])), to];
  const listing = await store.git.text(["diff-tree", "-r", "-z", "--no-renames", ...range, "--", `bank/${folder}`]);
  const entries = [...listing.matchAll(/:\d+ \d+ \w+ (\w+) (\w)\0bank\/([^\0]+)\0/g)];
  const contents = (
    await store.git.objects(entries.flatMap(([, id = "", change]) => (change === "D" ? [] : id)))
  ).values();
  return new Map(
    entries.map(([, , change, path = ""]) => [path, change === "D" ? null : (contents.next().value as Buffer)]),
  );
}

/** The same as lessons, of one namespace or of all. A file that is not Markdown is none. */
export async function changedLessons(
  store: MemoryStore,
  from: string | null,
  to: string,
  namespace?: string,
): Promise<LessonEdits> {
  const files = await changedFiles(store, from, to, namespace && `${folderOf(namespace)}/`);
  return new Map(
    [...files]
      .filter(([path]) => /\/.*\.md$/.test(path))
      .map(([path, bytes]) => [path, bytes && parseLesson(path, bytes)]),
  );
}

export async function lessonsAt(store: MemoryStore, commit: string, namespace?: string): Promise<Lesson[]> {
  return [...(await changedLessons(store, null, commit, namespace)).values()] as Lesson[];
}

/** Reads no other file, so that it takes as long in a large bank as in a small one. */
export async function filesAt(store: MemoryStore, commit: string, paths: readonly string[]): Promise<BankFiles> {
  const asked = paths.map((path) => `${commit}:bank/${path.split("\n")[0]}\n`).join("");
  const lines = asked ? (await store.git.text(["cat-file", "--batch-check"], asked)).split("\n") : [];
  const ids = paths.map((_, index) => /^([0-9a-f]+) blob \d+$/.exec(lines[index] ?? "")?.[1]);
  const contents = (await store.git.objects(ids.flatMap((id) => id ?? []))).values();
  return new Map(paths.map((path, index) => [path, ids[index] ? (contents.next().value as Buffer) : null]));
}

export async function namespacesAt(store: MemoryStore, commit: string): Promise<string[]> {
  const listing = await store.git.text(["ls-tree", "-z", commit, "--", "bank/", "notes"]);
  return [...listing.matchAll(/ tree \w+\tbank\/([^\0]+)/g)].map(([, folder = ""]) => folder.replaceAll("%3A", ":"));
}

/** Git's id of the whole bank. Undefined if there is no lesson. */
export async function bankIdAt(store: MemoryStore, commit: string): Promise<string | undefined> {
  return /^(\w+) tree/.exec(await store.git.text(["cat-file", "--batch-check"], `${commit}:bank\n`))?.[1];
}

export function toFiles(edits: LessonEdits): BankFiles {
  return new Map([...edits].map(([path, lesson]) => [path, lesson && formatLesson(lesson)]));
}

/** The notes and then the files of the bank, with paths as people are shown them. */
export async function everyFile(store: MemoryStore, commit: string): Promise<TreeFile[]> {
  const bank = [...(await changedFiles(store, null, commit))].map(([path, content]) => ({
    path: `bank:${path}`,
    content: content as Buffer,
    executable: false,
  }));
  return [...(await store.notes(commit)), ...bank];
}
