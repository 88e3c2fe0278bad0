import { Workspace } from "../../audits/workspace/workspace.ts";

export function workspaceAt(folder = process.cwd()): Workspace {
  const workspace = new Workspace(folder, { searchPath: process.env.PATH });
  workspace.keepPrivate();
  return workspace;
}

export interface BranchFlag {
  branch?: string;
}

/** The current folder's workspace, on the branch that `--branch` names. */
export function workspaceFor({ branch }: BranchFlag): Workspace {
  return workspaceAt().on(branch);
}
