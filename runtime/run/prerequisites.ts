import { isMetered, type Model } from "../../adapters/models/model.ts";
import { maxCostUsd } from "../../adapters/models/prices.ts";
import { isLoopback } from "../../adapters/models/providers.ts";
import { type Task, wantsNetwork } from "../../adapters/tasks/task.ts";
import { parseRewardRange, requireScore } from "../../audits/evaluation/rewards.ts";
import type { RunStart } from "../../audits/journal/events.ts";
import type { RunState } from "../../audits/journal/run-state.ts";
import { MIN_KNOWN_LENGTH } from "../../audits/journal/secrets.ts";
import { requireNamespace } from "../../memory-dir/bank/lesson.ts";
import { UserError } from "../../primitives/errors.ts";
import type { Backend, View } from "../../sandbox/contract.ts";
import { viewOn } from "../../sandbox/lifecycle.ts";
import { hostNamesIn, type Variables } from "../../sandbox/variables.ts";
import { requireAgentHost, requireSpokenModels } from "../agents/readiness.ts";
import type { RunOptions, RunPlan } from "./run-plan.ts";
import { parseScale } from "./scale.ts";
import { type Settings, withDefaults } from "./settings.ts";

/** Refuses, with `UserError`, a run that lacks something. The back end is opened last, since it may have images to build. */
export async function checkPrerequisites(
  plan: RunPlan<unknown>,
  options: RunOptions,
  kept: Partial<Settings>,
): Promise<{ backend: Backend; settings: Settings }> {
  const { tasks, does } = plan;
  const { secretVariables = {}, hostVariables = {}, reset } = options;
  const models: Model[] = [...Object.values(options.models ?? {}).filter(Boolean), ...(options.armModels ?? [])];
  if (does.usesModels && (!does.mayLackModels || models.length > 0) && !options.models)
    throw new UserError("This run needs a model.", { fix: "Give one, or choose the agent oracle or nop." });
  const unopened = plan.attempters?.find(
    ({ model }) => model && !options.armModels?.some(({ name }) => name === model),
  );
  if (unopened)
    throw new UserError(`An arm names the model ${unopened.model}.`, { fix: "Open it, and pass it in `armModels`." });
  requireSpokenModels(plan, options.models?.actor.name);
  const settings = await settleSettings({ ...plan.settings, ...kept }, models, Boolean(reset));
  const twice = tasks
    .map(({ name }) => name)
    .sort()
    .find((name, index, all) => name === all[index + 1]);
  if (twice) throw new UserError(`Two tasks are named ${twice}.`, { fix: "Rename one of them." });
  requireMaskable(secretVariables);
  await requireHostFor(tasks, does, hostVariables);
  if (does.grades) requireGraderNetworkChoice(tasks, settings, secretVariables);
  const shared = does.compares && !reset && tasks.find(({ changesSharedState }) => changesSharedState);
  if (shared) throw resetError(`the sites of the task ${shared.name}`);

  const backend = typeof options.backend === "function" ? await options.backend() : options.backend;
  requireAgentHost(plan, backend);
  if (does.compares && !reset && backend.capabilities.keepsState) throw resetError("the guests");
  if (does.usesModels && plan.size.episodes > 0) requireView(backend, settings.verifierView);
  const concurrency = concurrencyOn(backend, settings.concurrency, parseScale(settings.scale).tries);
  return { backend, settings: { ...settings, concurrency } };
}

/** The settings that a run would have, with their defaults. Rejects with `UserError` if it could not keep them. */
export async function settleSettings(
  given: Partial<Settings>,
  models: readonly Pick<Model, "name" | "settings">[],
  hasReset: boolean,
): Promise<Settings> {
  await requirePrices(models, given);
  const settings = withDefaults(given, { isMetered: models.some(({ name }) => isMetered(name)) });
  requireNamespace(settings.namespace);
  parseRewardRange(settings.rewardRange);
  parseScale(settings.scale);
  return hasReset ? { ...settings, concurrency: 1 } : settings;
}

/** What a run has to warn of as it starts. */
export function cautionsFor({ tasks, does }: RunPlan<unknown>, backend: Backend, settings: Settings): string[] {
  const { lacksNetwork } = backend.capabilities;
  const isMissed = lacksNetwork && does.grades && tasks.some((task) => task.grade && wantsNetwork(settings, task));
  return [backend.caution, isMissed && `Graders run with no network, since ${lacksNetwork}.`].flatMap(
    (text) => text || [],
  );
}

/** Refuses to go on with a run that has changed, or whose rewards so far still give no score. */
export function requireResumable({ start: earlier, episodes }: RunState, now: RunStart): void {
  if (!earlier) throw new UserError(`The run ${now.run} never began.`, { fix: "Start a new run." });
  const refuse = (change: string): never => {
    throw new UserError(`The run ${now.run} cannot go on, since ${change}.`, {
      fix: "Put it back as it was, or start a new run.",
    });
  };
  const differs = (one: unknown, other: unknown): boolean => JSON.stringify(one) !== JSON.stringify(other);
  const words = { kind: "options", branch: "options", sandbox: "sandbox", models: "models", tasks: "tasks" };
  for (const [key, word] of Object.entries(words) as [keyof RunStart, string][])
    if (differs(earlier[key], now[key])) refuse(`it began with other ${word}`);
  if (differs(earlier.agents, now.agents)) refuse("it began with another version of its agent");
  // A snapshot is a tag, which git can move.
  if (differs(earlier.settings.memories, now.settings.memories)) refuse("one of its snapshots or folders has changed");
  const edited = Object.entries(earlier.graders ?? {}).find(([task, hash]) => hash !== now.graders?.[task]);
  if (edited) refuse(`the grader, the solution or the settings of the task ${edited[0]} have changed`);
  for (const { task, reward, rewards, damage } of episodes.values())
    if (!damage && (rewards || reward !== null))
      requireScore(task, rewards ?? { reward: reward as number }, now.settings);
}

/** The variables that a task cannot do without, by the host's names. */
export function hostNamesOf(
  { environment, grader, solutionVariables }: Task,
  { grades, solves }: RunPlan["does"],
): string[] {
  const tables = [
    environment.variables,
    ...(grades ? [grader?.variables, grader?.environment?.variables] : []),
    ...(solves ? [solutionVariables] : []),
  ];
  return [...new Set(tables.flatMap(hostNamesIn))];
}

/** Rejects with `UserError` if a task needs something of the host that it will not get. */
async function requireHostFor(
  tasks: readonly Task[],
  uses: RunPlan["does"],
  hostVariables: Variables = {},
): Promise<void> {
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

function requireView({ name, capabilities }: Backend, asked: View | undefined): void {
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
function concurrencyOn({ name, capabilities: { machines } }: Backend, asked: number, tries: number): number {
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
    if (/^(manual|replay)\//.test(model.name))
      throw new UserError(`--max-cost cannot be kept, since the cost of ${model.name} is not measured.`, {
        fix: "Leave it out. To limit the run, pass --max-calls N.",
      });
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
function resetError(shared: string): UserError {
  return new UserError(`Nothing puts ${shared} back between attempts, so each arm would meet what the other changed.`, {
    fix: "Pass --reset COMMAND. If no attempt changes anything there, --reset true says so.",
  });
}
