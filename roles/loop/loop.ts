import { describeRefusal, type ToolCall, type ToolEnding } from "../../adapters/models/model.ts";
import { readArguments } from "../../adapters/models/tool-arguments.ts";
import type { Ending } from "../../audits/journal/events.ts";
import { abridge } from "../../primitives/text.ts";
import type { Sandbox } from "../../sandbox/contract.ts";
import { BudgetSpent } from "../context.ts";
import { look } from "../tools/look.ts";
import { runProgram } from "../tools/run-program.ts";
import type { LookArguments, RunArguments } from "../tools/specs.ts";
import type { Conversation } from "./conversation.ts";
import { STALLS, type Stall, StallWatch } from "./stalls.ts";
import type { ToolResult } from "./transcript.ts";

const WARN_AT_STEPS_LEFT = 3;
const SOUND_ENDINGS: ToolEnding[] = ["exit 0", "image"];
const UNSEEN_FAILURE =
  "Not accepted: an earlier call of this reply failed, and you had not seen that. Mend it, or call this again if it does not matter.";

/** An objection goes back to the model, which carries on. */
export type Acceptance<Value> = { value: Value; remark?: string } | { objection: string };

export interface Job<Arguments, Value> {
  sandbox: Sandbox;
  /** The sandbox whose screen `look` captures, if it is another. */
  screen?: Sandbox;
  /** Judges the call that ends this role's work, once its arguments have been validated. */
  finish(args: Arguments): Promise<Acceptance<Value>>;
  maxSteps?: number;
  timeoutMs?: number;
}

export type LoopEnd<Value> =
  { ending: "done"; value: Value } | { ending: Exclude<Ending, "done" | "wrecked" | "crash">; reason: string };

/** The tool loop of every role. Each way in which the model can stop is an outcome; only faults reject. */
export function work<Arguments, Value>(
  conversation: Conversation,
  job: Job<Arguments, Value>,
): Promise<LoopEnd<Value>> {
  return loop(conversation, job).catch((error: unknown) => {
    if (error instanceof BudgetSpent && error.canConclude) return { ending: "budget", reason: error.message };
    throw error;
  });
}

async function loop<Arguments, Value>(conversation: Conversation, job: Job<Arguments, Value>): Promise<LoopEnd<Value>> {
  const { maxSteps = conversation.context.limits.maxSteps, timeoutMs = Number.POSITIVE_INFINITY } = job;
  const due = Date.now() + timeoutMs - conversation.waitedMs;
  const watch = new StallWatch();

  for (let step = 1; step <= maxSteps; step++) {
    const reply = await conversation.ask();
    const deadline = due + conversation.waitedMs;
    if (reply.stop === "refusal") return { ending: "refusal", reason: describeRefusal(reply) };

    let stall: Stall | undefined = ({ "cut-off": "cut-off", malformed: "unreadable", complete: "silent" } as const)[
      reply.stop
    ];
    let finished: { value: Value } | undefined;
    let followsFailure = false;
    for (const call of reply.calls) {
      const isOver: boolean = Boolean(finished) || Date.now() >= deadline;
      const result: Performed<Value> = isOver
        ? { text: "Not run: your work had ended.", ending: "not run" }
        : await perform(conversation, job, call, deadline, followsFailure);
      finished ??= result.finished;
      followsFailure ||= !SOUND_ENDINGS.includes(result.ending);
      const fault = result.ending === "malformed" ? "malformed" : watch.isRepeat(call, result) ? "repeated" : undefined;
      stall &&= fault;
      conversation.answer(call, { ...result, text: `${result.label ?? ""}${result.text}` });
    }
    if (finished) return { ending: "done", value: finished.value };
    if (Date.now() >= deadline)
      return { ending: "timeout", reason: `The time limit of ${timeoutMs / 1000} s was reached.` };
    if (step === maxSteps) break;

    const next = watch.after(stall);
    if (stall && next === "end")
      return { ending: "stall", reason: `Stalled, also after a fresh start: ${STALLS[stall].reason}.` };
    if (next === "restart") await conversation.renew();
    if (stall) conversation.nudge(STALLS[stall].nudge);
    if (maxSteps - step === WARN_AT_STEPS_LEFT && step > WARN_AT_STEPS_LEFT) {
      conversation.nudge(`You have ${WARN_AT_STEPS_LEFT} replies left.`);
    }
  }
  return { ending: "step-limit", reason: `The limit of ${maxSteps} steps was reached.` };
}

interface Performed<Value> extends ToolResult {
  label?: string;
  finished?: { value: Value };
}

async function perform<Arguments, Value>(
  conversation: Conversation,
  job: Job<Arguments, Value>,
  call: ToolCall,
  deadline: number,
  followsFailure: boolean,
): Promise<Performed<Value>> {
  const { tools, role } = conversation.config;
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool)
    return {
      text: `There is no such tool. Yours are: ${tools.map(({ name }) => name).join(", ")}.`,
      ending: "malformed",
    };
  const { args, problem } = readArguments(tool, call);
  if (problem) return { text: `The arguments of ${tool.name} were not accepted: ${problem}.`, ending: "malformed" };

  if (tool.name !== "run" && tool.name !== "look") {
    if (followsFailure) return { text: UNSEEN_FAILURE, ending: "sent back" };
    const judgement = await job.finish(args as Arguments);
    if ("objection" in judgement) return { text: judgement.objection, ending: "sent back" };
    return { text: judgement.remark ?? "Accepted.", ending: "accepted", finished: judgement };
  }

  const { signal, limits, journal } = conversation.context;
  let action: string;
  let result: ToolResult;
  if (tool.name === "run") {
    const { language, code } = args as RunArguments;
    const timeoutMs = Math.min(limits.stepTimeoutMs, deadline - Date.now());
    action = `${language}: ${code}`;
    result = await runProgram(
      job.sandbox,
      {
        language,
        code,
        timeoutMs,
        maxOutputBytes: conversation.maxOutputBytes,
        signal,
      },
      journal.secrets,
    );
  } else {
    const target = args as LookArguments;
    action = `look: ${target.path}`;
    result = await look(conversation, (target.path === "screen" && job.screen) || job.sandbox, target);
  }
  const number = conversation.probes.length + 1;
  conversation.probes.push({ number, action: abridge(action, 4000), result: abridge(result.text, 4000) });
  return { ...result, label: role === "verifier" ? `[probe ${number}] ` : "" };
}
