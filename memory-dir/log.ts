import { escapeRegExp } from "es-toolkit/string";
import { UserError } from "../primitives/errors.ts";
import { parseMessage, type Trailers } from "./message.ts";
import type { MemoryStore } from "./store.ts";

export interface FileChange {
  /** Relative to `notes/`, or starting with `bank:`. */
  path: string;
  change: "added" | "modified" | "deleted";
}

export interface MemoryCommit {
  commit: string;
  parent: string | null;
  date: string;
  author: string;
  subject: string;
  remark: string;
  trailers: Trailers;
  snapshots: string[];
  files: FileChange[];
}

const FIELDS = ["%H", "%P", "%cI", "%an", "%D", "%B"];

export function storedPath(path: string): string {
  if (path.split(/[/:]/).includes("..")) {
    throw new UserError(`${path} leads out of the memory.`, { fix: "Give a path as `rsi memory ls` shows it." });
  }
  return path.startsWith("bank:") ? `bank/${path.slice(5)}` : `notes/${path.replace(/^(\/memory|\.)\//, "")}`;
}

export function shownPath(path: string): string {
  return path.startsWith("bank/") ? `bank:${path.slice(5)}` : path.replace(/^notes\//, "");
}

/** The commits that `git log` selects with these arguments, less the empty first one. */
export async function readLog(store: MemoryStore, selection: readonly string[]): Promise<MemoryCommit[]> {
  const options = ["-z", "--name-status", "--no-renames", "--root", "--full-diff", `--format=${FIELDS.join("%x00")}`];
  const tokens = (await store.git.text(["log", ...options, ...selection])).split("\0");
  const commits: MemoryCommit[] = [];
  for (let at = 0; at + FIELDS.length <= tokens.length; ) {
    const [commit = "", parents = "", date = "", author = "", refs = "", message = ""] = tokens.slice(
      at,
      at + FIELDS.length,
    );
    const files: FileChange[] = [];
    for (at += FIELDS.length; /^\n?[A-Z]$/.test(tokens[at] ?? ""); at += 2) {
      const change = ({ A: "added", D: "deleted" } as const)[tokens[at]?.trim() as "A" | "D"] ?? "modified";
      files.push({ path: shownPath(tokens[at + 1] ?? ""), change });
    }
    const parent = parents.split(" ")[0] || null;
    const snapshots = [...refs.matchAll(/tag: ([^,]+)/g)].map(([, name = ""]) => name);
    if (parent || files.length > 0)
      commits.push({ commit, parent, date, author, snapshots, files, ...parseMessage(message) });
  }
  return commits;
}

/** By commit, the patches of the files in which an added or removed line holds a text, in any case. */
export async function searchPatches(
  store: MemoryStore,
  text: string,
  selection: readonly string[],
): Promise<Map<string, string>> {
  // Git's own way to ignore case depends on the locale.
  const pattern = [...text].map((letter) => {
    const cases = new Set([letter, letter.toLowerCase(), letter.toUpperCase()]);
    return `(${[...cases].map(escapeRegExp).join("|")})`;
  });
  const options = ["-p", "-U0", "--no-renames", "--root", "--format=%x00%H", `-G${pattern.join("")}`];
  const found = (await store.git.text(["log", ...options, ...selection])).split("\0").slice(1);
  return new Map(found.map((patch) => [patch.slice(0, patch.indexOf("\n")), patch]));
}

/** The runs that made the commits of this commit's history, newest first, once for each commit. */
export async function runsBehind(store: MemoryStore, commit: string): Promise<string[]> {
  const runs = await store.git.text(["log", "--format=%(trailers:key=Run,valueonly)", commit]);
  return runs.split("\n").filter(Boolean);
}

/** The patch between two commits, with paths as people are shown them. `from` is null for a commit with no parent. */
export async function readDiff(store: MemoryStore, from: string | null, to: string, path?: string): Promise<string> {
  const range = from ? [from, to] : ["--root", "--no-commit-id", to];
  const patch = await store.git.text([
    "diff-tree",
    "-p",
    ...range,
    "--",
    ...(path ? [storedPath(path)] : ["notes", "bank"]),
  ]);
  // A file's headers end at its first hunk, whose lines may look like them.
  return patch.replace(/^diff --git .*(?:\n(?!@@|diff --git ).*)*/gm, (headers) =>
    headers.replace(/( "?[ab]\/)(notes|bank)\//g, (_, side, folder) => `${side}${folder === "bank" ? "bank:" : ""}`),
  );
}
