import { existsSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import type { Listed } from "../contract.ts";
import { askGit, hasCommit, prefixOf, readBlobs, readGit } from "./repository.ts";

const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n/;
const MAX_POINTER_BYTES = 1024;
const SUBMODULE_MODE = "160000";

type Blob = Listed & { source: { repository: string; id: string } };

/** One commit is asked for many times in a row. */
let last: { repository: string; commit: string; listing: Listed[] } | undefined;

/** What git tracks at a commit, with the files of its submodules and the content of Git LFS. It names no folders. */
export function listTree(repository: string, commit: string): Listed[] {
  if (last?.repository !== repository || last.commit !== commit)
    last = { repository, commit, listing: readTree(repository, commit) };
  return last.listing;
}

function readTree(repository: string, commit: string): Listed[] {
  const rows = `${readGit(repository, ["ls-tree", "-r", "-l", "-z", commit])}`.split("\0").slice(0, -1);
  const blobs: Blob[] = [];
  const nested: Listed[][] = [];
  for (const row of rows) {
    const [, mode, id = "", size, path = ""] = /^(\d+) \w+ (\w+) +(\S+)\t(.*)$/s.exec(row) ?? [];
    if (path.split("/").some((part) => ["..", ".git"].includes(part)))
      throw new UserError(`The commit ${commit} has the path ${path}, which git itself would not check out.`, {
        fix: "Choose another commit with --ref.",
      });
    if (mode === SUBMODULE_MODE) {
      const files = readTree(findSubmodule(repository, commit, { path, id }), id);
      nested.push(files.map((file) => ({ ...file, path: `${path}/${file.path}` })));
    } else {
      const type = mode === "120000" ? "symlink" : "file";
      blobs.push({ path, type, size: Number(size), executable: mode !== "100644", source: { repository, id } });
    }
  }
  return [...(usesLfs(repository, commit, blobs) ? withLfsContent(repository, blobs) : blobs), ...nested.flat()];
}

function commonFolder(repository: string): string {
  return `${askGit(repository, "rev-parse", "--path-format=absolute", "--git-common-dir")}`;
}

/** A submodule's objects are in its checkout or, for a worktree or an old commit, in the main repository's store. */
function findSubmodule(repository: string, commit: string, { path, id }: { path: string; id: string }): string {
  const full = `${prefixOf(repository)}${path}`;
  const declared = askGit(repository, "config", "--blob", `${commit}:.gitmodules`, "--get-regexp", "\\.path$") ?? "";
  const name = [...declared.matchAll(/^submodule\.(.+)\.path (.+)$/gm)].find((match) => match[2] === full)?.[1] ?? full;
  const places = [
    ...(existsSync(join(repository, path, ".git")) ? [join(repository, path)] : []),
    join(commonFolder(repository), "modules", posix.join("/", name)),
  ];
  const found = places.find((place) => existsSync(place) && hasCommit(place, id));
  if (found) return found;
  throw new UserError(`The submodule ${path} of ${repository} lacks its commit ${id}.`, {
    fix: "Run `git submodule update --init --recursive` there. For an older commit, fetch that submodule's history.",
  });
}

function usesLfs(repository: string, commit: string, blobs: readonly Blob[]): boolean {
  const own = blobs.flatMap(({ path, source }) => (posix.basename(path) === ".gitattributes" ? source.id : []));
  return [`${commit}:.gitattributes`, ...own].some((id) =>
    askGit(repository, "cat-file", "blob", id)?.includes("filter=lfs"),
  );
}

function withLfsContent(repository: string, blobs: readonly Blob[]): readonly Listed[] {
  const small = blobs.filter(({ type, size }) => type === "file" && size > 100 && size < MAX_POINTER_BYTES);
  const contents = readBlobs(
    repository,
    small.map(({ source, size }) => ({ id: source.id, size })),
  );
  const stored = new Map<Listed, Listed>();
  for (const [index, blob] of small.entries()) {
    const [, id] = LFS_POINTER.exec(`${contents[index]}`) ?? [];
    if (!id) continue;
    const source = join(commonFolder(repository), "lfs", "objects", id.slice(0, 2), id.slice(2, 4), id);
    if (!existsSync(source))
      throw new UserError(`${blob.path} is kept in Git LFS, and ${repository} does not have its content.`, {
        fix: "Run `git lfs fetch --all` there.",
      });
    stored.set(blob, { ...blob, size: statSync(source).size, source });
  }
  return blobs.map((blob) => stored.get(blob) ?? blob);
}
