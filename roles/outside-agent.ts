import type { OutsideAgent } from "../adapters/agents/choice.ts";
import type { Session } from "../adapters/agents/description.ts";
import type { History } from "../adapters/agents/requests/dialect.ts";
import { rowOf } from "../adapters/logs/log-events.ts";
import { describeRefusal, ModelError } from "../adapters/models/model.ts";
import type { Submission } from "../audits/journal/events.ts";
import type { TrajectoryStep } from "../audits/journal/trajectory.ts";
import { parseJson } from "../primitives/json.ts";
import { abridge } from "../primitives/text.ts";
import { quote } from "../sandbox/channel.ts";
import { AGENT_HOME, AGENT_PROGRAM, type Sandbox, SandboxError } from "../sandbox/contract.ts";
import { packFiles } from "../sandbox/files/archive.ts";
import { shell, upload } from "../sandbox/transfer.ts";
import { BudgetSpent, type RoleContext } from "./context.ts";
import { Gateway, LimitReached } from "./gateway/gateway.ts";
import { Threads } from "./gateway/threads.ts";

const OUTPUT = `${AGENT_HOME}/.rsi-output`;
const READ_OUTPUT_BYTES = 1 << 18;
const KEPT_OUTPUT_LENGTH = 4000;
/** The gateway keeps the time limit, since only it knows how long the agent was kept waiting. */
const NO_TIMEOUT_MS = 2 ** 30;

export interface AgentJob {
  episode: string;
  agent: OutsideAgent;
  version: string | null;
  /** The executable's path in `AGENT_PROGRAM`. */
  entry: string;
  /** Its home is in place there. */
  sandbox: Sandbox;
  instruction: string;
  timeoutMs?: number;
  skillFolder?: string;
  /** How many conversations it had in earlier rounds of this episode. */
  conversations: number;
  onRequest(history: History): void;
}

export interface AgentEnd extends Pick<Submission, "ending" | "summary"> {
  steps: TrajectoryStep[];
  conversations: number;
}

/** Runs an outside agent once. Each way in which it can stop is an outcome; only faults reject. */
export async function runOutsideAgent(context: RoleContext, job: AgentJob): Promise<AgentEnd> {
  const { journal, kind, models, signal } = context;
  const { episode, sandbox, timeoutMs, onRequest } = job;
  const agent = { name: job.agent.name, version: job.version };
  const threads = new Threads(journal, {
    episode,
    conversation: `${kind}/${episode}/agent`,
    earlier: job.conversations,
    model: models?.actor.name,
    agent,
  });
  const gateway = new Gateway(context, { model: models?.actor, threads, timeoutMs, onRequest });
  const exit = await runBehind(gateway, job, signal);
  signal.throwIfAborted();

  const printed = `${(await shell(sandbox, `tail -c ${READ_OUTPUT_BYTES} ${OUTPUT}`, READ_OUTPUT_BYTES)).output}`;
  const output = journal.secrets.mask(printed).slice(-KEPT_OUTPUT_LENGTH);
  journal.append({ type: "agent.exited", episode, agent, exitCode: "code" in exit ? exit.code : null, output });
  const end = "code" in exit ? endingOfExit(job.agent, gateway, { ...exit, printed, output }) : endingOfHalt(exit.halt);
  const ownSteps = [{ action: job.agent.name, observation: output, isError: end.ending !== "done" }];
  return {
    ...end,
    steps: gateway.calls > 0 ? threads.steps : ownSteps,
    conversations: threads.count,
  };
}

/** Resolves to the agent's exit code, or to the reason for which it was stopped. The gateway is closed by then. */
async function runBehind(
  given: Gateway,
  { agent, sandbox, entry, instruction, skillFolder }: AgentJob,
  runSignal: AbortSignal,
): Promise<{ code: number } | { halt: unknown }> {
  await using gateway = given;
  await using relay = await (sandbox as Required<Sandbox>).relay((socket) => gateway.accept(socket));
  void relay.ended.then((fault) => gateway.halt(fault));
  const { token, modelId: model, halted } = gateway;
  const session = {
    url: `http://127.0.0.1:${relay.port}`,
    token,
    model,
    skillFolder,
    program: `${AGENT_PROGRAM}/${entry}`,
  };
  const settings = Object.entries(agent.files?.(session) ?? {});
  const files = settings.map(([path, text]) => ({ path, content: Buffer.from(text), executable: false }));
  if (files.length > 0) await upload(sandbox, AGENT_HOME, await packFiles(files));
  try {
    const { exitCode } = await sandbox.run({
      language: "sh",
      code: scriptOf(agent, session),
      input: Buffer.from(instruction),
      timeoutMs: NO_TIMEOUT_MS,
      maxOutputBytes: 1024,
      signal: AbortSignal.any([runSignal, halted]),
    });
    return { code: exitCode };
  } catch (error) {
    if (error !== halted.reason) throw error;
    return { halt: error };
  }
}

function scriptOf(agent: OutsideAgent, session: Session): string {
  const variables = Object.entries(agent.variables(session)).map(([name, value]) =>
    value === undefined ? `unset ${name}` : `export ${name}=${quote(value)}`,
  );
  // An image may name a proxy, which could not reach the gateway.
  const direct = 'export NO_PROXY="127.0.0.1,$NO_PROXY" no_proxy="127.0.0.1,$no_proxy"';
  return [`exec >${OUTPUT} 2>&1`, ...variables, direct, agent.command(session)].join("\n");
}

function endingOfHalt(reason: unknown): Pick<AgentEnd, "ending" | "summary"> {
  if (reason instanceof LimitReached) return { ending: reason.ending, summary: reason.message };
  if (reason instanceof BudgetSpent && reason.canConclude) return { ending: "budget", summary: reason.message };
  throw reason;
}

function endingOfExit(
  { name, isMissing, hasFinished }: OutsideAgent,
  { last, calls }: Gateway,
  { code, printed, output }: { code: number; printed: string; output: string },
): Pick<AgentEnd, "ending" | "summary"> {
  const isFinished = code === 0 && hasFinished?.(printed.split("\n").map((line) => rowOf(parseJson(line))));
  // To drop such an attempt would favour the arm whose notes fill the window.
  if (last instanceof ModelError && last.kind === "overflow" && !isFinished)
    return { ending: "crash", summary: "The agent stopped once its conversation had outgrown the model's window." };
  // A command may well exit with 0 after an error of the API.
  if (last instanceof ModelError && !isFinished) throw last;
  const reply = last instanceof ModelError ? undefined : last;
  if (reply?.stop === "refusal") return { ending: "refusal", summary: describeRefusal(reply) };
  const said = output.slice(-600).trim();
  if (calls === 0 && (isMissing?.(output) ?? true))
    throw new SandboxError(`The agent ${name} did not start. It exited with ${code}: ${said}`, { origin: "outside" });
  if (isFinished ?? true) return { ending: "done", summary: abridge(reply?.text || output, KEPT_OUTPUT_LENGTH) };
  return { ending: "crash", summary: `The agent exited with ${code} before it had finished. ${said}`.trim() };
}
