import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../primitives/errors.ts";
import type { Environment, Folder } from "../../sandbox/contract.ts";
import { isFolder } from "./format.ts";
import { type Screening, screen } from "./screening.ts";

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
  if (!existsSync(join(folder.path, "Dockerfile"))) return { ...bare, files: [folder] };
  return image ? bare : { ...bare, build: folder };
}
