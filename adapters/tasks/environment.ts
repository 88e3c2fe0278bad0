import { existsSync, realpathSync } from "node:fs";
import { join, posix } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import { short } from "../../primitives/text.ts";
import type { Environment, Folder } from "../../sandbox/contract.ts";
import { listFolder, requireWithinLimit } from "../../sandbox/files/listing.ts";
import { resolveCommit } from "../../sandbox/files/repository.ts";
import { isFolder } from "./format.ts";
import { type Imported, type Screening, screen, screenCommit } from "./screening.ts";

/** An environment to practise in, from a folder of the user's. What no role may see is left out. */
export function loadEnvironment(folder: Folder | undefined, image?: string, screening?: Screening): Environment {
  return wholeEnvironment(folder && isFolder(folder.path) ? screen(folder, screening) : folder, image);
}

/** An environment from all of a folder of plain files, or of one that holds a Dockerfile. */
export function wholeEnvironment(folder: Folder | undefined, image?: string): Environment {
  const bare = { files: [], variables: {}, network: false, ...(image && { image }) };
  if (!folder) return bare;
  if (!isFolder(folder.path)) {
    throw new UserError(`The environment ${folder.path} is not a folder.`, {
      fix: "Give a folder of plain files, or one with a Dockerfile.",
    });
  }
  if (existsSync(join(folder.path, "Dockerfile"))) return image ? bare : { ...bare, build: folder };
  requireWithinLimit(folder);
  return { ...bare, files: [folder] };
}

export interface RepositoryOptions {
  /** A branch, a tag or a commit. Without it, `HEAD`. */
  ref?: string;
  /** The system: an image, or the path of a Dockerfile in the repository. */
  image?: string;
  dockerfile?: string;
  /** The commands that install what the code needs, and that run its tests. */
  setup?: string;
  test?: string;
  /** Host paths to leave out. */
  without?: string[];
  imported?: Imported;
}

/** An environment from the files that git tracks at one commit, as a new repository with no history. */
export function loadRepository(path: string, options: RepositoryOptions = {}): Environment {
  const { ref, image, setup, test, without, imported } = options;
  if (image && options.dockerfile)
    throw new UserError("Both an image and a Dockerfile are given.", { fix: "Keep one of --image and --dockerfile." });
  const commit = resolveCommit(path, ref);
  const folder = screenCommit({ path: realpathSync(path), commit, without }, imported);
  requireWithinLimit(folder);
  const dockerfile = options.dockerfile && posix.normalize(options.dockerfile);
  if (dockerfile && !listFolder(folder).some((file) => file.path === dockerfile))
    throw new UserError(`The commit ${short(commit)} of ${path} has no ${dockerfile}.`, {
      fix: "Give --dockerfile as a path inside the repository, and commit that file.",
    });
  const guide = [
    "The working directory is a git repository with one commit. Its history is not available.",
    setup && `What it needs is installed already, by: ${setup}`,
    test && `Its tests run with: ${test.replaceAll("{files}", "[FILES]")}`,
  ];
  return {
    ...wholeEnvironment(undefined, image),
    ...(dockerfile && { build: folder, dockerfile }),
    files: [folder],
    install: setup,
    guide: guide.filter(Boolean).join("\n"),
  };
}

/** The repository and the commit that an environment is made from, if it is. */
export function codeOf({ files: [folder] }: Environment): { repository: string; commit: string } | undefined {
  return folder?.commit ? { repository: folder.path, commit: folder.commit } : undefined;
}
