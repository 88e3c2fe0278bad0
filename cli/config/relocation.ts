import { existsSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import type { NamedArm } from "../../runtime/evaluate/arms.ts";
import type { Invocation } from "../runs/invocation.ts";
import { type Config, SETTINGS, type SettingName } from "./config.ts";

/** Where a path that was recorded while the workspace was at `before` lies now that the workspace is at `now`. */
export function relocatePath(path: string, before: string | undefined, now: string): string {
  if (before === undefined || before === now) return path;
  const steps = relative(before, path);
  const moved = resolve(now, steps);
  const levelsUp = steps.split(sep).filter((step) => step === "..").length;
  if (levelsUp === 0) return moved;
  // A path outside the workspace has moved with it only if a folder that holds both was renamed or moved.
  const tailOf = (folder: string): string => folder.split(sep).slice(-levelsUp).join(sep);
  return !existsSync(path) && existsSync(moved) && tailOf(before) === tailOf(now) ? moved : path;
}

/** A recorded invocation, with its paths as they are for a workspace that may have been moved or copied since. */
export function relocate(invocation: Invocation, workspace: string): Invocation {
  const move = (path: string): string => relocatePath(path, invocation.workspace, workspace);
  const moveAll = (config: Config = {}): Config =>
    Object.fromEntries(
      Object.entries(config).map(([name, value]) => [
        name,
        SETTINGS[name as SettingName]?.type === "path" ? move(`${value}`) : value,
      ]),
    );
  const moveArm = ({ memory, program, ...arm }: NamedArm): NamedArm => ({
    ...arm,
    memory: typeof memory === "string" ? memory : { path: move(memory.path) },
    program: program && move(program),
  });
  // Release 0.1.0 recorded the agent beside the config.
  const { config, flags, out, arms, agent } = invocation as Invocation & { agent?: string };
  return {
    ...invocation,
    workspace,
    config: moveAll({ ...(agent && { agent }), ...config }),
    flags: moveAll(flags),
    out: out && move(out),
    arms: arms && { ...arms, arms: arms.arms?.map(moveArm) },
  };
}
