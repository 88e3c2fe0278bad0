import { describeUsage } from "../../audits/evaluation/wording.ts";
import { deepCurriculumId, type Plan } from "../../audits/journal/plan.ts";
import { RunState } from "../../audits/journal/run-state.ts";
import { statusOf } from "../../audits/workspace/claims.ts";
import type { Workspace } from "../../audits/workspace/workspace.ts";
import { UserError } from "../../primitives/errors.ts";
import { oneLine, short } from "../../primitives/text.ts";
import type { ExploreResult } from "../../runtime/explore/exploration-plan.ts";
import { describeGraderOutputs } from "../output/grader-text.ts";
import type { RunOutput } from "../output/result-text.ts";
import { describeGate, describeLeaks } from "../output/run-text.ts";
import { type OutputFlags, paint, present, table } from "../output/terminal.ts";
import { describeAgentSteps, readAgentSteps } from "../output/trajectory-text.ts";
import { describeResult } from "../runs/run-kinds.ts";
import { workspaceAt } from "../wiring/workspaces.ts";
import { exportFiles, exportRecording, type FolderFormat } from "./run-exports.ts";

export async function runs(
  names: string[],
  flags: OutputFlags & { export?: "recording" | FolderFormat; out?: string },
): Promise<void> {
  const workspace = workspaceAt();
  const [run, ...others] = names.map((name) => workspace.findRun(name));
  if (flags.export === "recording" && run) return exportRecording(workspace, [run, ...others], flags);
  if (flags.export && flags.export !== "recording" && run && others.length === 0)
    return exportFiles(workspace, run, flags.export, flags);
  if (flags.export || flags.out || others.length > 0) {
    throw new UserError(
      flags.export && !run
        ? "--export needs a run to export."
        : others.length > 0
          ? "Only a recording can be made of several runs."
          : "--out says where an export goes, and there is no --export.",
      {
        fix: "Use `rsi runs`, `rsi runs RUN`, `rsi runs RUN --export atif`, or `rsi runs RUN... --export recording --out FILE`.",
      },
    );
  }
  return run ? show(workspace, run, flags) : list(workspace, flags);
}

function headOf(workspace: Workspace, run: string, { start, end, usage }: RunState) {
  const status = statusOf(workspace, run, end);
  return {
    run,
    kind: start?.kind ?? null,
    branch: start?.branch ?? null,
    status,
    started: start?.at ?? null,
    ended: end?.at ?? null,
    usage,
  };
}

async function list(workspace: Workspace, flags: OutputFlags): Promise<void> {
  const all: (ReturnType<typeof headOf> & { episodes: number })[] = [];
  for (const run of workspace.runs().reverse()) {
    const state = await RunState.read(workspace.journalOf(run));
    all.push({ ...headOf(workspace, run, state), episodes: state.episodes.size });
  }
  const rows = all.map(({ run, status, branch, episodes, usage }) => [
    run,
    status,
    branch,
    episodes,
    describeUsage(usage),
  ]);
  present(flags, { runs: all }, () =>
    all.length > 0 ? table([["run", "status", "branch", "episodes", "spending"], ...rows]) : "There are no runs yet.",
  );
}

async function show(workspace: Workspace, run: string, flags: OutputFlags): Promise<void> {
  const state = await RunState.read(workspace.journalOf(run));
  const { start, end, plans, leaks } = state;
  const head = headOf(workspace, run, state);
  const steps = await readAgentSteps(workspace.journalOf(run));
  const episodes = [...state.episodes.values()].map((episode) => ({
    ...episode,
    actions: steps.get(episode.id),
    usage: state.spending.of(episode.id),
  }));
  const detail = {
    ...head,
    sandbox: start?.sandbox,
    models: start?.models,
    agents: start?.agents,
    modelSettings: start?.modelSettings,
    servedBy: [...state.servedBy],
    settings: start?.settings,
    episodes,
    plans,
    leaks,
    result: end?.result ?? null,
  };
  present(flags, detail, () => {
    const models = [
      ...(start?.agents ?? []).map(({ name, version }) => `the agent ${name} ${version ?? ""}`.trim()),
      ...Object.entries(start?.models ?? {}).map(([role, model]) => `${role} ${model}`),
    ];
    const rows = episodes.map(
      ({ id, stage, verdict, source, reward, actorSteps, ending, commit, refused, error, suspended, usage }) => {
        const note =
          error ?? refused?.join(" ") ?? (suspended ? "suspended" : stage) ?? (ending === "done" ? "" : ending);
        return [
          id,
          verdict && source !== "verifier" ? `${verdict} (${source})` : verdict,
          reward,
          actorSteps,
          short(commit),
          describeUsage(usage),
          oneLine(note ?? "", 100),
        ];
      },
    );
    return [
      [
        paint("bold", `${run}: ${head.status}`),
        oneLine(
          `Started ${head.started} on ${start?.sandbox}${models.length > 0 ? `, with ${models.join(", ")}` : ""}.`,
        ),
        `Spending: ${describeUsage(state.usage)}.`,
        ...Object.entries(state.spending.total.byRole).map(([role, usage]) => `  ${role}: ${describeUsage(usage)}`),
        ...(state.servedBy.size > 0 ? [oneLine(`Served by: ${[...state.servedBy].join(", ")}.`)] : []),
        oneLine(`Journal: ${workspace.journalOf(run)}`),
      ].join("\n"),
      (start?.kind === "eval" || start?.kind === "bisect") && end
        ? describeResult(end.result as RunOutput)
        : table([["episode", "verdict", "reward", "steps", "commit", "spending", ""], ...rows]),
      ...episodes.flatMap(({ id, actions, graderOutputs }) => [
        ...describeAgentSteps(id, actions),
        ...describeGraderOutputs(id, graderOutputs),
      ]),
      ...plans.map((plan, index) =>
        describePlan(
          plan,
          plans.slice(0, index).filter(({ conversation }) => conversation === plan.conversation),
          state,
        ),
      ),
      ...describeGate((end?.result as Partial<ExploreResult> | undefined)?.gate),
      ...describeLeaks(leaks),
    ].join("\n\n");
  });
}

/** A plan, with how each hypothesis changed and which project tested which. */
function describePlan(
  { decision, rationale, projects, hypotheses, conversation }: RunState["plans"][number],
  earlier: readonly Plan[],
  { episodes, start }: RunState,
): string {
  const target = Object.keys(start?.tasks ?? {}).find((name) => deepCurriculumId(name) === conversation);
  const known = earlier.flatMap((plan) => plan.hypotheses);
  const changes = hypotheses.flatMap(({ id, claim, status, evidence }) => {
    const before = known.findLast((one) => one.id === id);
    const change = !before
      ? `new, ${status}`
      : before.status === status
        ? `still ${status}`
        : `${before.status} -> ${status}`;
    const fresh = evidence.filter((text) => !before?.evidence.includes(text));
    return [
      `  hypothesis ${id} (${change})${before?.claim === claim ? "" : `: ${oneLine(claim)}`}`,
      ...fresh.map((text) => `    evidence: ${oneLine(text)}`),
    ];
  });
  const set = projects.map(
    ({ id, tests = [] }) =>
      `  ${oneLine(`project ${id}${tests.length > 0 ? ` tests ${tests.join(", ")}` : ""}: ${episodes.get(id)?.verdict ?? "no verdict"}`)}`,
  );
  return [
    paint("bold", oneLine(`Plan ${earlier.length + 1}${target ? ` for ${target}` : ""}: ${decision}`)),
    `  ${oneLine(rationale)}`,
    ...changes,
    ...set,
  ].join("\n");
}
