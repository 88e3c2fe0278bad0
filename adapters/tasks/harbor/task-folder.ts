import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { UserError } from "../../../primitives/errors.ts";
import { sha256 } from "../../../primitives/files.ts";
import { DEFAULT_IMAGE, type Environment } from "../../../sandbox/contract.ts";
import { hashFolder, readFolder } from "../../../sandbox/files/folder.ts";
import { requireWithinLimit } from "../../../sandbox/files/listing.ts";
import { readExactText, readText } from "../../input-files.ts";
import { wholeEnvironment } from "../environment.ts";
import { isFolder, type TaskFormat } from "../format.ts";
import { defineTask, type GraderNeeds, type Task } from "../task.ts";
import { readCompose, withCompose } from "./compose.ts";
import { gradeApart, gradeShared, type Handover } from "./grader.ts";
import { ARTIFACTS, REWARDS, runSolution, type SealedScript } from "./sealed-scripts.ts";
import { filesOfTask, type TaskFolderOptions } from "./task-environment.ts";
import { nameTasks } from "./task-names.ts";
import type { ProjectTable } from "./task-toml.ts";
import { type EnvironmentTable, environmentIn, type HarborConfig, hasNetwork, readHarborConfig } from "./task-toml.ts";

const SCRIPT_TIMEOUT_SECONDS = 600;
/** Harbor gives a solution no limit unless the task has one. */
const SOLUTION_TIMEOUT_SECONDS = 86_400;
const HOOK_TIMEOUT_SECONDS = 60;
const CANARY = /^\s*(?:(?:<!--[^\n]*canary[^\n]*-->|#[^\n]*canary[^\n]*)\s*)+/i;

export const listHarbor: TaskFormat = (source, options) => {
  const isTask = (folder: string): boolean =>
    ["task.toml", "instruction.md"].some((name) => existsSync(join(folder, name)));
  return nameTasks(source.path, source.folders(isTask)).map((entry) => ({
    ...entry,
    load: () => loadTask(entry.place, options, entry.name),
  }));
};

export async function loadTask(
  folder: string,
  options: TaskFolderOptions = {},
  name = basename(folder),
): Promise<Task> {
  const declared = readHarborConfig(join(folder, "task.toml"));
  // A project's environment is the user's plain files, among which a Compose file means nothing.
  const compose = declared.metadata?.rsi ? undefined : readCompose(join(folder, "environment"));
  const config = compose ? { ...declared, environment: withCompose(declared.environment, compose) } : declared;
  const { agent = {}, solution, metadata } = config;
  const instruction = readText(join(folder, "instruction.md")).replace(CANARY, "").trim();
  if (!instruction)
    throw new UserError(`${join(folder, "instruction.md")} is empty.`, { fix: "Write in it what the Actor is to do." });

  const base = {
    ...filesOfTask(folder, config, options),
    ...environmentIn(config.environment ?? {}),
    buildArguments: compose?.buildArguments,
  };
  const environment = withProject(folder, metadata?.rsi, {
    ...base,
    user: agent.user?.toString(),
    network: hasNetwork(agent) ?? base.network,
    folders: metadata?.rsi ? undefined : [ARTIFACTS, "/logs/agent", REWARDS],
    // This line is part of the digest, by which stored snapshots know the tasks that they were exposed to.
    setup: instruction.includes("/logs/") ? `mkdir -p ${ARTIFACTS} /logs/agent` : undefined,
  });
  const solver = scriptIn(folder, "solution", "solve.sh", { timeout_sec: SOLUTION_TIMEOUT_SECONDS, ...agent });
  const sealed = ["tests", "solution"]
    .map((part) => ({ path: join(folder, part) }))
    .filter(({ path }) => isFolder(path));
  for (const part of sealed) requireWithinLimit(part);
  return defineTask({
    name,
    folder,
    instruction,
    environment,
    ...graderOf(folder, config, base),
    gradingHash: sha256(JSON.stringify([config, await Promise.all(sealed.map(hashFolder))])),
    change: metadata?.rsi?.change,
    writtenBy: metadata?.rsi?.written_by,
    timeoutMs: agent.timeout_sec && agent.timeout_sec * 1000,
    solutionVariables: solution?.env,
    solve: solver && ((sandbox, signal, variables) => runSolution(sandbox, solver, variables, signal)),
    sealedTexts: async () =>
      (await Promise.all(sealed.map(readFolder))).flat().map(({ content }) => content.toString()),
  });
}

function withProject(folder: string, project: ProjectTable | undefined, environment: Environment): Environment {
  if (!project) return environment;
  const { files, login_shell: isLogin, setup, guide, guest } = project;
  const overlay = files && isFolder(join(folder, files)) ? [{ path: join(folder, files) }] : [];
  return { ...environment, files: [...environment.files, ...overlay], isLogin, setup, guide, guest };
}

interface ScriptTable {
  timeout_sec?: number;
  user?: string | number;
}

function scriptOf(
  part: string,
  name: string,
  { timeout_sec = SCRIPT_TIMEOUT_SECONDS, user }: ScriptTable,
): SealedScript {
  return { mount: `/${part}`, name, user: user?.toString(), timeoutMs: timeout_sec * 1000 };
}

function scriptIn(folder: string, part: string, name: string, table: ScriptTable): SealedScript | undefined {
  if (!existsSync(join(folder, part))) return undefined;
  return {
    ...scriptOf(part, name, table),
    source: { folder: join(folder, part), text: readExactText(join(folder, part, name), 16).replaceAll("\r\n", "\n") },
  };
}

/** `base` is the environment as `[environment]` alone has it. */
function graderOf(folder: string, config: HarborConfig, base: Environment): Pick<Task, "grade" | "grader"> {
  const { verifier = {}, artifacts = [] } = config;
  const needs = { user: verifier.user?.toString(), variables: verifier.env };
  /** Harbor gives the network to a task that does not say. Plain files are no task of Harbor's, and stay offline. */
  function networkOf(table: EnvironmentTable | undefined, { image, build }: Environment): GraderNeeds {
    const declared = hasNetwork(verifier) ?? hasNetwork(table);
    const isAssumed = declared === undefined && Boolean(image || build);
    return { network: declared ?? isAssumed, isNetworkAssumed: isAssumed };
  }
  if (!verifier.environment && verifier.environment_mode !== "separate") {
    const script = scriptIn(folder, "tests", "test.sh", verifier);
    if (!script) return {};
    const hasImage = Boolean(base.build) || (base.image ?? DEFAULT_IMAGE) !== DEFAULT_IMAGE;
    return {
      grader: { ...needs, ...networkOf(config.environment, base) },
      grade: (sandbox, signal, grading) => gradeShared(sandbox, { script, hasImage }, grading, signal),
    };
  }

  const tests = join(folder, "tests");
  const compose = readCompose(tests);
  const image = compose?.table.docker_image ?? verifier.environment?.docker_image;
  const hasOwnImage = Boolean(image) || existsSync(join(tests, "Dockerfile"));
  const script = hasOwnImage ? scriptOf("tests", "test.sh", verifier) : scriptIn(folder, "tests", "test.sh", verifier);
  if (!script)
    throw new UserError(`${folder} asks for separate grading, and has no grader.`, { fix: "Add tests/test.sh." });
  const declared = verifier.environment ?? config.environment;
  const table = compose ? withCompose(declared, compose) : declared;
  const environment = {
    ...(hasOwnImage ? wholeEnvironment(image ? undefined : { path: tests }, image) : base),
    ...environmentIn(table ?? {}),
    ...(hasOwnImage && { buildArguments: compose?.buildArguments }),
    healthCheck: undefined,
  };
  const handover: Handover = {
    hooks: (verifier.collect ?? []).map(({ command, user, timeout_sec = HOOK_TIMEOUT_SECONDS }) => ({
      command,
      user: user?.toString(),
      timeoutMs: timeout_sec * 1000,
    })),
    artifacts: artifacts.map((artifact) => (typeof artifact === "string" ? { source: artifact } : artifact)),
  };
  return {
    grader: { ...needs, ...networkOf(table, environment), environment, staysOutside: true },
    grade: (sandbox, signal, grading) => gradeApart(sandbox, { script, ...handover }, grading, signal),
  };
}
