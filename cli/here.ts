import { Workspace } from "../audits/workspace.ts";

export function workspaceAt(folder = process.cwd()): Workspace {
  return new Workspace(folder, { searchPath: process.env.PATH });
}

export interface BranchFlag {
  branch?: string;
}

/** The current folder's workspace, on the branch that `--branch` names. */
export function workspaceFor({ branch }: BranchFlag): Workspace {
  return workspaceAt().on(branch);
}
