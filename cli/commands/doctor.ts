import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { testCommand } from "../../adapters/history/change-task.ts";
import { isMetered } from "../../adapters/models/model.ts";
import { maxCostUsd } from "../../adapters/models/prices.ts";
import { loadEnvironment } from "../../adapters/tasks/environment.ts";
import { environmentsOf } from "../../adapters/tasks/task.ts";
import { messageOf, UserError } from "../../primitives/errors.ts";
import { count, printable } from "../../primitives/text.ts";
import { tryConversation } from "../../roles/model-trial.ts";
import { Prompts } from "../../roles/prompts.ts";
import { requireMaskable, requirePrices } from "../../runtime/run/prerequisites.ts";
import { RUN_SETTINGS } from "../../runtime/run/settings.ts";
import { openNetworkError } from "../../sandbox/choice.ts";
import type { Backend, Environment } from "../../sandbox/contract.ts";
import { startFresh } from "../../sandbox/lifecycle.ts";
import { describeFailure, shell } from "../../sandbox/transfer.ts";
import { type Config, settingsFrom } from "../config/config.ts";
import { configure, flagsIn, goalOf } from "../config/rsi-toml.ts";
import { requireTrust } from "../config/trust-record.ts";
import { indent, type OutputFlags, paint, present } from "../output/terminal.ts";
import { requireNoKeyIn, valuesOf } from "../wiring/host.ts";
import { backendFor, environmentOf, modelsOf } from "../wiring/openers.ts";
import { tasksAt } from "../wiring/task-sources.ts";
import { workspaceAt } from "../wiring/workspaces.ts";

const TEST_TIMEOUT_MS = 1_800_000;

interface Check {
  name: string;
  ok: boolean;
  detail: string;
  fix?: string;
}

export async function doctor(flags: Config & OutputFlags): Promise<void> {
  const workspace = workspaceAt();
  const checks: Check[] = [];
  async function check(name: string, examine: () => Promise<string>): Promise<void> {
    try {
      checks.push({ name, ok: true, detail: await examine() });
    } catch (error) {
      checks.push({
        name,
        ok: false,
        detail: messageOf(error),
        fix: error instanceof UserError ? error.fix : undefined,
      });
    }
  }

  let config: Config = flags;
  let isTrusted = false;
  const environments: Environment[] = [];
  await check("node", async () => process.version);
  await check("git", gitVersion);
  await check("config", async () => {
    const stored = configure(workspace.folder, flags);
    await requireTrust(workspace, { config: stored, flags: flagsIn(flags) });
    config = stored;
    isTrusted = true;
    new Prompts(config.prompts);
    requireMaskable(valuesOf(workspace, config.secret));
    if (config.environment || config.repo || config.image) environments.push(await environmentOf(workspace, config));
    await requireNoKeyIn(environments, workspace, config);
    return `valid, with ${goalOf(config) ? "a goal" : "no goal yet"}${config.reset ? "; the reset command was not tried" : ""}`;
  });
  await check("tasks", async () => {
    const paths = new Set([config.tasks, config.targets, config.practiceTasks, config.heldOut]);
    const tasks = (
      await Promise.all(
        [...paths].map((path) => tasksAt({ ...config, split: undefined, part: undefined }, path, "practice")),
      )
    ).flat();
    for (const task of tasks) await task.grader?.check?.();
    environments.push(...tasks.flatMap((task) => environmentsOf(task, true)));
    return `${count(tasks.length, "task")}, ${tasks.filter((task) => task.grade).length} with a grader`;
  });
  await check("memory", async () => {
    const memory = await workspace.findMemory();
    return memory ? count((await memory.notes(await memory.head())).length, "note") : "none yet";
  });
  await check("model", async () => {
    if (!isTrusted) return "not checked, since the config could not be used";
    if (!config.model) return "none is set yet";
    const models = Object.values(await modelsOf(workspace, config));
    await requirePrices(models, settingsFrom(RUN_SETTINGS, config));
    if (!flags.model || !isMetered(flags.model))
      return `${config.model} has what it needs; pass --model to try a short conversation with it`;
    const distinct = new Map(models.map((model) => [JSON.stringify([model.name, model.settings]), model]));
    const seen = [...distinct.values()].map(
      async (model) =>
        `${await tryConversation(model, model.settings?.contextTokens ?? config.contextTokens ?? RUN_SETTINGS.contextTokens.default)}${(await maxCostUsd(model, 1, 1)) === null ? "; its price is unknown" : ""}`,
    );
    return (await Promise.all(seen)).join(". ");
  });
  let backend: Backend | undefined;
  await check("sandbox", async () => {
    if (environments.length === 0) environments.push(loadEnvironment(undefined));
    backend = await backendFor(workspace, { ...config, acceptOpenNetwork: true }, environments);
    return trySandbox(backend, environments);
  });
  if (backend && config.repo && isTrusted && environments[0]?.files[0]?.commit)
    await check("tests", () => tryTests(backend as Backend, environments[0] as Environment, config.test));
  if (backend?.isolatesNetwork) {
    await check("network", async () => {
      if (await backend?.isolatesNetwork?.()) return "a NetworkPolicy cuts off a pod";
      if (config.acceptOpenNetwork) return "a NetworkPolicy does nothing here, which you have accepted";
      throw openNetworkError();
    });
  }

  const ok = checks.every((one) => one.ok);
  const describe = ({ name, ok, detail, fix }: Check): string =>
    `${paint(ok ? "green" : "red", ok ? "ok  " : "fail")}  ${name.padEnd(8)}${printable(detail)}${fix ? `\n${indent(`fix: ${fix}`, 6)}` : ""}`;
  present(flags, { ok, checks }, () => checks.map(describe).join("\n"));
  if (!ok) process.exitCode = 2;
}

async function gitVersion(): Promise<string> {
  const { stdout } = await promisify(execFile)("git", ["--version"]).catch((cause) => {
    throw new UserError("git is not installed.", { fix: "Install git, and put it on PATH.", cause });
  });
  return stdout.trim();
}

async function trySandbox(backend: Backend, environments: Environment[]): Promise<string> {
  await using sandbox = await backend.start({ environment: environments[0] as Environment, network: false });
  const { output } = await shell(
    sandbox,
    "for name in bash python3; do command -v $name >/dev/null || echo $name; done",
  );
  const missing = output.toString().trim().replace("\n", " and ");
  if (missing) {
    throw new UserError(`${backend.name} starts, but its sandbox has no ${missing}.`, {
      fix: backend.capabilities.images ? "Add that to the image." : "Install that with the system's package manager.",
    });
  }
  const unlimited = Object.entries(backend.capabilities.limits).flatMap(([name, isSet]) => (isSet ? [] : name));
  return `${backend.name} starts, with Bash and Python${unlimited.length > 0 ? `; it cannot limit ${unlimited.join(" or ")} here, which matters only if a program runs wild` : ""}`;
}

/** Sets the repository up, and runs its tests offline, as a grader will. */
async function tryTests(backend: Backend, environment: Environment, test: string | undefined): Promise<string> {
  await using sandbox = await startFresh(backend, environment, { isBrief: true });
  if (!test) return "the repository is set up; no test command is set yet";
  const code = `set -e\n${testCommand(test, [])}`;
  const result = await sandbox.run({ language: "bash", code, timeoutMs: TEST_TIMEOUT_MS, maxOutputBytes: 3000 });
  if (result.exitCode === 0) return "they pass in the sandbox, with no network";
  throw new UserError(`The test command ${describeFailure(result)}`, {
    fix: "Mend test, setup or image in rsi.toml. The sandbox holds only what is committed, and only setup has the network.",
  });
}
