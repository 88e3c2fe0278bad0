import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { hashFolder } from "../../sandbox/files/folder.ts";
import { Harness } from "../../sandbox/harness.ts";
import { readText } from "../input-files.ts";
import { isFolder, readRecords, type TaskFormat, unsupportedError } from "./format.ts";
import { GUEST_GUIDE, gradeByHarness } from "./machine-tasks.ts";
import { defineTask, type Task } from "./task.ts";

const CARD = "task_card.json";
const TIMEOUT_SECONDS = 7200;

interface Description {
  instruction: string;
  os: string;
  seconds: number | null;
}

/** Agents' Last Exam: a task's folder, any folder above it in the checkout, or a list from `selected_tasks/`. */
export const listAle: TaskFormat = (source, options) => {
  const folders = source.isFolder ? source.folders((folder) => existsSync(join(folder, CARD))) : listed(source.path);
  const harnesses = new Map<string, Harness>();
  return folders.map((folder) => {
    const root = resolve(folder, "../../..");
    const name = `${basename(dirname(folder))}-${basename(folder)}`;
    async function load(): Promise<Task> {
      readRecords(join(folder, CARD));
      // A task's instruction is made by its own code.
      const harness = harnesses.get(root) ?? new Harness("ale_harness", root, options);
      harnesses.set(root, harness);
      const path = relative(root, folder);
      const { instruction, os, seconds } = await harness.ask<Description>("describe", { task: path }).catch((cause) => {
        throw cause instanceof UserError
          ? cause
          : new UserError(`${folder} does not load. ${messageOf(cause)}`, {
              fix: "Install what the task imports, or leave it out with --only '!NAME'.",
              cause,
            });
      });
      if (os !== "linux") throw unsupportedError(folder, `a ${os} machine`);
      return defineTask({
        name,
        instruction,
        identity: path,
        timeoutMs: (seconds ?? TIMEOUT_SECONDS) * 1000,
        environment: { guest: { protocol: "ale", root, path }, network: true, guide: GUEST_GUIDE },
        gradingHash: await hashFolder({ path: folder, without: [join(folder, "__pycache__")] }),
        grader: { isOfficial: true },
        grade: (sandbox, signal, grading) => gradeByHarness(sandbox, {}, signal, grading),
      });
    }
    return { name, place: folder, load };
  });
};

function listed(file: string): string[] {
  const tasks = resolve(file, "../../tasks");
  if (!/\.txt$/i.test(file) || !isFolder(tasks)) return [];
  return readText(file)
    .split("\n")
    .map((line) => line.replace(/#.*/, "").trim())
    .flatMap((id) => (id ? join(tasks, id) : []));
}
