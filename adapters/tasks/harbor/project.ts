import { constants } from "node:fs";
import { cp, lstat, mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { type TreeFile, writeFiles } from "../../../primitives/files.ts";
import { resolved } from "../../../sandbox/archive.ts";
import { type Environment, type Folder, foldersOf } from "../../../sandbox/contract.ts";
import { PROJECT_FORMAT } from "./task-toml.ts";

export interface ProjectDraft {
  instruction: string;
  environment: Environment;
  files: readonly TreeFile[];
  /** The model that wrote it. */
  writtenBy: string;
}

/**
 * Saves a project as a task folder that stands alone. The project's own files stay apart
 * from the environment's, in `files/`, so that a Dockerfile's image is not built again for each project.
 */
export async function saveProject(
  folder: string,
  { instruction, environment, files, writtenBy }: ProjectDraft,
): Promise<void> {
  const [base, overlay] = foldersOf(environment);
  await writeFiles(join(folder, "files"), files);
  if (overlay) await copy(overlay, join(folder, "files"));
  if (base) await copy(base, join(folder, "environment"));
  const { isLogin, setup, guide, guest, user, healthCheck: check } = environment;
  const config = {
    schema_version: "1.4",
    metadata: {
      rsi: {
        version: PROJECT_FORMAT,
        files: "files",
        written_by: writtenBy,
        git: base?.hasFreshGit || undefined,
        login_shell: isLogin,
        setup,
        guide,
        guest,
      },
    },
    agent: user && { user },
    environment: {
      docker_image: environment.image,
      workdir: environment.workdir,
      network_mode: environment.network ? "public" : "no-network",
      cpus: environment.cpus,
      memory_mb: environment.memoryMb,
      env: environment.variables,
      healthcheck: check && {
        command: check.command,
        interval_sec: check.intervalMs / 1000,
        timeout_sec: check.timeoutMs / 1000,
        start_period_sec: check.startPeriodMs / 1000,
        start_interval_sec: check.startIntervalMs / 1000,
        retries: check.retries,
      },
    },
  };
  await writeFile(join(folder, "task.toml"), `${stringify(config)}\n`);
  await writeFile(join(folder, "instruction.md"), `${instruction.trim()}\n`);
}

/** Entry by entry, since the workspace that holds `target` may lie inside the folder. Nothing is overwritten. */
async function copy(folder: Folder, target: string): Promise<void> {
  const { path, without } = resolved(folder);
  const filter = (source: string): Promise<boolean> =>
    lstat(source).then((entry) => entry.isFile() || entry.isDirectory() || entry.isSymbolicLink());
  await mkdir(target, { recursive: true });
  for (const name of await readdir(path)) {
    const source = join(path, name);
    if (without.includes(source)) continue;
    if (without.some((left) => left.startsWith(`${source}/`)))
      await copy({ path: source, without }, join(target, name));
    else
      await cp(source, join(target, name), {
        recursive: true,
        force: false,
        filter,
        verbatimSymlinks: true,
        mode: constants.COPYFILE_FICLONE,
      });
  }
}
