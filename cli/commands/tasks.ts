import { listTasks } from "../../adapters/tasks/load.ts";
import type { Task } from "../../adapters/tasks/task.ts";
import { messageOf, UserError } from "../../errors.ts";
import { hostNamesOf } from "../../runtime/prerequisites.ts";
import { count, oneLine } from "../../text.ts";
import { configure } from "../config.ts";
import { workspaceAt } from "../here.ts";
import type { Config } from "../options.ts";
import { formatOptionsOf, selectionOf } from "../task-sources.ts";
import type { OutputFlags } from "../terminal.ts";
import { indent, paint, present, table } from "../terminal.ts";

const MAX_WARNINGS = 5;

interface Checked {
  name: string;
  grader?: boolean;
  solution?: boolean;
  /** Of the environment, in a word or as the image's name. */
  environment?: string;
  network?: boolean;
  /** The host's variables that it cannot do without. */
  variables?: string[];
  problem?: string;
  fix?: string;
}

/** Where a fault is not the user's to mend, it is thrown. */
function faultOf(error: unknown): Pick<Checked, "problem" | "fix"> {
  if (error instanceof UserError) return { problem: error.message, fix: error.fix };
  if ((error as NodeJS.ErrnoException).syscall)
    return { problem: messageOf(error), fix: "Check that path and its permissions." };
  throw error;
}

function summaryOf(task: Task): Omit<Checked, "name"> {
  const { guest, image, build, network } = task.environment;
  return {
    grader: Boolean(task.grade),
    solution: Boolean(task.solve),
    network,
    environment: guest?.protocol ?? image ?? (build ? "Dockerfile" : "plain files"),
    variables: hostNamesOf(task, { grades: true, solves: true }),
  };
}

export async function checkTasks(path: string, flags: Config & OutputFlags): Promise<void> {
  const config = configure(workspaceAt().folder, flags);
  const { format, found, entries } = await listTasks(path, {
    ...formatOptionsOf(config),
    ...selectionOf(config, config.part),
  });
  const tasks: Checked[] = [];
  const warnings = new Set<string>();
  for (const { name, load } of entries) {
    const task = await load().catch(faultOf);
    tasks.push({ name, ...("digest" in task ? summaryOf(task) : task) });
    const lack = "digest" in task && (await task.grader?.check?.().then(() => undefined, faultOf));
    if (lack && warnings.size < MAX_WARNINGS) warnings.add(`${lack.problem} ${lack.fix}`);
  }
  const bad = tasks.filter(({ problem }) => problem);
  const said = (is: boolean | undefined): string => (is ? "yes" : "no");
  const rows = tasks.flatMap(({ name, problem, environment, network, grader, solution, variables = [] }) =>
    problem ? [] : [[name, environment, said(network), said(grader), said(solution), variables.join(" ")]],
  );
  present(flags, { ok: bad.length === 0, format, found, tasks, warnings: [...warnings] }, () =>
    [
      ...(rows.length > 0
        ? [table([["task", "environment", "network", "grader", "solution", "needs --pass-env"], ...rows])]
        : []),
      ...bad.map(
        ({ problem = "", fix }) => `${paint("red", "problem")}  ${oneLine(problem)}\n${indent(`fix: ${fix}`, 9)}`,
      ),
      ...[...warnings].map((warning) => oneLine(`Warning: ${warning}`)),
      `${count(tasks.length, "task")}${tasks.length < found ? ` of ${found}` : ""} (${format}), ${bad.length} with a problem.`,
    ].join("\n"),
  );
  if (bad.length > 0) process.exitCode = 2;
}
