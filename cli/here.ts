import { Workspace } from "../audits/workspace.ts";

export function workspaceAt(folder = process.cwd()): Workspace {
  return new Workspace(folder, { searchPath: process.env.PATH });
}
