import { posix } from "node:path";
import { askGit, readGit } from "../../sandbox/files/repository.ts";

// Reads a repository's past changes, and tells from their paths and messages which could make a task.

const MAX_FILES = 40;
const MAX_LINES = 1500;
const IN_TEST_FOLDER = /(^|\/)(tests?|__tests__|specs?|testdata|__snapshots__|__mocks__)\//;
const NAMED_AS_TEST = /(^|\/)(test_[^/]*\.py|tests?\.\w+|[^/]*[._](test|spec)\.\w+)$/;
const TEST_HELPER =
  /(^|\/)(conftest\.py|__init__\.py)$|(^|\/)(fixtures?|testdata|helpers?|support|utils?|__\w+s__(?<!__tests__))[/.]/;
const PROGRAM = /\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|php|sh|bats|exs?|cs|swift)$/;
const PROSE =
  /\.(md|rst|adoc)$|(^|\/)(docs?|\.github)\/|(^|\/)(README|LICEN[CS]E|CHANGE(S|LOG)|HISTORY|NEWS|AUTHORS)[^/]*$/;
const RELEASE = /^(chore(\(\w+\))?:\s*)?((bump|release|prepare)\b.*(version|\d+\.\d+)|v?\d+\.\d+\S*$)/i;
const TRAILER = /^([\w-]+-by|Change-Id): .*$/gim;

export interface ChangedFile {
  path: string;
  isDeleted: boolean;
}

/** What one commit of the main line did to its first parent. */
export interface Change {
  commit: string;
  parent: string;
  message: string;
  /** Its test files with their helpers and data, and all its other files. */
  tests: ChangedFile[];
  code: ChangedFile[];
  /** The test files that a runner is to be given. */
  runnable: string[];
}

/** Newest first. Work that was merged counts as one change, so every task starts from code that the team really had. */
export function mainLine(repository: string, commit: string): string[] {
  return `${readGit(repository, ["rev-list", "--first-parent", commit, "--", "."])}`.split("\n").filter(Boolean);
}

function diff(repository: string, { parent, commit }: Pick<Change, "parent" | "commit">, ...options: string[]): string {
  return `${readGit(repository, ["diff-tree", "-r", "--relative", "--no-renames", parent, commit, ...options])}`;
}

export function patchOf(repository: string, change: Change, files: readonly ChangedFile[]): string {
  return diff(repository, change, "-p", "--", ...files.map(({ path }) => path));
}

/** The change, or why it can make no task. */
export function readChange(repository: string, commit: string): Change | { reason: string } {
  const parent = askGit(repository, "rev-parse", "--verify", "--quiet", `${commit}^1`);
  if (!parent) return { reason: "it has no parent here: it is the first commit, or the clone is shallow" };
  const rows = [
    ...diff(repository, { parent, commit }, "--raw", "-z").matchAll(/:(\d+) (\d+) \w+ \w+ (\w)\0([^\0]*)\0/g),
  ];
  const files = rows.map(([, , , status, path = ""]) => ({ path, isDeleted: status === "D" }));
  const isTest = ({ path }: ChangedFile): boolean =>
    IN_TEST_FOLDER.test(path) || NAMED_AS_TEST.test(path) || posix.basename(path) === "conftest.py";
  const [tests, code] = [files.filter(isTest), files.filter((file) => !isTest(file))];
  const programs = tests.flatMap(({ path, isDeleted }) => (!isDeleted && PROGRAM.test(path) ? path : []));
  const named = programs.filter((path) => NAMED_AS_TEST.test(path));
  const runnable = named.length > 0 ? named : programs.filter((path) => !TEST_HELPER.test(path));
  const working = code.flatMap(({ path }) => (PROSE.test(path) ? [] : path));

  if (runnable.length === 0) return { reason: "it changes no test" };
  if (working.length === 0) return { reason: "it is trivial: it changes only tests and documents" };
  if (rows.some(([, before, after]) => [before, after].includes("160000"))) return { reason: "it changes a submodule" };
  if (files.length > MAX_FILES) return { reason: `it is too large: it changes more than ${MAX_FILES} files` };
  const counts = diff(
    repository,
    { parent, commit },
    "--numstat",
    "--ignore-all-space",
    "--ignore-blank-lines",
    "--",
    ...working,
  );
  const lines = [...counts.matchAll(/^([\d-]+)\t([\d-]+)\t/gm)].reduce(
    (sum, [, added, removed]) => sum + (added === "-" ? 1 : Number(added) + Number(removed)),
    0,
  );
  if (lines === 0) return { reason: "it is trivial: it changes only the layout of the code" };
  if (lines > MAX_LINES) return { reason: `it is too large: it changes more than ${MAX_LINES} lines of code` };
  const message = messageOfChange(repository, commit, parent);
  if (!message) return { reason: "it has no message" };
  if (RELEASE.test(message.split("\n")[0] ?? "")) return { reason: "it is trivial: it sets a version" };
  return { commit, parent, message, tests, code, runnable };
}

/** A merge's own subject often says only which branch it was, so the messages of its commits follow. */
function messageOfChange(repository: string, commit: string, parent: string): string {
  const log = readGit(repository, [
    "log",
    "-z",
    "--format=%B",
    "--encoding=UTF-8",
    "--max-count=20",
    "--topo-order",
    `${parent}..${commit}`,
  ]);
  const messages = `${log}`.split("\0").map((text) =>
    text
      .replace(/^Merge (pull request|(remote-tracking )?branch) .*/, "")
      .replace(TRAILER, "")
      .trim(),
  );
  return [...new Set(messages)].filter(Boolean).join("\n\n");
}
