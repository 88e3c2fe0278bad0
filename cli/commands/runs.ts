import type { Plan } from "../../audits/events.ts";
import { statusOf } from "../../audits/locks.ts";
import { Tally } from "../../audits/tally.ts";
import { describeUsage } from "../../audits/words.ts";
import type { Workspace } from "../../audits/workspace.ts";
import { UserError } from "../../errors.ts";
import type { ExploreResult } from "../../runtime/explore.ts";
import { oneLine, short } from "../../text.ts";
import { workspaceAt } from "../here.ts";
import { describeGraderOutputs } from "../report/graders.ts";
import { describeResult, type Outcome } from "../report/results.ts";
import { describeGate, describeLeaks } from "../report/words.ts";
import { type OutputFlags, paint, present, table } from "../terminal.ts";
import type { FolderFormat } from "./run-exports.ts";
import { exportFiles, exportRecording } from "./run-exports.ts";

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
    throw new UserError("That is not a way to call rsi runs.", {
      fix: "Use `rsi runs`, `rsi runs RUN`, `rsi runs RUN --export atif`, or `rsi runs RUN... --export recording --out FILE`.",
    });
  }
  return run ? show(workspace, run, flags) : list(workspace, flags);
}

function headOf(workspace: Workspace, run: string, { start, end, usage }: Tally) {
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
    const tally = await Tally.read(workspace.journalOf(run), [
      "run.started",
      "run.resumed",
      "run.ended",
      "episode.started",
      "model.replied",
    ]);
    all.push({ ...headOf(workspace, run, tally), episodes: tally.episodes.size });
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
  const tally = await Tally.read(workspace.journalOf(run));
  const { start, end, plans, leaks } = tally;
  const head = headOf(workspace, run, tally);
  const episodes = [...tally.episodes.values()].map((episode) => ({
    ...episode,
    usage: tally.spending.of(episode.id),
  }));
  const detail = {
    ...head,
    sandbox: start?.sandbox,
    models: start?.models,
    modelSettings: start?.modelSettings,
    servedBy: [...tally.servedBy],
    settings: start?.settings,
    episodes,
    plans,
    leaks,
    result: end?.result ?? null,
  };
  present(flags, detail, () => {
    const models = Object.entries(start?.models ?? {}).map(([role, model]) => `${role} ${model}`);
    const rows = episodes.map(
      ({ id, stage, verdict, reward, actorSteps, ending, commit, refused, error, suspended, usage }) => {
        const note =
          error ?? refused?.join(" ") ?? (suspended ? "suspended" : stage) ?? (ending === "done" ? "" : ending);
        return [id, verdict, reward, actorSteps, short(commit), describeUsage(usage), oneLine(note ?? "", 100)];
      },
    );
    return [
      [
        paint("bold", `${run}: ${head.status}`),
        oneLine(
          `Started ${head.started} on ${start?.sandbox}${models.length > 0 ? `, with ${models.join(", ")}` : ""}.`,
        ),
        `Spending: ${describeUsage(tally.usage)}.`,
        ...Object.entries(tally.spending.total.byRole).map(([role, usage]) => `  ${role}: ${describeUsage(usage)}`),
        ...(tally.servedBy.size > 0 ? [oneLine(`Served by: ${[...tally.servedBy].join(", ")}.`)] : []),
        oneLine(`Journal: ${workspace.journalOf(run)}`),
      ].join("\n"),
      (start?.kind === "eval" || start?.kind === "bisect") && end
        ? describeResult(end.result as Outcome)
        : table([["episode", "verdict", "reward", "steps", "commit", "spending", ""], ...rows]),
      ...episodes.flatMap(({ id, graderOutputs }) => describeGraderOutputs(id, graderOutputs)),
      ...plans.map((plan, index) =>
        describePlan(
          plan,
          plans.slice(0, index).filter(({ conversation }) => conversation === plan.conversation),
          tally,
        ),
      ),
      ...describeGate((end?.result as Partial<ExploreResult> | undefined)?.gate),
      ...describeLeaks(leaks),
    ].join("\n\n");
  });
}

/** A plan, with how each hypothesis changed and which project tested which. */
function describePlan(
  { decision, rationale, projects, hypotheses, conversation }: Tally["plans"][number],
  earlier: readonly Plan[],
  { episodes }: Tally,
): string {
  const target = /^deep\/(.*)\.plans\//s.exec(conversation)?.[1];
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
