import { resolve } from "node:path";
import { uniq } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { isOutside, parseAgent } from "../../adapters/agents/choice.ts";
import { UserError } from "../../primitives/errors.ts";
import { resolveCommit } from "../../sandbox/files/repository.ts";
import { parseArms } from "../config/arm-flags.ts";
import { type Config, spelled } from "../config/config.ts";
import { configure, flagsIn } from "../config/rsi-toml.ts";
import { requireEmptyFolder } from "../output/destinations.ts";
import type { OutputFlags } from "../output/terminal.ts";
import { dryRun } from "../runs/dry-run.ts";
import type { Invocation } from "../runs/invocation.ts";
import { conclude, launch } from "../runs/launch.ts";
import { type BranchFlag, workspaceFor } from "../wiring/workspaces.ts";

type Flags = Config & OutputFlags & BranchFlag & { dryRun?: boolean };

async function start(
  flags: Flags,
  asked: Omit<Invocation, "config">,
  adjust = (config: Config): Config => config,
): Promise<void> {
  const workspace = workspaceFor(flags);
  const invocation = {
    ...asked,
    branch: flags.branch,
    config: adjust(configure(workspace.folder, flags)),
    flags: flagsIn(flags),
  };
  const agents = [invocation.config.agent, ...(asked.arms?.arms ?? []).map(({ agent }) => agent)];
  if (flags.agentProgram && !agents.some((name) => isOutside(parseAgent(name))))
    throw new UserError("--agent-program is for an outside agent, and none is named.", {
      fix: "Add --agent claude-code, codex or command:COMMAND.",
    });
  if (flags.dryRun) await dryRun(workspace, invocation, flags);
  else conclude(flags, await launch(workspace, invocation));
}

export function explore({
  broad,
  deep,
  tasks,
  from,
  ...flags
}: Flags & { broad?: boolean; deep?: boolean; from?: string }): Promise<void> {
  if (Boolean(broad) === Boolean(deep)) {
    throw new UserError("An exploration is either broad or deep.", {
      fix: "Pass --broad to practise towards a goal, or --deep to work on targets.",
    });
  }
  if (from !== undefined && flags.branch === undefined) {
    throw new UserError("--from starts a branch, and none is named.", { fix: "Add --branch NAME." });
  }
  const kind = broad ? "broad" : "deep";
  const foreign = [
    ...(broad ? (["cycles", "afterPass"] as const) : (["projects"] as const)),
    ...(deep || tasks || flags.projectsFrom
      ? (["environment", "include", "image", "ref", "setup", "dockerfile"] as const)
      : []),
  ];
  const misplaced = foreign.find((name) => flags[name] !== undefined);
  if (misplaced) {
    throw new UserError(`--${spelled(misplaced, "-")} does not apply to this ${kind} exploration.`, {
      fix: "Leave it out. Tasks bring their own environments.",
    });
  }
  // An environment given by flag beats the environments of practice tasks that rsi.toml names.
  const adjust = (config: Config): Config =>
    flags.environment || flags.image || (flags.repo && !tasks) ? { ...config, practiceTasks: undefined } : config;
  return start({ ...flags, [broad ? "practiceTasks" : "targets"]: tasks }, { kind, from }, adjust);
}

export async function evaluate(
  flags: Flags & {
    frozen?: string[];
    arm?: string[];
    against?: string[];
    ablate?: string[];
    baseline: boolean;
    verifier: boolean;
    out?: string;
  },
): Promise<void> {
  const { frozen: snapshot, against, ablate, baseline, verifier, out } = flags;
  const named = flags.arm && (await parseArms(workspaceFor(flags), flags.arm));
  /** If every arm names a model and the run names none, the first arm's is the Verifier's. */
  function withModels(config: Config): Config {
    const model = config.model ?? (named?.every((arm) => arm.model) ? named[0]?.model : undefined);
    for (const arm of named ?? []) if (arm.model === model) arm.model = undefined;
    return { ...config, model, armModels: named && uniq(named.flatMap((arm) => arm.model ?? [])) };
  }
  const arms = { snapshot, against, ablate, baseline, arms: named };
  return start(flags, { kind: "eval", arms, verifier, out: out && resolve(out) }, withModels);
}

export async function bisect(flags: Flags & { good: string; bad?: string }): Promise<void> {
  const { good, bad = (await workspaceFor(flags).requireMemory()).ref } = flags;
  await start(flags, { kind: "bisect", range: { good, bad } });
}

export function run(flags: Flags & { frozen?: string; verifier: boolean; learn?: boolean }): Promise<void> {
  const { frozen: snapshot, verifier, repairs, learn } = flags;
  const misplaced = (["feedback", "check", "rules"] as const).find((name) => flags[name] !== undefined);
  if (misplaced && !learn)
    throw new UserError(`--${misplaced} is for learning, and this run does not learn.`, {
      fix: "Add --learn, or leave it out.",
    });
  // `repairs` in rsi.toml is meant for evaluations.
  return start(flags, { kind: "run", snapshot, verifier, learn }, (config) => ({ ...config, repairs }));
}

export function generate(flags: Flags & { count: number; out: string }): Promise<void> {
  requireEmptyFolder(flags.out);
  return start(flags, { kind: "generate", count: flags.count, out: resolve(flags.out) });
}

/** The same command again goes on with a run that was stopped. */
export async function fromGit(flags: Flags & { count: number; out: string; rewrite: boolean }): Promise<void> {
  const workspace = workspaceFor(flags);
  const [out, config] = [resolve(flags.out), configure(workspace.folder, flags)];
  const { resume, stoppedRuns } = await import("./resume.ts");
  const asked = {
    kind: "from-git",
    count: flags.count,
    out,
    rewrites: flags.rewrite && Boolean(config.model),
  } as const;
  const essence = ({ kind, count, out, rewrites, config }: Invocation): unknown[] => [
    ...[kind, count, out, rewrites],
    ...(["repo", "ref", "test", "setup", "image", "dockerfile", "split"] as const).map((name) => config[name]),
  ];
  const wanted = essence({
    ...asked,
    config: { ...config, ref: config.repo && resolveCommit(config.repo, config.ref) },
  });
  const stopped = (await stoppedRuns(workspace)).findLast(({ invocation }) => isEqual(essence(invocation), wanted));
  if (stopped && !flags.dryRun) return resume(stopped.run, flags);
  requireEmptyFolder(flags.out);
  return start(flags, asked);
}
