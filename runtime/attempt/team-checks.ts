import { uniqBy } from "es-toolkit/array";
import pLimit from "p-limit";
import type { Feedback } from "../../audits/journal/feedback.ts";
import { UserError } from "../../primitives/errors.ts";
import { runProgram } from "../../roles/tools/run-program.ts";
import { type Environment, foldersOf, type Sandbox } from "../../sandbox/contract.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";
import type { SandboxHost } from "../run/run.ts";
import { environmentFor } from "./candidate.ts";
import { alteredFiles, hashCheckFiles, putBack } from "./check-files.ts";

const TIMEOUT_MS = 600_000;
const MAX_OUTPUT_BYTES = 6000;
const MAX_NAMED = 10;

/** Runs the commands of `--check`. Resolves to a report on each that fails. */
async function failuresIn({ settings, secrets, signal }: SandboxHost, sandbox: Sandbox): Promise<string[]> {
  const limits = {
    timeoutMs: Math.max(TIMEOUT_MS, settings.stepTimeoutSeconds * 1000),
    maxOutputBytes: MAX_OUTPUT_BYTES,
    signal,
  };
  const failures = [];
  for (const code of settings.check ?? []) {
    const { ending, text } = await runProgram(sandbox, { language: "bash", code, ...limits }, secrets);
    // The file that held a long output goes with the sandbox.
    if (ending !== "exit 0")
      failures.push(secrets.mask(`$ ${code}\n${text.replace(/; the whole output is in \S+/, "")}`));
  }
  return failures;
}

/** A check that fails before any work would fail every candidate, so it is refused before a model is paid. */
export async function requirePassingChecks(host: SandboxHost, environments: readonly Environment[]): Promise<void> {
  const { backend, settings } = host;
  if (!settings.check?.length) return;
  if (!backend.capabilities.canFork)
    throw new UserError(
      `--check needs a second, untouched sandbox, and ${backend.name} cannot start one beside the Actor's.`,
      { fix: "Leave out --check." },
    );
  const distinct = settings.acceptFailingChecks ? [] : uniqBy(environments, (one) => JSON.stringify(one));
  const failures = await pLimit(settings.concurrency).map(distinct, async (environment) => {
    await using sandbox = await startFresh(backend, environmentFor(host, environment), {
      isBrief: true,
      signal: host.signal,
    });
    const place = foldersOf(environment).at(-1)?.path ?? environment.image;
    return (await failuresIn(host, sandbox)).map((failure) => `${place ? ` of ${place}` : ""}:\n${failure.trimEnd()}`);
  });
  const [first] = failures.flat();
  if (!first) return;
  throw new UserError(`A check already fails on the untouched environment${first}`, {
    fix: "Mend the check or the environment. If the tasks are meant to make it pass, add --accept-failing-checks.",
  });
}

/**
 * Runs the checks on a candidate as it was left. If they pass, and the Actor has changed files that belong to them, they
 * run again with those files put back. So an edit can add to the checks, and cannot make them pass.
 */
export async function runTeamChecks(
  host: SandboxHost,
  { environment, openView }: { environment: Environment; openView(): Promise<Sandbox> },
): Promise<Feedback> {
  const { backend, settings } = host;
  const fail = (...report: string[]): Feedback => ({ source: "check", verdict: "fail", report: report.join("\n\n") });
  let left: ReadonlyMap<string, string>;
  {
    await using view = await openView();
    left = await hashCheckFiles(view, settings);
    const failures = await failuresIn(host, view);
    if (failures.length > 0) return fail(...failures);
  }
  await using untouched = await startFresh(backend, environmentFor(host, environment), { isBrief: true });
  const altered = alteredFiles(await hashCheckFiles(untouched, settings), left);
  if (altered.length > 0) {
    await using view = await openView();
    await putBack(altered, { from: untouched, to: view });
    const failures = await failuresIn(host, view);
    const names = `${altered.slice(0, MAX_NAMED).join(", ")}${altered.length > MAX_NAMED ? " and more" : ""}`;
    if (failures.length > 0)
      return fail(
        `The work changed files that belong to the checks (${names}). With those as they were, this fails:`,
        ...failures,
      );
  }
  return {
    source: "check",
    verdict: "pass",
    report: `These passed:\n${settings.check?.map((code) => `$ ${code}`).join("\n")}`,
  };
}
