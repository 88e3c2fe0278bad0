import type { Model } from "../adapters/models/model.ts";
import { maxCostUsd } from "../adapters/models/prices.ts";
import { isLoopback } from "../adapters/models/registry.ts";
import type { Task } from "../adapters/tasks/task.ts";
import { MIN_KNOWN_LENGTH } from "../audits/secrets.ts";
import { UserError } from "../errors.ts";
import type { Backend, View } from "../sandbox/contract.ts";
import { viewOn } from "../sandbox/lifecycle.ts";
import type { Variables } from "../sandbox/variables.ts";
import { hostNamesIn } from "../sandbox/variables.ts";
import type { RunOptions } from "./run.ts";
import type { Settings } from "./settings.ts";

/** What a run does with its tasks besides attempting them. */
export interface Uses {
  grades?: boolean;
  solves?: boolean;
}

/** The variables that a task cannot do without, by the host's names. */
export function hostNamesOf({ environment, grader, solutionVariables }: Task, { grades, solves }: Uses): string[] {
  const tables = [
    environment.variables,
    ...(grades ? [grader?.variables, grader?.environment?.variables] : []),
    ...(solves ? [solutionVariables] : []),
  ];
  return [...new Set(tables.flatMap(hostNamesIn))];
}

/** Rejects with `UserError` if a task needs something of the host that it will not get. */
export async function requireHostFor(tasks: readonly Task[], uses: Uses, hostVariables: Variables = {}): Promise<void> {
  for (const task of tasks) {
    const missing = hostNamesOf(task, uses).find((name) => !Object.hasOwn(hostVariables, name));
    if (missing) {
      throw new UserError(`The task ${task.name} asks for the host's variable ${missing}.`, {
        fix: `If it may have that, set the variable and pass --pass-env ${missing}.`,
      });
    }
    if (uses.grades) await task.grader?.check?.();
  }
}

export function requireView({ name, capabilities }: Backend, asked: View | undefined): void {
  if (viewOn(capabilities, asked)) return;
  if (asked)
    throw new UserError(`${name} has no ${asked} view here.`, {
      fix: `Leave out --verifier-view, or give one of: ${capabilities.views.join(", ")}.`,
    });
  throw new UserError(
    `${name} cannot protect the candidate from the Verifier: its provider has no snapshots, and its guest cannot make private namespaces.`,
    {
      fix: "Use a provider with snapshots, let the guest's user run `sudo unshare`, or accept that with --verifier-view unprotected.",
    },
  );
}

/** How many attempts a back end that cannot fork can hold at once. All the tries of one wait for the choice among them. */
export function concurrencyOn({ name, capabilities: { machines } }: Backend, asked: number, tries: number): number {
  if (machines === undefined) return asked;
  if (machines >= tries) return Math.min(asked, Math.floor(machines / tries));
  throw new UserError(`${tries} parallel tries need as many machines, and ${name} has ${machines}.`, {
    fix: "Add machines, or scale with sequential:K.",
  });
}

/** Refuses a run whose cost nothing would cap. `given` are the budgets that the user has set. */
export async function requirePrices(
  models: readonly Pick<Model, "name" | "settings">[],
  given: { maxCostUsd?: number; maxTokens?: number } = {},
): Promise<void> {
  for (const model of models) {
    const { baseUrl } = model.settings ?? {};
    const isHosted = baseUrl !== undefined && !isLoopback(baseUrl);
    const needsPrice = given.maxCostUsd !== undefined || (isHosted && given.maxTokens === undefined);
    if (!needsPrice || (await maxCostUsd(model, 1, 1)) !== null) continue;
    const [problem, otherWay] =
      given.maxCostUsd === undefined
        ? ["Nothing would cap the cost", "Pass --max-tokens N"]
        : ["--max-cost cannot be kept", "Use --max-tokens in its place"];
    throw new UserError(`${problem}, since the price of ${model.name} is unknown.`, {
      fix: `${otherWay}, or give the dollars for a million tokens in rsi.toml: prices.${JSON.stringify(model.name)} = { input = IN, output = OUT, cache_read = READ, cache_write = WRITE }`,
    });
  }
}

export function requireMaskable(variables: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(variables)) {
    if (!/^[A-Za-z_]\w*$/.test(name))
      throw new UserError("A secret's name is not the name of a variable.", {
        fix: "Give the name alone, as in --secret TOOL_TOKEN.",
      });
    if (value.length < MIN_KNOWN_LENGTH) {
      throw new UserError(
        `The secret ${name} ${value ? `has fewer than ${MIN_KNOWN_LENGTH} characters, too few to mask` : "is not set"}.`,
        {
          fix: `Export ${name} with its real value, or put it in the workspace's .env.`,
        },
      );
    }
  }
}

/** A grader runs the Actor's code, which could send a secret out. So a network that only a default gives needs the user's word. */
export function requireGraderNetworkChoice(
  tasks: readonly Task[],
  { graderNetwork, network }: Partial<Settings>,
  secretVariables: Variables,
): void {
  const task = tasks.find(({ grader }) => grader?.isNetworkAssumed);
  if (!task || graderNetwork !== undefined || network || Object.keys(secretVariables).length === 0) return;
  throw new UserError(
    `The task ${task.name} does not say whether it has a network, so its grader would get one, with your secrets in the sandbox.`,
    { fix: "Pass --grader-network to allow that, or --no-grader-network to grade offline." },
  );
}

/** Attempts that are compared must each find a shared site or machine as it was. */
export function requireReset(tasks: readonly Task[], { backend, reset }: Pick<RunOptions, "backend" | "reset">): void {
  const task = tasks.find(({ changesSharedState }) => changesSharedState);
  if (reset || !(task || backend.capabilities.keepsState)) return;
  const shared = task ? `the sites of the task ${task.name}` : "the guests";
  throw new UserError(`Nothing puts ${shared} back between attempts, so each arm would meet what the other changed.`, {
    fix: `Pass --reset COMMAND${task ? "" : ", or use a --provider"}. If no attempt changes anything there, --reset true says so.`,
  });
}
