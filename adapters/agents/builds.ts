import { execFile } from "node:child_process";
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { renameUnlessThere } from "../../primitives/files.ts";
import { cacheFolder } from "../../primitives/installation.ts";
import type { Folder } from "../../sandbox/contract.ts";
import { folderOfProgram } from "../../sandbox/files/listing.ts";
import { type Agent, isOutside, type OutsideAgent } from "./choice.ts";
import type { Build, Platform } from "./description.ts";

type Maker = NonNullable<OutsideAgent["maker"]>;

export interface BuildOptions {
  /** The host's own, for npm and for the place of the cache. */
  variables?: Readonly<Record<string, string | undefined>>;
  signal?: AbortSignal;
  /** Hears that a download begins. */
  onFetch?(spec: string): void;
}

/** The files of an agent for one kind of sandbox. Undefined for a command that the image has to hold. */
export async function buildOf(
  { maker, program, version }: OutsideAgent,
  platform: Platform,
  options: BuildOptions,
): Promise<Build | undefined> {
  if (!program) return maker?.buildAround(await fetchBuild(maker, platform, version ?? maker.version, options));
  return maker ? maker.buildAround(executableAt(realProgram(program), maker, platform)) : commandBuild(program);
}

/** The files that --agent-program gives a command. They are the user's own, and so may hold anything. */
export function commandFilesOf(agent: Agent): Folder[] {
  return isOutside(agent) && agent.program && !agent.maker ? [folderOfProgram(commandBuild(agent.program))] : [];
}

function commandBuild(program: string): Build {
  const path = realProgram(program);
  const [folder, paths] = statSync(path).isDirectory() ? [path, readdirSync(path)] : [dirname(path), [basename(path)]];
  return { folder, paths, entry: "" };
}

function realProgram(program: string): string {
  if (existsSync(program)) return realpathSync(program);
  throw new UserError(`There is no agent's program at ${program}.`, {
    fix: "Give --agent-program the path of a Linux build, or leave it out.",
  });
}

/** What npm puts on PATH is only a launcher. The build is in another package, which is installed with it. */
function executableAt(path: string, maker: Maker, platform: Platform): string {
  const isFolder = statSync(path).isDirectory();
  if (!isFolder && !path.includes(`/${maker.package}/bin/`)) return path;
  const { name } = maker.buildPackage(platform, maker.version);
  const installed = (createRequire(join(path, "index.js")).resolve.paths(name) ?? []).map((one) => join(one, name));
  const found = [path, ...installed].map((one) => join(one, maker.executable(platform))).find(existsSync);
  if (found) return realpathSync(found);
  throw new UserError(`${path} comes with no build for Linux on ${platform.cpu}.`, {
    fix: `Give --agent-program the executable in the package ${name}, or leave it out to have that fetched.`,
  });
}

/** Resolves to the executable. npm checks the package's hash, and knows the user's registry and proxy. */
async function fetchBuild(
  maker: Maker,
  platform: Platform,
  version: string,
  { variables, signal, onFetch }: BuildOptions,
): Promise<string> {
  const { name, spec } = maker.buildPackage(platform, version);
  const folder = join(cacheFolder(variables), "agents", `${basename(name)}-${version}`);
  if (!existsSync(folder)) {
    onFetch?.(spec);
    await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
    const draft = await mkdtemp(`${folder}.draft-`);
    // Without --force, npm refuses a Linux build on another system.
    const flags = ["--force", "--ignore-scripts", "--no-save", "--no-audit", "--no-fund", "--loglevel=error"];
    try {
      await promisify(execFile)("npm", ["install", "--prefix", draft, ...flags, spec], {
        cwd: draft,
        env: variables,
        signal,
      });
      await renameUnlessThere(join(draft, "node_modules", name), folder);
    } catch (cause) {
      throw new UserError(
        `npm could not fetch ${spec}: ${messageOf(cause).split("\n").slice(1, 4).join(" ") || messageOf(cause)}`,
        {
          fix: "Check the version and your network, or give a Linux build with --agent-program.",
          cause,
        },
      );
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
  return join(folder, maker.executable(platform));
}
