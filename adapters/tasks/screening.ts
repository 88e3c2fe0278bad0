import { spawnSync } from "node:child_process";
import { type Dirent, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { UserError } from "../../primitives/errors.ts";
import type { Folder, LeftOut } from "../../sandbox/contract.ts";
import { listTree } from "../../sandbox/files/git-tree.ts";
import { lineageOf, resolved } from "../../sandbox/files/listing.ts";
import { hasCommit, prefixOf } from "../../sandbox/files/repository.ts";

export interface Screening {
  /** The workspace's folder. It may have stored nothing yet by which it could be recognised. */
  workspace?: string;
  /** Globs of files that are wanted although git ignores them, such as a build. */
  include?: readonly string[];
}

/** What the memory has imported. A sandbox of a repository must not hold it as well. */
export interface Imported {
  /** From the top of a checkout that was at this commit. */
  places: { commit: string; path: string }[];
  /** Git's ids of the contents of Markdown notes, by which a copy is known under any name. */
  blobs: string[];
}

const WORKSPACE_FILES = [".rsi", ".env", "rsi.toml"];
const REPORT_FILES = ["report.json", "report.csv", "report.md"];

/**
 * A folder of the user's, less all that no role may see. Things are recognised by what they hold, so that holds wherever
 * they have been moved to. A checkout, or a folder that holds the workspace, also loses its history and ignored files.
 */
export function screen(folder: Folder, { workspace, include = [] }: Screening = {}): Folder {
  const { path: root, without } = resolved(folder);
  const own = workspace && resolved({ path: workspace }).path;
  if (isTaskFolder(root)) {
    throw new UserError(`The environment ${folder.path} is a task, with its grader and solution.`, {
      fix: "Name its environment/ folder, or pass it with --tasks.",
    });
  }
  const isRepository =
    `${own}/`.startsWith(`${root}/`) || [".git", ".rsi", "rsi.toml"].some((name) => existsSync(join(root, name)));
  const named = new Set(without.flatMap((path) => [path, resolved({ path }).path]));
  const ignored = new Set<string>();
  const isIncluded = picomatch(
    include.map((glob) => glob.replace(/^\.?\/|\/$/g, "")),
    { dot: true },
  );

  function reasonToLeave(entry: Dirent, siblings: ReadonlySet<string>): LeftOut["reason"] | undefined {
    const { name, parentPath: parent } = entry;
    const path = join(parent, name);
    const isWorkspace = parent === own || siblings.has(".rsi") || siblings.has("rsi.toml");
    if (isWorkspace && WORKSPACE_FILES.includes(name)) return "workspace";
    if (isRepository && name === ".git") return "history";
    if (entry.isDirectory() && isTaskFolder(path)) return "tasks";
    const isReport = REPORT_FILES.includes(name) && REPORT_FILES.every((one) => siblings.has(one));
    if (isReport || (entry.isDirectory() && isExportedSkill(path))) return "output";
    return named.has(path) ? "named" : undefined;
  }

  /** `state` is what holds for the folder as a whole. One with nothing to keep is named in place of its files. */
  function walk(parent: string, state?: "ignored" | "included"): { leftOut: LeftOut[]; isEmpty: boolean } {
    const entries = readdirSync(parent, { withFileTypes: true });
    const siblings = new Set(entries.map(({ name }) => name));
    if (isRepository && !state && (parent === root || siblings.has(".git")))
      for (const path of ignoredIn(parent)) ignored.add(path);
    const results = entries.map((entry) => {
      const path = join(parent, entry.name);
      const leave = (reason: LeftOut["reason"]) => ({
        leftOut: [{ path: relative(root, path), reason }],
        isEmpty: true,
      });
      const reason = reasonToLeave(entry, siblings);
      if (reason) return leave(reason);
      const isWanted = state === "included" || isIncluded(relative(root, path));
      const isIgnored = !isWanted && (state === "ignored" || ignored.has(path));
      if (isIgnored && !(entry.isDirectory() && include.length > 0)) return leave("ignored");
      if (!entry.isDirectory()) return { leftOut: [], isEmpty: false };
      const inside = walk(path, isWanted ? "included" : isIgnored ? "ignored" : undefined);
      return isIgnored && inside.isEmpty ? leave("ignored") : { ...inside, isEmpty: false };
    });
    return { leftOut: results.flatMap(({ leftOut }) => leftOut), isEmpty: results.every(({ isEmpty }) => isEmpty) };
  }

  const { leftOut } = walk(root);
  // Some of these do not exist yet.
  const known = [
    ...named,
    join(root, ".rsi"),

    ...(own ? WORKSPACE_FILES.map((name) => join(own, name)) : []),
  ];
  const all = new Set([...known, ...leftOut.map(({ path }) => join(root, path))]);
  return {
    path: root,
    without: [...all].filter((path) => path.startsWith(`${root}/`)),
    leftOut,
    hasFreshGit: isRepository,
  };
}

/** The same for the files of a commit. */
export function screenCommit(
  folder: Folder & { commit: string },
  { places, blobs }: Imported = { places: [], blobs: [] },
): Folder {
  const { path: root, commit, without = [] } = folder;
  const listing = listTree(root, commit);
  const paths = new Set(listing.flatMap(({ path }) => lineageOf(path)));
  const has = (path: string): boolean => paths.has(path);
  const prefix = prefixOf(root);
  // The same path in another repository is another thing. The commit may also have been rebased away, so a document counts anyway.
  const own = places.filter((place) => place.path.endsWith(".md") || hasCommit(root, place.commit));
  const copies = listing.filter(
    ({ size, source }) => size > 0 && typeof source !== "string" && blobs.includes(source.id),
  );
  const imported = [...own.map(({ path }) => path), ...copies.map(({ path }) => `${prefix}${path}`)];
  const named = new Set(without.flatMap((path) => [path, resolved({ path }).path]).map((path) => relative(root, path)));

  function reasonToLeave(path: string): LeftOut["reason"] | undefined {
    const [name, parent] = [basename(path), dirname(path)];
    const isInWorkspace = (): boolean => parent === "." || has(join(parent, "rsi.toml"));
    if (WORKSPACE_FILES.includes(name) && isInWorkspace()) return "workspace";
    if (isTaskFolder(path, has)) return "tasks";
    if (REPORT_FILES.includes(name) && REPORT_FILES.every((one) => has(join(parent, one)))) return "output";
    if (has(`${path}/SKILL.md`) && has(`${path}/provenance.json`)) return "output";
    return imported.includes(`${prefix}${path}`) ? "imported" : named.has(path) ? "named" : undefined;
  }

  const found = [...paths].flatMap((path) => {
    const reason = reasonToLeave(path);
    return reason ? { path, reason } : [];
  });
  const all = new Set(found.map(({ path }) => path));
  const leftOut = found.filter(({ path }) => !lineageOf(dirname(path)).some((above) => all.has(above)));
  return { path: root, commit, without: leftOut.map(({ path }) => join(root, path)), leftOut, hasFreshGit: true };
}

function isTaskFolder(folder: string, exists: (path: string) => boolean = existsSync): boolean {
  const has = (...names: string[]): boolean => names.some((name) => exists(`${folder}/${name}`));
  if (has("task.toml")) return has("instruction.md", "tests", "solution", "steps");
  return has("task_card.json") || (has("instruction.md") && has("tests/test.sh", "solution/solve.sh"));
}

function isExportedSkill(folder: string): boolean {
  const provenance = join(folder, "provenance.json");
  return existsSync(provenance) && readFileSync(provenance, "utf8").includes('"generator": "rsi-runtime');
}

/** What git ignores in a folder, by the rules of the checkout around it or, with none, by its own `.gitignore` files. */
function ignoredIn(folder: string): string[] {
  // A checkout's own settings could name a program to run for the file system monitor.
  const git = (...args: string[]) =>
    spawnSync("git", ["-c", "core.fsmonitor=false", "-c", "safe.directory=*", ...args], {
      cwd: folder,
      encoding: "utf8",
      maxBuffer: 1 << 28,
    });
  const isInCheckout = existsSync(join(folder, ".git"))
    ? git("rev-parse").status === 0
    : git("check-ignore", "--quiet", ".").status === 1;
  const empty = mkdtempSync(join(tmpdir(), "rsi-git-"));
  try {
    if (!isInCheckout) git("init", "--bare", empty);
    const repository = isInCheckout ? [] : ["--git-dir", empty, "--work-tree", folder];
    const listed = git(...repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory");
    if (listed.status === 0) return listed.stdout.split("\0").flatMap((name) => (name ? resolve(folder, name) : []));
    throw new UserError(
      `Git cannot say which files of ${folder} are ignored: ${listed.error?.message ?? listed.stderr.trim()}`,
      {
        fix: "Install git, or mend that checkout.",
      },
    );
  } finally {
    rmSync(empty, { recursive: true });
  }
}
