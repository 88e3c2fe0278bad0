import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { foldersOf } from "../../../sandbox/contract.ts";
import { copyFolder } from "../../../sandbox/files/fresh-git.ts";
import type { Task } from "../task.ts";
import { describeProject, type ProjectDraft, placeEnvironment } from "./project.ts";

/** Has `fill` write a task, which appears whole or not at all. One that is there already was finished before a resume, and may have been edited since. */
export async function writeWhole(out: string, name: string, fill: (folder: string) => Promise<void>): Promise<void> {
  const [draft, task] = [join(out, `.${name}.partial`), join(out, name)];
  if (existsSync(task)) return;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { recursive: true });
  await fill(draft);
  await rename(draft, task);
}

/** Copies a saved project to a folder of the user's, where it needs nothing of `.rsi`. A large environment is kept once, in `.environments`. */
export function publishProject(task: Task, out: string, changes: Partial<ProjectDraft> = {}): Promise<void> {
  return writeWhole(out, task.name, async (folder) => {
    const [base] = foldersOf(task.environment);
    await copyFolder({ path: task.folder, without: [join(task.folder, "environment")] }, folder);
    if (base && !base.commit) await placeEnvironment(base, folder, join(out, ".environments"));
    await describeProject(folder, { ...task, ...changes });
  });
}
