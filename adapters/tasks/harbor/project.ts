import { existsSync } from "node:fs";
import { mkdir, mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { stringify } from "smol-toml";
import { renameUnlessThere, type TreeFile, writeFiles } from "../../../primitives/files.ts";
import { type Environment, type Folder, foldersOf } from "../../../sandbox/contract.ts";
import { hashFolder } from "../../../sandbox/files/folder.ts";
import { copyFolder } from "../../../sandbox/files/fresh-git.ts";
import { isSmall } from "../../../sandbox/files/listing.ts";
import { prefixOf } from "../../../sandbox/files/repository.ts";
import { PROJECT_FORMAT } from "./task-toml.ts";

export interface ProjectDraft {
  instruction: string;
  environment: Environment;
  files: readonly TreeFile[];
  /** The model that wrote it. */
  writtenBy?: string;
  /** For a task from history: the commit that it asks for, and the seconds that its tests may take. */
  change?: string;
  testSeconds?: number;
}

/**
 * Saves a project as a task folder. Its own files stay apart from the environment's, in `files/`, so that an image is not
 * built again for each project. A repository is named, a large folder is kept once in `store`, and a small one is copied.
 */
export async function saveProject(folder: string, draft: ProjectDraft, store: string): Promise<void> {
  const { environment, files } = draft;
  const [base, overlay] = environment.files[0]?.commit ? environment.files : foldersOf(environment);
  await mkdir(folder, { recursive: true });
  if (overlay) await copyFolder(overlay, join(folder, "files"));
  for (const { path } of files) await rm(join(folder, "files", path), { force: true, recursive: true });
  await writeFiles(join(folder, "files"), files);
  if (base && !base.commit) await placeEnvironment(base, folder, store);
  await describeProject(folder, draft);
}

/** Gives a task its `environment/`. */
export async function placeEnvironment(source: Folder, task: string, store: string): Promise<void> {
  if (isSmall(source)) return copyFolder(source, join(task, "environment"));
  const kept = join(store, (await hashFolder(source)).slice(0, 24));
  if (!existsSync(kept)) {
    await mkdir(store, { recursive: true });
    const draft = await mkdtemp(join(store, "draft-"));
    await copyFolder(source, draft)
      .then(() => renameUnlessThere(draft, kept))
      .finally(() => rm(draft, { recursive: true, force: true }));
  }
  await symlink(relative(await realpath(task), await realpath(kept)), join(task, "environment"));
}

/** Writes its `task.toml` and `instruction.md`. */
export async function describeProject(
  folder: string,
  { instruction, environment, writtenBy, change, testSeconds }: Omit<ProjectDraft, "files">,
): Promise<void> {
  const { isLogin, setup, guide, guest, user, healthCheck: check } = environment;
  const [base] = foldersOf(environment);
  const repository = base?.commit && {
    paths: [relative(await realpath(folder), base.path), base.path],
    folder: prefixOf(base.path) || undefined,
    commit: base.commit,
    without: base.without?.map((path) => relative(base.path, path)),
    dockerfile: environment.dockerfile,
    setup: environment.install,
  };
  const config = {
    schema_version: "1.4",
    metadata: {
      rsi: {
        version: repository ? PROJECT_FORMAT : 1,
        files: "files",
        written_by: writtenBy,
        git: (!repository && base?.hasFreshGit) || undefined,
        repository,
        change,
        login_shell: isLogin,
        setup,
        guide,
        guest,
      },
    },
    agent: user && { user },
    verifier: testSeconds && { timeout_sec: testSeconds },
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
