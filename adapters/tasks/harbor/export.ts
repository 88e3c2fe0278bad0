import { createWriteStream, existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { stringify } from "smol-toml";
import { UserError } from "../../../primitives/errors.ts";
import { DEFAULT_IMAGE, DEFAULT_WORKDIR, type Environment } from "../../../sandbox/contract.ts";
import { readListed, streamArchive } from "../../../sandbox/files/folder.ts";
import { copyFolder, openForSandbox } from "../../../sandbox/files/fresh-git.ts";
import { listFolder } from "../../../sandbox/files/listing.ts";
import { readToml } from "../../input-files.ts";
import type { Task } from "../task.ts";
import { writeWhole } from "./publish.ts";
import type { HarborConfig } from "./task-toml.ts";

/** Writes a task so that it needs nothing outside its folder. One that `rsi` wrote gets a Dockerfile, since Harbor does not read `[metadata.rsi]`. */
export function exportTask(task: Task, out: string): Promise<void> {
  if (!task.folder || task.environment.guest)
    throw new UserError(`The task ${task.name} belongs to a benchmark, and has no form in Harbor.`, {
      fix: "Leave it out with --only '!NAME'.",
    });
  return writeWhole(out, task.name, async (folder) => {
    const config = readToml(join(task.folder, "task.toml")) as HarborConfig;
    const [source, context] = [join(task.folder, "environment"), join(folder, "environment")];
    const { rsi, ...metadata } = config.metadata ?? {};
    await copyFolder({ path: task.folder, without: [source, ...(rsi ? [join(task.folder, "files")] : [])] }, folder);
    if (!rsi) return existsSync(source) ? copyFolder({ path: source }, context) : undefined;
    await writeBuildContext(task.environment, context);
    const { docker_image: _image, ...environment } = config.environment ?? {};
    await writeFile(join(folder, "task.toml"), `${stringify({ ...config, metadata, environment })}\n`);
    // Harbor has no guide, so the roles learn from the instruction how to work here.
    await writeFile(
      join(folder, "instruction.md"),
      `${[task.instruction, task.environment.guide].filter(Boolean).join("\n\n")}\n`,
    );
  });
}

async function writeBuildContext(environment: Environment, context: string): Promise<void> {
  const { build, dockerfile = "Dockerfile", image = DEFAULT_IMAGE, files, install, workdir } = environment;
  await mkdir(context);
  const lines = [`FROM ${image}`];
  if (build) {
    const listing = listFolder(build);
    const [own, ignored] = await Promise.all(
      [dockerfile, ".dockerignore"].map(
        async (name) => (await readListed(listing.filter(({ path }) => path === name)))[0]?.content ?? "",
      ),
    );
    await copyFolder(build, context);
    // Either may be a link, which must not be written through.
    for (const name of ["Dockerfile", ".dockerignore"]) await rm(join(context, name), { force: true });
    await writeFile(join(context, ".dockerignore"), `${ignored}\n!rsi-files-*.tar\n`);
    lines[0] = `${own}`.trimEnd();
  }
  if (workdir || !/^\s*WORKDIR\s/im.test(`${lines[0]}`))
    lines.push(`WORKDIR ${posix.normalize(workdir ?? DEFAULT_WORKDIR)}`);
  for (const [index, folder] of files.entries()) {
    const name = `rsi-files-${index}.tar`;
    await pipeline(streamArchive(openForSandbox(folder)), createWriteStream(join(context, name), { flags: "wx" }));
    lines.push(
      `ADD ${name} ./`,
      ...(index === 0 && install ? [`RUN ${JSON.stringify(["bash", "-ec", install])}`] : []),
    );
  }
  await writeFile(join(context, "Dockerfile"), `${lines.join("\n")}\n`);
}
