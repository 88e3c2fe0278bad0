import { listTasks } from "../../adapters/tasks/load.ts";
import { type Task, wantsNetwork } from "../../adapters/tasks/task.ts";
import type { Cell } from "../../audits/evaluation/report-sections.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { count, oneLine } from "../../primitives/text.ts";
import { hostNamesOf } from "../../runtime/run/prerequisites.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { requireBuildable } from "../../sandbox/docker/build-context.ts";
import { type Config, settingsFrom } from "../config/config.ts";
import { configure, flagsIn, pathFrom } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { describeGraderOutputs } from "../output/grader-text.ts";
import { indent, type OutputFlags, paint, present, table } from "../output/terminal.ts";
import { type Proof, proveTasks } from "../runs/soundness.ts";
import { formatOptionsOf, selectionOf } from "../wiring/task-sources.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

const MAX_WARNINGS = 5;

interface Checked {
  name: string;
  grader?: boolean;
  solution?: boolean;
  /** Of the environment, in a word or as the image's name. */
  environment?: string;
  network?: boolean;
  graderNetwork?: boolean;
  /** The host's variables that it cannot do without. */
  variables?: string[];
  /** With `--run`. */
  oracle?: Proof["oracle"];
  nop?: Proof["nop"];
  sound?: boolean;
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

async function withSoundBuilds(task: Task): Promise<Task> {
  for (const environment of [task.environment, task.grader?.environment ?? []].flat())
    await requireBuildable(environment);
  return task;
}

function summaryOf(task: Task, config: Config): Omit<Checked, "name"> {
  const { guest, image, build, network } = task.environment;
  return {
    grader: Boolean(task.grade),
    solution: Boolean(task.solve),
    network,
    graderNetwork: Boolean(task.grade) && wantsNetwork(settingsFrom(RUN_SETTINGS, config), task),
    environment: guest?.protocol ?? image ?? (build ? "Dockerfile" : "plain files"),
    variables: hostNamesOf(task, { grades: true, solves: true }),
  };
}

export async function checkTasks(path: string, flags: Config & OutputFlags & { run?: boolean }): Promise<void> {
  const workspace = workspaceAt();
  const config = configure(workspace.folder, flags);
  const asked = {
    config: { ...config, tasks: pathFrom(".", path) },
    flags: { ...flagsIn(flags), tasks: pathFrom(".", path) },
  };
  await requireTrust(workspace, asked, ["tasks"]);
  const { format, found, entries } = await listTasks(path, {
    ...formatOptionsOf(config),
    ...selectionOf(config, config.part),
  });
  const tasks: Checked[] = [];
  const warnings = new Set<string>();
  for (const { name, load } of entries) {
    const task = await load().then(withSoundBuilds).catch(faultOf);
    tasks.push({ name, ...("digest" in task ? summaryOf(task, config) : task) });
    const lack = "digest" in task && (await task.grader?.check?.().then(() => undefined, faultOf));
    if (lack && warnings.size < MAX_WARNINGS) warnings.add(`${lack.problem} ${lack.fix}`);
  }
  const read = tasks.filter(({ problem }) => !problem);
  if (flags.run) {
    const proofs = await proveTasks(workspace, asked, read);
    for (const task of read) Object.assign(task, proofs.get(task.name));
  }
  const bad = tasks.filter(({ problem }) => problem);
  const proven = flags.run ? `${tasks.length - bad.length} sound, ` : "";
  present(flags, { ok: bad.length === 0, format, found, tasks, warnings: [...warnings] }, () =>
    [
      ...(read.length > 0 ? [tableOf(read, Boolean(flags.run))] : []),
      ...bad.flatMap(describeProblem),
      ...[...warnings].map((warning) => oneLine(`Warning: ${warning}`)),
      `${count(tasks.length, "task")}${tasks.length < found ? ` of ${found}` : ""} (${format}), ${proven}${bad.length} with a problem.`,
    ].join("\n"),
  );
  if (bad.length > 0) process.exitCode = 2;
}

function tableOf(tasks: readonly Checked[], withScores: boolean): string {
  const said = (is: boolean | undefined): string => (is ? "yes" : "no");
  const scored = (...cells: Cell[]): Cell[] => (withScores ? cells : []);
  return table([
    [
      "task",
      "environment",
      "network",
      "grader",
      "solution",
      ...scored("it scores", "nothing scores"),
      "needs --pass-env",
    ],
    ...tasks.map(({ name, environment, network, graderNetwork, grader, solution, oracle, nop, variables = [] }) => [
      name,
      environment,
      graderNetwork && !network ? "grader" : said(network),
      said(grader),
      said(solution),
      ...scored(oracle?.score, nop?.score),
      variables.join(" "),
    ]),
  ]);
}

function describeProblem({ name, problem = "", fix, oracle, nop }: Checked): string[] {
  return [
    `${paint("red", "problem")}  ${oneLine(problem)}\n${indent(`fix: ${fix}`, 9)}`,
    ...(oracle?.score === 1 ? [] : describeGraderOutputs(`the solution of ${name}`, oracle?.outputs)),
    ...(nop?.score === 0 ? [] : describeGraderOutputs(`${name} untouched`, nop?.outputs)),
  ];
}
