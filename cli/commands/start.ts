import { UserError } from "../../errors.ts";
import type { Agent } from "../../runtime/episode.ts";
import { configure, flagsIn } from "../config.ts";
import { dryRun } from "../dry-run.ts";
import { workspaceAt } from "../here.ts";
import type { Invocation } from "../jobs.ts";
import { conclude, launch } from "../launch.ts";
import { type Config, spelled } from "../options.ts";
import type { OutputFlags } from "../terminal.ts";

type Flags = Config & OutputFlags & { dryRun?: boolean };

async function start(
  flags: Flags,
  asked: Omit<Invocation, "config">,
  adjust = (config: Config): Config => config,
): Promise<void> {
  const workspace = workspaceAt();
  const invocation = { ...asked, config: adjust(configure(workspace.folder, flags)), flags: flagsIn(flags) };
  if (flags.dryRun) await dryRun(workspace, invocation, flags);
  else conclude(flags, await launch(workspace, invocation));
}

export function explore({ broad, deep, tasks, ...flags }: Flags & { broad?: boolean; deep?: boolean }): Promise<void> {
  if (Boolean(broad) === Boolean(deep)) {
    throw new UserError("An exploration is either broad or deep.", {
      fix: "Pass --broad to practise towards a goal, or --deep to work on targets.",
    });
  }
  const kind = broad ? "broad" : "deep";
  const foreign = [
    ...(broad ? (["cycles", "afterPass"] as const) : (["projects"] as const)),
    ...(deep || tasks ? (["environment", "image"] as const) : []),
  ];
  const misplaced = foreign.find((name) => flags[name] !== undefined);
  if (misplaced) {
    throw new UserError(`--${spelled(misplaced, "-")} does not apply to this ${kind} exploration.`, {
      fix: "Leave it out. Tasks bring their own environments.",
    });
  }
  // An environment given by flag beats the environments of practice tasks that rsi.toml names.
  const adjust = (config: Config): Config =>
    flags.environment || flags.image ? { ...config, practiceTasks: undefined } : config;
  return start({ ...flags, [broad ? "practiceTasks" : "targets"]: tasks }, { kind }, adjust);
}

export function evaluate(flags: Flags & { frozen: string; baseline: boolean }): Promise<void> {
  return start(flags, { kind: "eval", snapshot: flags.frozen, baseline: flags.baseline });
}

export function run(flags: Flags & { agent: Agent; frozen?: string; verifier: boolean }): Promise<void> {
  const { agent, frozen: snapshot, verifier, repairs } = flags;
  return start(flags, { kind: "run", agent, snapshot, verifier }, (config) => ({ ...config, repairs }));
}
