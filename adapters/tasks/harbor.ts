import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { UserError } from "../../errors.ts";
import { readFolder } from "../../sandbox/archive.ts";
import type { Environment, Folder } from "../../sandbox/contract.ts";
import { readText } from "../documents.ts";
import { memoryMbOf, readHarborConfig, resolveVariables } from "./harbor-config.ts";
import { grade, type SealedScript, solve } from "./harbor-scripts.ts";
import { defineTask, type Task } from "./task.ts";

const SCRIPT_TIMEOUT_SECONDS = 600;
const CANARY = /^(?:[ \t]*(?:<!--[^\n]*canary[^\n]*-->|#[^\n]*canary GUID[^\n]*)\s*)+/i;

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

function looksLikeTask(folder: string): boolean {
  return ["task.toml", "instruction.md"].some((name) => existsSync(join(folder, name)));
}

/** Reads a Harbor task folder, or a folder of them in the order of their names. */
export async function loadTasks(path: string): Promise<Task[]> {
  const fix = "Give a folder that holds task.toml and instruction.md, or a folder of such folders.";
  if (!existsSync(path)) throw new UserError(`There are no tasks at ${path}: it does not exist.`, { fix });
  if (!isFolder(path)) throw new UserError(`There are no tasks at ${path}: it is not a folder.`, { fix });
  const root = resolve(path);
  const children = readdirSync(root).filter((name) => !name.startsWith("."));
  const inside = children.sort().map((name) => join(root, name));
  const folders = looksLikeTask(root) ? [root] : inside.filter((folder) => isFolder(folder) && looksLikeTask(folder));
  if (folders.length === 0) throw new UserError(`There are no tasks in ${path}.`, { fix });
  const tasks: Task[] = [];
  for (const folder of folders) tasks.push(await loadTask(folder));
  return tasks;
}

/** An environment from a folder of plain files, or from one that holds a Dockerfile. */
export function loadEnvironment(folder: Folder | undefined, image?: string): Environment {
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

export async function loadTask(folder: string): Promise<Task> {
  const configPath = join(folder, "task.toml");
  const config = readHarborConfig(configPath);
  const instruction = readText(join(folder, "instruction.md")).replace(CANARY, "").trim();
  if (!instruction) {
    throw new UserError(`${join(folder, "instruction.md")} is empty.`, { fix: "Write in it what the Actor is to do." });
  }
  const context = join(folder, "environment");
  // A project's environment is the user's plain files, among which this name means nothing.
  if (!config.metadata?.rsi && existsSync(join(context, "docker-compose.yaml"))) {
    throw new UserError(`${folder} uses Compose, which rsi does not support.`, { fix: "Leave this task out." });
  }

  const { environment: settings = {} } = config;
  const base = loadEnvironment(existsSync(context) ? { path: context } : undefined, settings.docker_image);
  const overlay = join(folder, "files");
  const environment: Environment = {
    ...base,
    files: config.metadata?.rsi?.files && isFolder(overlay) ? [...base.files, { path: overlay }] : base.files,
    workdir: settings.workdir,
    variables: resolveVariables(configPath, settings.env),
    network: settings.network_mode ? settings.network_mode === "public" : (settings.allow_internet ?? false),
    cpus: settings.cpus,
    memoryMb: memoryMbOf(settings),
  };

  const script = (
    part: string,
    name: string,
    variables?: Record<string, string>,
    seconds?: number,
  ): SealedScript | undefined => {
    if (!existsSync(join(folder, part))) return undefined;
    const text = readText(join(folder, part, name), 16);
    const timeoutMs = (seconds ?? SCRIPT_TIMEOUT_SECONDS) * 1000;
    return {
      folder: join(folder, part),
      mount: `/${part}`,
      name,
      text,
      variables: resolveVariables(configPath, variables),
      timeoutMs,
    };
  };
  const grader = script("tests", "test.sh", config.verifier?.env, config.verifier?.timeout_sec);
  const solution = script("solution", "solve.sh", config.solution?.env, config.agent?.timeout_sec);
  return defineTask({
    name: basename(folder),
    folder,
    instruction,
    environment,
    writtenBy: config.metadata?.rsi?.written_by,
    timeoutMs: config.agent?.timeout_sec && config.agent.timeout_sec * 1000,
    grade: grader && ((sandbox, signal) => grade(sandbox, grader, signal)),
    solve: solution && ((sandbox, signal) => solve(sandbox, solution, signal)),
    async sealedTexts() {
      const parts = [grader, solution].map((part) => (part ? readFolder({ path: part.folder }) : []));
      return (await Promise.all(parts)).flat().map(({ content }) => content.toString());
    },
  });
}
