import { existsSync, readdirSync, statSync } from "node:fs";
import { UserError } from "../errors.ts";

export function requireEmptyFolder(folder: string): void {
  if (!existsSync(folder) || (statSync(folder).isDirectory() && readdirSync(folder).length === 0)) return;
  throw new UserError(`${folder} exists and is not an empty folder.`, {
    fix: "Name a new or empty folder; nothing is overwritten.",
  });
}
